"""Finds the row where a table starts, below any title and export details."""

import re
from collections import Counter
from collections.abc import Sequence

from tablefeed.errors import RunError
from tablefeed.read.names import match_key
from tablefeed.read.rejects import shown
from tablefeed.read.tokens import Row
from tablefeed.table_detection.row_shape import (
    BODY_ROWS,
    heads_values,
    is_labels,
    is_like,
    is_units,
    set_apart,
    typed_columns,
    usual_width,
)

TITLE_ROWS = 60
_LONGEST_SUMMARY = 15

_DETAIL = re.compile(
    r"[^:]*:(?: .*)?|(?:report|export(?:ed)?|generated|created|printed|downloaded|extracted|run)"
    r"(?: (?:on|at|by|date|name|time|title))?|source|period|title|author|filters?|date range",
    re.I,
)


def row_with_names(rows: list[Row], expected: Sequence[str]) -> int | None:
    keys, width = set(map(match_key, expected)), usual_width(rows)
    best, most = None, 0
    for index, row in enumerate(rows[:TITLE_ROWS] if keys else []):
        found = len(keys & {match_key(cell) for cell in row.cells if len(cell) < 200})
        enough = found == len(keys) or found > 1 or (found and row.filled == 1 == width)
        if enough and found > most and not (index and is_like(row, rows[index + 1 :]) and rows[index + 1 :]):
            best, most = index, found
            if found * 2 > len(keys) and row.filled * 2 > width:
                break
    return best


def first_table_row(rows: list[Row], file: str, may_be_header: bool) -> int:
    apart = set_apart(rows)
    first = _first_wide_row(rows, apart)
    if may_be_header:
        first = _header_below_summary(rows, first, apart)
    # Whatever the rules above made of it, a row that touches the data and is like it is data.
    start = first
    while start and not apart[start] and _continues(rows[start - 1], rows[start:]):
        start -= 1
    if not start or apart[start] or not may_be_header:
        return start
    above, row, body = rows[start - 1], rows[start], rows[start + 1 :]
    if not is_labels(above) or _is_detail(above):
        return start
    if not is_labels(row):
        is_header = above.filled * 2 > row.filled or (
            is_like(row, body) and (above.filled > 1 or len(above.cells) == 1)
        )
        return start - 1 if is_header else start
    is_title = len(above.cells) == 1 and " " in above.cells[0]
    if start == 1 and len(above.cells) < len(row.cells) and not is_title and not typed_columns(body):
        raise RunError(
            f"{file}, line {above.line}: {shown(above.text)} could be a title, or a header with fewer fields "
            "than the rows. Set read.skip to the number of lines above the header, or set read.delimiter."
        )
    return start


def _continues(row: Row, below: list[Row]) -> bool:
    is_data_below = len(below) == 1 or is_like(below[0], below[1:])
    return (
        len(row.cells) == len(below[0].cells)
        and is_data_below
        and is_like(row, below)
        and not _is_detail(row)
    )


def _first_wide_row(rows: list[Row], apart: list[bool]) -> int:
    """The first that fills most of the columns which the rows use, and has no better header just below."""
    regular = _regular(rows)
    uses = Counter(i for row in regular for i, cell in enumerate(row.cells) if cell)
    used = [position for position, count in uses.items() if count * 3 >= max(uses.values())]
    for index, row in enumerate(rows[:TITLE_ROWS]):
        is_index_header = row.filled == len(used) - 1 and not row.cells[0]
        is_wide = len(row.cells) > max(used) and (row.filled * 2 > len(used) or is_index_header)
        if is_wide and not _is_preamble(rows, index, len(used), apart):
            return index
    return 0


def _regular(rows: list[Row]) -> list[Row]:
    width = usual_width(rows)
    return [row for row in rows if len(row.cells) == width]


def _is_preamble(rows: list[Row], index: int, used: int, apart: list[bool]) -> bool:
    row = rows[index]
    for at in range(index + 1, min(len(rows), TITLE_ROWS)):
        if is_labels(rows[at]) and rows[at].filled >= max(used - 1, min(row.filled, used)):
            return _is_better_header(row, rows[at], apart[at], rows[at + 1 :])
        if not _is_detail(rows[at]) and (rows[at].filled > 2 or (used <= 2 and not _is_detail(row))):
            return False
    return False


def _is_better_header(row: Row, later: Row, is_set_apart: bool, body: list[Row]) -> bool:
    """`later` is a row of words. It may as well be a data row, so something more must speak for it."""
    if is_units(later, body):
        return False
    is_heading = heads_values(later, body)
    if _is_detail(row):
        is_remark = row.cells[0].endswith(":") or (row.cells[0].startswith("# ") and is_heading)
        has_value = not is_labels(row)
        if is_remark or (has_value and (is_set_apart or is_heading)) or (is_set_apart and is_heading):
            return True
    is_unlike = later.filled > row.filled or len(later.cells) != len(row.cells)
    return is_unlike and (is_set_apart or is_heading)


def _header_below_summary(rows: list[Row], first: int, apart: list[bool]) -> int:
    """A statement's account details can be a small table of their own, above a gap and the real header."""
    for at in range(first + 1, min(len(rows) - 1, TITLE_ROWS)):
        row, above, body = rows[at], rows[first:at], rows[at + 1 : at + BODY_ROWS]
        if (
            apart[at]
            and row.filled >= max(other.filled for other in above)
            and len(above) <= max(_LONGEST_SUMMARY, len(rows) - at)
            and len(row.cells) in (usual_width(body), usual_width(body) - 1)
            and row.cells != above[0].cells
            and heads_values(row, body)
            and (len(above) > 1 or row.filled > above[0].filled or " " in above[0].cells[0])
            and not any(len(other.cells) == len(body[0].cells) and is_like(other, body) for other in above)
        ):
            first = at
    return first


def _is_detail(row: Row) -> bool:
    if row.cells[0].startswith(("#", "```")):
        return True
    return (
        row.filled <= 2 and bool(_DETAIL.fullmatch(row.cells[0])) and not "".join(row.cells[1:]).endswith(":")
    )
