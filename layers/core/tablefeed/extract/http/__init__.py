"""Fetches an `http:` source."""
