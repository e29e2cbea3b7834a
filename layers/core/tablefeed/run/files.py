"""Writes a file destination as CSV, JSON Lines or Parquet."""

import json
from datetime import UTC, datetime
from pathlib import Path

from tablefeed.cells.model import Cells, Field
from tablefeed.coerce.others import json_cast
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine, blaming
from tablefeed.pgtype import JSON_TYPES
from tablefeed.pipeline.model import Destination
from tablefeed.sql import literal, matches, quoted

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NO_TEXT = ("numeric", "interval", *JSON_TYPES)  # though DuckDB may hold them as text
_NEGATIVE_NUMBER = r"-[0-9]+(?:[.,][0-9]+)*"


def file_name(pattern: str, batch_time: datetime) -> str:
    utc = batch_time.astimezone(UTC)
    return pattern.replace("{date}", f"{utc:%Y-%m-%d}").replace("{time}", f"{utc:%Y-%m-%dT%H%M%S.%fZ}")


def write_file(rows: Typed, destination: Destination, name: str, engine: Engine) -> tuple[Path, list[str]]:
    """Gives the file's place in the scratch folder, and notes for the run's report."""
    path, suffix, notes = engine.new_path(), Path(name).suffix.lower(), []
    with blaming(name):
        cells = rows.as_cells(engine)
        if suffix == ".parquet":
            columns = ", ".join(
                f"{quoted(c.name)}{json_cast(c.type)} as {quoted(c.name)}" for c in rows.columns
            )
            query, options = f"select {columns} from {rows.relation}", "format parquet, compression zstd"
        elif suffix == ".csv":
            texts = {field.name: field.text for field in cells.fields}
            if destination.formulas == "text" and (count := _count_formulas(cells, engine)):
                texts = dict(map(_marked_as_text, cells.fields))
                notes.append(
                    f"{name}: put an apostrophe before {count:,} value{'s' * (count > 1)} that a spreadsheet "
                    "would run as a formula. If only programs read this file, set  formulas: keep."
                )
            columns = ", ".join(f"{text} as {quoted(header)}" for header, text in texts.items())
            query, options = f"select {columns} from {cells.relation}", "format csv, header"
        else:
            # DuckDB's own JSON writer passes the numbers in nested JSON through a double.
            members = ", ".join(
                f"{literal(json.dumps(f.name) + ':')} || coalesce({_json(f)}, 'null')" for f in cells.fields
            )
            query = f"select '{{' || concat_ws(',', {members}) || '}}' from {cells.relation}"
            options = "format csv, header false, quote '', escape ''"
        engine.run(f"copy ({query}) to {literal(str(path))} ({options})")
    return path, notes


def _is_formula(field: Field) -> str:
    """SQL. A negative number is no formula, even in a column of text."""
    if field.native_type != "VARCHAR" or (field.own_type and field.own_type.name in _NO_TEXT):
        return "false"
    starts = ", ".join(str(ord(start)) for start in _FORMULA_STARTS)
    return f"case when ord({field.text}) in ({starts}) then not {matches(field.text, _NEGATIVE_NUMBER)} end"


def _count_formulas(cells: Cells, engine: Engine) -> int:
    counts = ", ".join(f"count(*) filter ({_is_formula(field)})" for field in cells.fields)
    in_header = sum(field.name.startswith(_FORMULA_STARTS) for field in cells.fields)
    return in_header + int(sum(engine.run(f"select {counts} from {cells.relation}")[0]))


def _marked_as_text(field: Field) -> tuple[str, str]:
    """The column's header, and SQL for its values."""
    header = "'" * field.name.startswith(_FORMULA_STARTS) + field.name
    return header, f"if({_is_formula(field)}, '''' || {field.text}, {field.text})"


def _json(field: Field) -> str:
    kind, as_string = field.own_type, f"to_json({field.text})::varchar"
    if kind is None or kind.array:
        return as_string
    if kind.name in JSON_TYPES:
        return f"translate({field.text}, chr(10) || chr(13), '  ')"
    if kind.name in ("real", "double precision"):
        return f"if(isfinite({field.native}), {field.text}, {as_string})"
    return field.text if field.plain_numbers or kind.name in ("boolean", "numeric") else as_string
