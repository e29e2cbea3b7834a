"""Finds the table among the rows of a delimited file or a sheet: its header, its data and what lies around them."""
