"""Writes a file destination as JSON Lines. DuckDB's own writer would pass nested numbers through a double."""

import json

from tablefeed.cells.model import Field
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine
from tablefeed.pgtype import JSON_TYPES
from tablefeed.pipeline.model import Destination
from tablefeed.sql import literal


def write_json_lines(rows: Typed, destination: Destination, engine: Engine) -> tuple[str, str, list[str]]:
    cells = rows.as_cells(engine)
    members = (f"{literal(json.dumps(f.name) + ':')} || coalesce({_json(f)}, 'null')" for f in cells.fields)
    query = f"select '{{' || concat_ws(',', {', '.join(members)}) || '}}' from {cells.relation}"
    return query, "format csv, header false, quote '', escape ''", []


def _json(field: Field) -> str:
    kind, as_string = field.own_type, f"to_json({field.text})::varchar"
    if kind is None or kind.array:
        return as_string
    if kind.name in JSON_TYPES:
        return f"translate({field.text}, chr(10) || chr(13), '  ')"
    if kind.name in ("real", "double precision"):
        return f"if(isfinite({field.native}), {field.text}, {as_string})"
    return field.text if field.plain_numbers or kind.name in ("boolean", "numeric") else as_string
