"""Tells what is below the table from the table: notes, and totals."""

import math
import re
from dataclasses import dataclass

from tablefeed.read.cells import Cells, Reader
from tablefeed.read.tokens import Row
from tablefeed.table_detection.layout import Layout
from tablefeed.table_detection.row_shape import look, set_apart

TAIL_ROWS = 40

_SUMS_CHECKED = 20
_ROUNDING = 0.002  # published totals are often the sum of unrounded figures
_TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?"
    r"(?:totals?|totale|totaal|sum|summe|somme|suma|gesamt(?:summe)?|insgesamt|итого|合计|合計)"
    r"(?: général| general)?(?: \(.*\))?:?|(?:closing|ending) balance:?",
    re.I,
)
_NAMES_A_TOTAL = re.compile(r"(?:grand |sub-?)?totals?\b.*|.* (?:sub-?)?total", re.I)
_SURELY_A_NOTE = re.compile(
    r"[*©†].* .*|[-=_]{3,}.*|\(?\d[\d,.]* (?:rows?|records?)\b.*|end of (?:report|file|data)\W*|page \d+ of \d+"
    r"|(?:generated|exported|printed|created|downloaded) (?:on|at|by|from)\b.*|(?:copyright|confidential) .*"
    r"|(?:data )?(?:sources?|(?:foot)?notes?)(?: \d+)?:.*|footnotes|(?:\d\.|\(\w\)|\[\w\]) \S+ .*",
    re.I,
)
_PERHAPS_A_NOTE = re.compile(r"#.*|[^:]{1,40}:.*|notes?|sources?", re.I)


@dataclass
class Tail:
    data: list[Row]
    totals: list[Row]  # labelled as totals; `settle_totals` has the last word


def split_tail(rows: list[Row], layout: Layout, reader: Reader, file: str) -> Tail:
    end = len(rows)
    totals: list[Row] = []
    if isinstance(reader.settings.footer, int):
        end = max(end - reader.settings.footer, 0)
    else:
        end = _start_of_notes(rows, layout)
        while end and rows[end - 1] not in layout.body[:1] and _has_label(rows[end - 1], _TOTAL):
            end -= 1
            totals.insert(0, rows[end])
    reader.note_skipped(file, "what is below the table", [row.line for row in rows[end + len(totals) :]])
    return Tail(rows[:end], totals)


def _start_of_notes(rows: list[Row], layout: Layout) -> int:
    """A sparse last row may be data, or a row cut off, so its words or a gap above it must make it a note."""
    apart, start = set_apart(rows), len(rows)
    for at in reversed(range(len(rows))):
        row = rows[at]
        if row.text in ("```", "\x1a"):
            start = at
            continue
        words = next(filter(None, row.cells), "")
        is_short = len(row.cells) <= max(layout.headers)
        is_sure, is_likely = _SURELY_A_NOTE.fullmatch(words), _PERHAPS_A_NOTE.fullmatch(words)
        is_alone = row.filled == 1 or (is_short and row.filled == 2 and (is_sure or is_likely))
        if len(layout.headers) == 1 or row.broken or not is_alone or look(words) or row in layout.body[:1]:
            break
        if not is_short and not _has_odd_gaps(row, layout):
            break
        if is_sure or (is_likely and (is_short or apart[at])) or (apart[at] and len(words.split()) > 3):
            start = at
    return start


def _has_label(row: Row, label: re.Pattern[str]) -> bool:
    words = [cell for cell in row.cells if cell and not look(cell)]
    return len(words) == 1 and row.filled > 1 and bool(label.fullmatch(words[0])) and not row.broken


def _has_odd_gaps(row: Row, layout: Layout) -> bool:
    """Whether the row is empty in a column that the rows above it always fill."""
    above = [other for other in layout.body if other.line < row.line and other.filled > 1]
    gaps = (i for i in layout.headers if i >= len(row.cells) or not row.cells[i])
    return bool(above) and any(all(i < len(o.cells) and o.cells[i] for o in above) for i in gaps)


def settle_totals(cells: Cells, tail: Tail, layout: Layout, reader: Reader) -> None:
    """Skips totals that add up, and rejects a row that only may be one: a firm can be called Total."""
    if reader.settings.footer is not None:
        return
    doubtful = tail.totals or _take_back_last_sums(cells, tail, layout, reader)
    if tail.totals and any(_adds_up(row, cells.relation, cells, layout, reader) for row in doubtful):
        reader.note_skipped(cells.name, "totals", [row.line for row in doubtful])
    else:
        for row in doubtful:
            reason = "this may be a totals row (set read.footer to the number of rows to skip, or to 0)"
            reader.reject_row(cells.name, row.line, reason, row.text)
            cells.faulty_rows += 1
    kept = [row for row in (*layout.body, *tail.data) if row not in doubtful]
    labelled = (row.line for row in kept if any(map(_NAMES_A_TOTAL.fullmatch, row.cells[:2])))
    if line := next(labelled, cells.first_total_line):
        reader.notes.append(f"{cells.name}: line {line} is labelled as a total, and was read as data.")


def _take_back_last_sums(cells: Cells, tail: Tail, layout: Layout, reader: Reader) -> list[Row]:
    """A last row with no label, or one such as "Total sales", is in doubt only if it holds the sums."""
    if not tail.data or not cells.rows or cells.rows < 3:
        return []
    last, rest = tail.data[-1], f"(from {cells.relation} limit {cells.rows - 1})"
    is_unlabelled = all(look(cell) for cell in last.cells if cell) and _has_odd_gaps(last, layout)
    if (
        ((is_unlabelled and not last.cells[min(layout.headers)]) or _has_label(last, _NAMES_A_TOTAL))
        and cells.places.find(cells.rows - 1)[1] == last.line
        and _adds_up(last, rest, cells, layout, reader)
    ):
        cells.relation, cells.rows, cells.sample = rest, cells.rows - 1, None
        return [last]
    return []


def _adds_up(row: Row, relation: str, cells: Cells, layout: Layout, reader: Reader) -> bool:
    """Whether most of its numbers are the sums of their columns. One may be so by chance, or count the rows."""
    numbers = [
        (field.text, row.cells[position])
        for position, field in zip(layout.headers, cells.fields, strict=True)
        if position < len(row.cells) and look(row.cells[position]) == "number"
    ][:_SUMS_CHECKED]
    readings = [
        f"try_cast(replace(regexp_replace({{}}, '[^-0-9{m}]', '', 'g'), ',', '.') as double)" for m in ".,"
    ]
    sums = [
        f"[sum({reading.format(text)}), {reading.format('?')}]" for text, _ in numbers for reading in readings
    ]
    if not sums:
        return False
    totals = [total for _, total in numbers for _ in readings]
    pairs = reader.engine.run(f"select {', '.join(sums)} from {relation}", *totals)[0]
    agree = [bool(a and b) and math.isclose(a, b, rel_tol=_ROUNDING) for a, b in pairs]
    verdicts = [
        as_point or as_comma
        for as_point, as_comma, (_, total) in zip(agree[::2], agree[1::2], numbers, strict=True)
        if as_point or as_comma or total != str(cells.rows)
    ]
    return sum(verdicts) * 2 > len(verdicts)
