"""The pipeline file: its model, and the report of its mistakes."""
