"""Reads a source's files into cells, and writes file destinations. No format imports another."""
