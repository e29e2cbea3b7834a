"""Fetches a pipeline's sources into a batch of raw files."""
