"""Writes a file destination as JSON Lines. DuckDB's own writer would pass nested numbers through a double."""

from tablefeed.cells.from_duckdb import json_object
from tablefeed.cells.model import Field
from tablefeed.coerce.numbers import FLOATS
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine
from tablefeed.pgtype import JSON_TYPES
from tablefeed.pipeline.model import Destination


def write_json_lines(rows: Typed, destination: Destination, engine: Engine) -> tuple[str, str, list[str]]:
    cells = rows.as_cells(engine)
    members = {field.name: f"coalesce({_json(field)}, 'null')" for field in cells.fields}
    query = f"select {json_object(members)} from {cells.relation}"
    return query, "format csv, header false, quote '', escape ''", []


def _json(field: Field) -> str:
    kind, as_string = field.own_type, f"to_json({field.text})::varchar"
    if kind is None or kind.array:
        return as_string
    if kind.name in JSON_TYPES:
        return f"translate({field.text}, chr(10) || chr(13), '  ')"
    if kind.name in FLOATS:
        return f"if(isfinite({field.native}), {field.text}, {as_string})"
    return field.text if field.plain_numbers or kind.name in ("boolean", "numeric") else as_string
