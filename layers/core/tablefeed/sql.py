"""Writes names and text into SQL, for DuckDB and Postgres alike."""

import re

MAX_NAME_BYTES = 63
SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")


def quoted(name: str) -> str:
    """Quotes an identifier, such as a column name."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def matches(value: str, pattern: str) -> str:
    return f"regexp_full_match({value}, {literal(pattern)})"


def table_parts(table: str) -> list[str]:
    """Splits `schema.table` as SQL does: lower case, unless in double quotes."""
    part = r'"(?:[^"\0]|"")+"|[^."\0]+'
    if not re.fullmatch(rf"(?:{part})(?:\.(?:{part}))?", table):
        raise ValueError(f'"{table}" is not a table name; write TABLE or SCHEMA.TABLE')
    parts = [p[1:-1].replace('""', '"') if p[0] == '"' else p.lower() for p in re.findall(part, table)]
    return [checked_name(name) for name in parts]


def checked_name(name: str) -> str:
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise ValueError(f"a name in Postgres has 1 to {MAX_NAME_BYTES} bytes")
    return name


def quoted_table(name: str) -> str:
    return ".".join(map(quoted, table_parts(name)))
