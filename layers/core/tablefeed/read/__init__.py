"""Turns raw files into typed rows and rejects."""
