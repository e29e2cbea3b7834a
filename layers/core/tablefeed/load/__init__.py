"""Writes a batch to Postgres and to files, and keeps the run log."""
