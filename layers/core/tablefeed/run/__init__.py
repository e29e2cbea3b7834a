"""Runs a load from start to commit, and keeps what the runs after it need to know."""
