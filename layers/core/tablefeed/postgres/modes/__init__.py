"""One file for each mode. pipeline/registry.py lists them."""
