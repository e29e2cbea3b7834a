"""Reads values that already have DuckDB types: Parquet files, and what transforms return."""

import re
from collections.abc import Sequence

from tablefeed.pipeline.pgtype import JSONB, NUMERIC, TEXT, PgType
from tablefeed.read import limits
from tablefeed.read.cells import Cells, Field, Origin, Reader
from tablefeed.read.engine import Engine, blaming, literal
from tablefeed.read.names import HIDDEN_COLUMNS, column_names
from tablefeed.read.unwrap import File
from tablefeed.read.values import NUL_REASON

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
_NUMBERS = ("smallint", "integer", "bigint", "numeric", "real", "double precision")


def own_type_of(duck_type: str) -> PgType:
    if duck_type == "JSON" or re.match(r"STRUCT|MAP|UNION|VARIANT|.*\]$", duck_type):
        return JSONB
    if duck_type.startswith("DECIMAL"):
        return NUMERIC  # unbounded, since the next batch's values may be wider
    return PgType(_POSTGRES_NAMES[duck_type]) if duck_type in _POSTGRES_NAMES else TEXT


def native_field(name: str, header: str, value: str, duck_type: str) -> Field:
    own = own_type_of(duck_type)
    text = f"{value}::varchar"
    if own.name == "bytea":
        text = rf"'\x' || hex({value})"
    elif own == JSONB and duck_type != "JSON":
        text = f"to_json({value})::varchar"
    has_nul = f"contains({text}, chr(0))"
    return Field(
        name,
        header,
        text,
        bare=None if own == TEXT else text,
        # Text is parsed when its column is JSON, as it would be from a file.
        json=None if own == TEXT else text if own == JSONB else f"to_json({value})::varchar",
        flaw=f"case when {has_nul} then {literal(NUL_REASON)} end" if own == TEXT else None,
        shown=text,
        native=value,
        native_type=duck_type,
        own_type=own,
        plain_numbers=own.name in _NUMBERS,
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


def read_parquet(file: File, reader: Reader) -> Cells:
    path = literal(str(file.path))
    with blaming(f"{file.name} cannot be read as Parquet"):
        cells = native_cells(file.name, f"from read_parquet({path})", reader.engine)
        cells.rows = reader.engine.value(f"select count(*) from read_parquet({path})")
    cells.places.mark(0, Origin(file.name), 1)  # a row's number stands in for its line
    return cells
