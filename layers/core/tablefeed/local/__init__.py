"""Servers for trying and testing tablefeed on one machine."""
