"""Lays out a table from a file's first rows: its header, its columns, and where its data starts."""

from dataclasses import dataclass

from tablefeed import limits
from tablefeed.cells.context import ReadContext
from tablefeed.errors import RunError
from tablefeed.names import column_names
from tablefeed.sql import literal
from tablefeed.table_detection.header import (
    fill_right,
    first_table_row,
    is_header,
    is_second_tier,
    refuse_data_above,
    row_with_names,
)
from tablefeed.table_detection.row_shape import Row, set_apart, usual_width
from tablefeed.table_detection.units import is_underline, may_be_units

HEAD_ROWS = 200


@dataclass(frozen=True)
class Layout:
    headers: dict[int, str]  # by position; nameless, empty columns are left out
    width: int  # fields in a usual row
    has_header: bool
    body: list[Row]  # the data rows among the first ones
    above: list[Row]  # every row before the data, including the header
    faulty_rows: int  # how many of the rows in `above` were rejected
    findings: dict[str, object]

    @property
    def names(self) -> list[str]:
        every = column_names([self.headers.get(position, "") for position in range(max(self.headers) + 1)])
        return [every[position] for position in self.headers]


def find_layout(rows: list[Row], context: ReadContext, file: str) -> Layout:
    """`rows` are the file's first rows, without any lines that `read.skip` leaves out."""
    settings = context.settings
    filled = [row for row in rows if row.filled]
    if not filled:
        raise RunError(f"{file} is empty." if not settings.skip else f"{file} has no rows below read.skip.")
    first, has_header = _find_start(filled, context, file)
    start, body = filled[first], filled[first + has_header :]
    context.note_skipped(file, "what is above the table", range(1, start.line))
    header, last_above = (start.cells, start.line) if has_header else (None, start.line - 1)
    if has_header and start.broken:
        raise RunError(
            f"{file}, line {start.line}: a quote in the header does not close properly. "
            "If another character separates the fields, set read.delimiter."
        )
    if has_header and body and is_second_tier(start, body[0], body[1:]):
        header, last_above, body = _joined(start, body[0]), body[0].line, body[1:]
    faulty_rows = 0
    if has_header and body and settings.units is not False:
        row, is_proved = body[0], settings.units or is_underline(body[0])
        if is_proved:
            context.note_skipped(file, "a row of units" if settings.units else "an underline", [row.line])
        elif faulty_rows := int(may_be_units(row, body[1:])):
            reason = "this may be a row of units (set read.units or --units to skip it; false or --no-units loads it)"
            context.reject_row(file, row.line, reason, row.text)
        if is_proved or faulty_rows:
            last_above, body = row.line, body[1:]
    headers, width = _columns(header, body)
    limits.check_columns(len(headers), file)
    findings: dict[str, object] = {"skip": start.line - 1, "header": has_header}
    above = [row for row in rows if row.line <= last_above]
    return Layout(headers, width, has_header, body, above, faulty_rows, findings)


def _find_start(rows: list[Row], context: ReadContext, file: str) -> tuple[int, bool]:
    """Returns the index of the table's first row, and whether that row is a header."""
    settings, is_given = context.settings, context.settings.skip is not None
    may_be_header = settings.header is not False
    named = row_with_names(rows[:1] if is_given else rows, context.expected) if may_be_header else None
    first = named or 0
    if named:
        refuse_data_above(rows, named, file)
    elif named is None and not is_given:
        first = first_table_row(rows, file, may_be_header)
    has_header = settings.header
    if has_header is None:
        has_header = named is not None or is_header(rows[first], rows[first + 1 :], file)
        if not has_header:
            context.notes.append(f"{file}: line {rows[first].line} looks like data, so there is no header.")
    is_joined = has_header and first and not set_apart(rows)[first]
    if is_joined and is_second_tier(rows[first - 1], rows[first], rows[first + 1 :]):
        first -= 1
    return first, has_header


def _joined(upper: Row, lower: Row) -> list[str]:
    return [
        " ".join(dict.fromkeys(filter(None, (group, name)))) if own or name else ""
        for own, group, name in zip(upper.cells, fill_right(upper.cells), lower.cells, strict=True)
    ]


def _columns(header: list[str] | None, body: list[Row]) -> tuple[dict[int, str], int]:
    usual = usual_width(body) if body else 0
    cells = header or [""] * usual
    used = {i for row in body if len(row.cells) == usual for i, cell in enumerate(row.cells) if cell.strip()}
    if header is None:
        return dict.fromkeys(range(min(used, default=0), max(used, default=0) + 1), ""), usual
    is_numbered = all(0 in row.quoted and row.cells[0] == str(number) for number, row in enumerate(body, 1))
    if usual == len(cells) + 1 and usual - 1 in used and is_numbered:
        cells = ["", *cells]  # R writes no name over its row numbers
    headers = {i: cell for i, cell in enumerate(cells) if cell or i in used}
    # Data rows may have more or fewer trailing separators than the header, if the extra cells are empty.
    rows_fit = usual > max(headers) and max(used, default=0) < len(cells)
    return headers, usual if rows_fit else len(cells)


def filler_test(headers: dict[str, str]) -> str:
    """SQL that is true for a row of only separators, or for a repeated header, as in concatenated exports."""
    if len(headers) == 1:
        return "false"
    cells = ", ".join(headers)
    # Each test starts with a cheap check of one column, which rules out nearly every row.
    lead = max(headers, key=lambda cell: bool(headers[cell]))
    test = f"when {lead} is null or {lead} < '!' and trim({lead}) = '' then trim(concat({cells}), ' \t') = ''"
    if headers[lead]:
        found = f"list_transform([{cells}], lambda c: trim(coalesce(c, ''), ' \t\ufeff'))"
        names = ", ".join(map(literal, headers.values()))
        test += f" when contains({lead}, {literal(headers[lead])}) then {found} = [{names}]"
    return f"case {test} else false end"
