"""Turns text into typed values: works out how each column is written, and builds SQL to convert it."""
