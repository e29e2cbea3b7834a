"""Tells what is below the table from the table: notes, and totals."""

import math
import re
from dataclasses import dataclass

from tablefeed.read.cells import Cells, Reader
from tablefeed.read.layout import Layout, look
from tablefeed.read.tokens import Row

TAIL_ROWS = 40

_TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|somme|suma|gesamt(?:summe)?|insgesamt|итого|合计|合計)"
    r"(?: général| general)?(?: \(.*\))?:?|average:?",
    re.I,
)
_NOTE = re.compile(
    r"```|\x1a|[*#©].*|[-=_]{3,}.*|\(?\d[\d,.]* (?:rows?|records?)\b.*|end of .*|page \d.*|[^:]{1,40}: .+"
    r"|(?:generated|exported|printed|created|downloaded|copyright|confidential|sources?|(?:foot)?notes?)\b.*",
    re.I,
)


@dataclass
class Tail:
    data: list[Row]
    totals: list[Row]  # labelled as totals; `settle_totals` has the last word


def split_tail(rows: list[Row], layout: Layout, reader: Reader, file: str) -> Tail:
    """Takes the file's last rows, blank ones too."""
    rows = [row for row in rows if row.filled or row.quoted]
    end = len(rows)
    totals: list[Row] = []
    if reader.settings.footer is not None:
        end = max(end - reader.settings.footer, 0)
    else:
        end = _start_of_notes(rows, layout)
        while end and rows[end - 1] not in layout.body[:1] and _is_labelled_total(rows[end - 1]):
            end -= 1
            totals.insert(0, rows[end])
    reader.note_skipped(file, "what is below the table", [row.line for row in rows[end + len(totals) :]])
    return Tail(rows[:end], totals)


def _start_of_notes(rows: list[Row], layout: Layout) -> int:
    """A short last row may be a row cut off, so it is a note only by its words or the gap above it."""
    columns = len(layout.headers)
    start = len(rows)
    for at in reversed(range(len(rows))):
        row = rows[at]
        if row.text in ("```", "\x1a"):
            start = at
            continue
        if columns == 1 or row.broken or not row.cells[0] or look(row.cells[0]) or row in layout.body[:1]:
            break
        is_short = len(row.cells) < columns
        if row.filled > 1 and not (is_short and row.filled == 2):
            break
        set_apart = at > 0 and rows[at - 1].line + rows[at - 1].lines < row.line
        is_worded = bool(_NOTE.fullmatch(row.cells[0]))
        is_unlike_data = is_short or _has_odd_gaps(row, layout)
        if (is_worded and is_unlike_data) or (
            set_apart and row.filled == 1 and is_unlike_data and " " in row.cells[0]
        ):
            start = at
    return start


def _is_labelled_total(row: Row) -> bool:
    words = [cell for cell in row.cells if cell and not look(cell)]
    return len(words) == 1 and row.filled > 1 and bool(_TOTAL.fullmatch(words[0])) and not row.broken


def _has_odd_gaps(row: Row, layout: Layout) -> bool:
    """Whether the row is empty in a column that the rows above it always fill."""
    above = [other for other in layout.body if other.line < row.line and other.filled > 1]
    gaps = (i for i in layout.headers if i >= len(row.cells) or not row.cells[i])
    return bool(above) and any(all(i < len(o.cells) and o.cells[i] for o in above) for i in gaps)


def settle_totals(cells: Cells, tail: Tail, layout: Layout, reader: Reader) -> None:
    """Skips what surely is a totals row, and rejects what only may be: a firm can be called Total."""
    if reader.settings.footer is not None:
        return
    doubtful = tail.totals
    if not doubtful and tail.data and cells.rows and cells.rows > 2:
        last, rest = tail.data[-1], f"(from {cells.relation} limit {cells.rows - 1})"
        is_unlabelled = not last.cells[0] and all(look(cell) for cell in last.cells if cell)
        is_last_row = cells.places.find(cells.rows - 1)[1] == last.line
        if (
            is_unlabelled
            and is_last_row
            and _has_odd_gaps(last, layout)
            and _adds_up(last, rest, cells, layout, reader)
        ):
            cells.relation, cells.rows, cells.sample, doubtful = rest, cells.rows - 1, None, [last]
    elif any(
        _has_odd_gaps(r, layout) or _adds_up(r, cells.relation, cells, layout, reader) for r in doubtful
    ):
        reader.note_skipped(cells.name, "totals", [row.line for row in doubtful])
        return
    for row in doubtful:
        reason = "this may be a totals row (set read.footer to the number of rows to skip, or to 0)"
        reader.reject_row(cells.name, row.line, reason, row.text)
        cells.faulty_rows += 1
    labelled = [row.line for row in (*layout.body, *tail.data) if _TOTAL.fullmatch(row.cells[0])]
    if line := next((line for line in labelled if all(line != row.line for row in doubtful)), None):
        reader.notes.append(f"{cells.name}: line {line} is labelled as a total, and was read as data.")


def _adds_up(row: Row, relation: str, cells: Cells, layout: Layout, reader: Reader) -> bool:
    sums, totals = [], []
    for position, field in zip(layout.headers, cells.fields, strict=True):
        if position < len(row.cells) and look(row.cells[position]) == "number":
            for mark in ".,":
                number = (
                    f"try_cast(replace(regexp_replace({{}}, '[^-0-9{mark}]', '', 'g'), ',', '.') as double)"
                )
                sums.append(f"sum({number.format(field.text)}), {number.format('?')}")
                totals.append(row.cells[position])
    if not sums:
        return False
    found = reader.engine.run(f"select {', '.join(sums)} from {relation}", *totals)[0]
    return any(a and b and math.isclose(a, b) for a, b in zip(found[::2], found[1::2], strict=True))
