"""Writes a file destination as CSV, keeping a spreadsheet from running its text as formulas."""

from tablefeed.cells.model import Cells, Field
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine
from tablefeed.pgtype import JSON_TYPES
from tablefeed.pipeline.model import Destination
from tablefeed.sql import matches, quoted

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NOT_TEXT = ("numeric", "interval", *JSON_TYPES)  # though DuckDB may hold them as text
_NEGATIVE_NUMBER = r"-[0-9]+(?:[.,][0-9]+)*"


def write_csv(rows: Typed, destination: Destination, engine: Engine) -> tuple[str, str, list[str]]:
    cells, notes = rows.as_cells(engine), []
    texts = {field.name: field.text for field in cells.fields}
    if destination.formulas == "text" and (count := _count_formulas(cells, engine)):
        texts = dict(map(_marked_as_text, cells.fields))
        notes.append(
            f"put an apostrophe before {count:,} value{'s' * (count > 1)} that a spreadsheet "
            "would run as a formula. If only programs read this file, set  formulas: keep."
        )
    columns = ", ".join(f"{text} as {quoted(header)}" for header, text in texts.items())
    return f"select {columns} from {cells.relation}", "format csv, header", notes


def _is_formula(field: Field) -> str:
    """SQL that is true for a formula. A negative number is not one, even in a column of text."""
    if field.native_type != "VARCHAR" or (field.own_type and field.own_type.name in _NOT_TEXT):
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
