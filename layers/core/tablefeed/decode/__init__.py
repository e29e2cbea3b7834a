"""Opens archives and parses JSON, for extract and load alike. It must not import DuckDB."""
