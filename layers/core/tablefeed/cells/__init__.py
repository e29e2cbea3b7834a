"""Untyped rows: what every format is read into, so that typing exists once."""
