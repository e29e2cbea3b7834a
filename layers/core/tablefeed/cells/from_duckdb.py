"""Reads values that already have DuckDB types: what Parquet files hold, and what transforms return."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import duckdb

from tablefeed import limits
from tablefeed.cells.from_python import NUL_REASON
from tablefeed.cells.model import Cells, Field
from tablefeed.duck import Engine
from tablefeed.names import HIDDEN_COLUMNS, column_names
from tablefeed.pgtype import JSONB, NUMBER_TYPES, NUMERIC, TEXT, PgType
from tablefeed.sql import literal

_POSTGRES_NAMES = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), "smallint"),
    **dict.fromkeys(("USMALLINT", "INTEGER"), "integer"),
    **dict.fromkeys(("UINTEGER", "BIGINT"), "bigint"),
    **dict.fromkeys(("UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM"), "numeric"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "timestamp"),
    **dict.fromkeys(("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"), "timestamptz"),
    **dict.fromkeys(("TIME", "TIME_NS"), "time"),
    **{name.upper(): name for name in ("boolean", "date", "interval", "uuid")},
    "TIME WITH TIME ZONE": "timetz",
    "FLOAT": "real",
    "DOUBLE": "double precision",
    "BLOB": "bytea",
}


def own_type_of(duck_type: str) -> PgType:
    if duck_type == "JSON" or re.match(r"STRUCT|MAP|UNION|VARIANT|.*\]$", duck_type):
        return JSONB
    if duck_type.startswith("DECIMAL"):
        return NUMERIC  # unbounded, since the next batch's values may be wider
    return PgType(_POSTGRES_NAMES[duck_type]) if duck_type in _POSTGRES_NAMES else TEXT


def _hex(value: str) -> str:
    return rf"'\x' || hex({value})"


def json_object(members: Mapping[str, str]) -> str:
    """SQL for an object's JSON text, from SQL for each member's. None of those may give NULL."""
    pairs = (f"{literal(json.dumps(key) + ':')} || {text}" for key, text in members.items())
    return f"'{{' || concat_ws(',', {', '.join(pairs)}) || '}}'"


def _as_json(value: str, duck_type: str, depth: int = 0) -> str:
    """SQL for the value as JSON. DuckDB's to_json would round nested JSON and escape bytes its own way."""
    if duck_type == "JSON":
        return f"{value}::varchar"
    if duck_type == "BLOB":
        return f"to_json({_hex(value)})::varchar"
    kind: Any = duckdb.sqltype(duck_type) if re.search(r"\b(JSON|BLOB)\b", duck_type) else None
    if kind is None or kind.id not in ("list", "array", "map", "struct"):
        return f"to_json({value})::varchar"
    item, children = f"item{depth}", dict(kind.children)

    def inner(part: str, child: object) -> str:
        return f"coalesce({_as_json(part, str(child), depth + 1)}, 'null')"

    def joined(items: str, each: str) -> str:
        return f"array_to_string(list_transform({items}, lambda {item}: {each}), ',')"

    if kind.id == "struct":
        members = {key: inner(f"{value}[{literal(key)}]", child) for key, child in children.items()}
        return f"case when {value} is not null then {json_object(members)} end"
    if kind.id == "map":
        member = f"to_json({item}['key']::varchar) || ':' || " + inner(f"{item}['value']", children["value"])
        return f"'{{' || {joined(f'map_entries({value})', member)} || '}}'"
    return f"'[' || {joined(value, inner(item, children['child']))} || ']'"


def native_field(name: str, header: str, value: str, duck_type: str) -> Field:
    own = own_type_of(duck_type)
    text = f"{value}::varchar"
    if own.name == "bytea":
        text = _hex(value)
    elif own == JSONB:
        text = _as_json(value, duck_type)
    has_nul = f"contains({text}, chr(0))"
    return Field(
        name,
        header,
        text,
        bare=None if own == TEXT else text,
        # Text is parsed when its column is JSON, as it would be from a file.
        json=None if own == TEXT else _as_json(value, duck_type),
        flaw=f"case when {has_nul} then {literal(NUL_REASON)} end" if own == TEXT else None,
        shown=text,
        native=value,
        native_type=duck_type,
        own_type=own,
        plain_numbers=own.name in NUMBER_TYPES,
        real_dates=own != TEXT,
    )


def native_cells(name: str, query: str, engine: Engine, reserved: Sequence[str] = HIDDEN_COLUMNS) -> Cells:
    described = engine.connection.sql(query)
    headers = described.columns
    limits.check_columns(len(headers), name)
    aliases = [f"c{position}" for position in range(len(headers))]
    columns = zip(column_names(headers, reserved), headers, aliases, map(str, described.types), strict=True)
    relation = f"(from ({query}\n) as query({', '.join(aliases)}))"
    return Cells(name, [native_field(*column) for column in columns], relation, rows=None)
