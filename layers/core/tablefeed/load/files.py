"""Writes a file destination as CSV, JSON Lines or Parquet."""

import json
from datetime import UTC, datetime
from pathlib import Path

from tablefeed.coerce.others import JSON_TYPES
from tablefeed.read.cells import Field
from tablefeed.read.engine import Engine, blaming, literal, quoted
from tablefeed.read.typed import Typed


def file_name(pattern: str, batch_time: datetime) -> str:
    utc = batch_time.astimezone(UTC)
    return pattern.replace("{date}", f"{utc:%Y-%m-%d}").replace("{time}", f"{utc:%Y-%m-%dT%H%M%S.%fZ}")


def write_file(rows: Typed, name: str, engine: Engine) -> Path:
    path, suffix = engine.new_path(), Path(name).suffix.lower()
    with blaming(name):
        cells = rows.as_cells(engine)
        if suffix == ".parquet":
            query, options = rows.query, "format parquet, compression zstd"
        elif suffix == ".csv":
            texts = ", ".join(f"{field.text} as {quoted(field.name)}" for field in cells.fields)
            query, options = f"select {texts} from {cells.relation}", "format csv, header"
        else:
            # DuckDB's own JSON writer passes the numbers in nested JSON through a double.
            members = ", ".join(
                f"{literal(json.dumps(f.name) + ':')} || coalesce({_json(f)}, 'null')" for f in cells.fields
            )
            query = f"select '{{' || concat_ws(',', {members}) || '}}' from {cells.relation}"
            options = "format csv, header false, quote '', escape ''"
        engine.run(f"copy ({query}) to {literal(str(path))} ({options})")
    return path


def _json(field: Field) -> str:
    kind, as_string = field.own_type, f"to_json({field.text})::varchar"
    if kind is None or kind.array:
        return as_string
    if kind.name in JSON_TYPES:
        return f"translate({field.text}, chr(10) || chr(13), '  ')"
    if kind.name in ("real", "double precision"):
        return f"if(isfinite({field.native}), {field.text}, {as_string})"
    return field.text if field.plain_numbers or kind.name == "boolean" else as_string
