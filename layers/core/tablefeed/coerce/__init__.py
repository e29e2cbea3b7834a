"""How text becomes typed values: each column's spelling is settled, and written as SQL."""
