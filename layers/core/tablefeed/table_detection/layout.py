"""Lays out a table from a file's first rows: its header, its columns, and where its data starts."""

from dataclasses import dataclass

from tablefeed.errors import RunError
from tablefeed.read import limits
from tablefeed.read.cells import Reader
from tablefeed.read.names import column_names
from tablefeed.read.tokens import Row
from tablefeed.table_detection.header import first_table_row, row_with_names
from tablefeed.table_detection.row_shape import (
    heads_values,
    is_labels,
    is_like,
    is_units,
    set_apart,
    usual_width,
)

HEAD_ROWS = 200


@dataclass(frozen=True)
class Layout:
    headers: dict[int, str]  # by position; nameless, empty columns are left out
    width: int  # fields in a usual row
    has_header: bool
    body: list[Row]  # the data rows among the first ones
    above: list[Row]  # all that comes before the data
    findings: dict[str, object]

    @property
    def names(self) -> list[str]:
        spread = column_names([self.headers.get(position, "") for position in range(max(self.headers) + 1)])
        return [spread[position] for position in self.headers]


def find_layout(rows: list[Row], reader: Reader, file: str) -> Layout:
    """`rows` start below any lines that `skip` names."""
    settings = reader.settings
    filled = [row for row in rows if row.filled]
    if not filled:
        raise RunError(f"{file} is empty." if not settings.skip else f"{file} has no rows below read.skip.")
    first, has_header = _start(filled, reader, file)
    top, body = filled[first], filled[first + has_header :]
    findings: dict[str, object] = {"skip": top.line - 1, "header": has_header}
    reader.note_skipped(file, "what is above the table", range(1, top.line))
    header, last_above = (top.cells, top.line) if has_header else (None, top.line - 1)
    if has_header and top.broken:
        raise RunError(
            f"{file}, line {top.line}: a quote in the header does not close properly. "
            "If another character separates the fields, set read.delimiter."
        )
    if has_header and body and _is_second_tier(top, body[0], body[1:]):
        header, last_above, body = _joined(top, body[0]), body[0].line, body[1:]
    if has_header and body and (is_units(body[0], body[1:]) if settings.units is None else settings.units):
        reader.note_skipped(file, "a row of units", [body[0].line])
        last_above, body, findings["units"] = body[0].line, body[1:], True
    headers, width = _columns(header, body)
    limits.check_columns(len(headers), file)
    return Layout(headers, width, has_header, body, [row for row in rows if row.line <= last_above], findings)


def _start(rows: list[Row], reader: Reader, file: str) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    settings, is_given = reader.settings, reader.settings.skip is not None
    named = (
        None if settings.header is False else row_with_names(rows[:1] if is_given else rows, reader.expected)
    )
    first = named or 0
    if named is None and not is_given:
        first = first_table_row(rows, file, may_be_header=settings.header is not False)
    has_header = settings.header
    if has_header is None:
        has_header = named is not None or not is_like(rows[first], rows[first + 1 :])
        if not has_header:
            reader.notes.append(f"{file}: line {rows[first].line} looks like data, so there is no header.")
    is_joined = has_header and first and not set_apart(rows)[first]
    if is_joined and _is_second_tier(rows[first - 1], rows[first], rows[first + 1 :]):
        first -= 1
    return first, has_header


def _is_second_tier(upper: Row, lower: Row, body: list[Row]) -> bool:
    """Under Male and Female, Count and Rate come twice, so neither row names the columns alone."""
    names = [cell for cell in lower.cells if cell]
    groups = [cell for cell in upper.cells if cell]
    spans_columns = len(set(groups)) < len(groups) or (
        1 < len(groups) < len(upper.cells) and len(set(names)) < len(names)
    )
    is_units_row = is_units(lower, body) and "" not in upper.cells
    return (
        len(upper.cells) == len(lower.cells)
        and spans_columns
        and is_labels(upper)
        and heads_values(lower, body)
        and not is_units_row
    )


def _joined(upper: Row, lower: Row) -> list[str]:
    names, group = [], ""
    for own, name in zip(upper.cells, lower.cells, strict=True):
        group = own or group
        names.append(" ".join(dict.fromkeys(filter(None, (group, name)))) if own or name else "")
    return names


def _columns(header: list[str] | None, body: list[Row]) -> tuple[dict[int, str], int]:
    usual = usual_width(body) if body else 0
    cells = header or [""] * usual
    used = {i for row in body if len(row.cells) == usual for i, cell in enumerate(row.cells) if cell}
    if header is None:
        return dict.fromkeys(range(min(used), max(used) + 1), ""), usual
    is_numbered = all(0 in row.quoted and row.cells[0] == str(number) for number, row in enumerate(body, 1))
    if usual == len(cells) + 1 and usual - 1 in used and is_numbered:
        cells = ["", *cells]  # R writes no name over its row numbers
    headers = {i: cell for i, cell in enumerate(cells) if cell or i in used}
    # Rows may end in more or fewer separators than the header, as long as nothing follows them.
    rows_fit = usual > max(headers) and max(used, default=0) < len(cells)
    return headers, usual if rows_fit else len(cells)
