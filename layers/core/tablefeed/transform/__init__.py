"""Makes each destination's rows from the typed sources, by SQL or Python."""
