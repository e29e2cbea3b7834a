"""Separates a table's data from the totals and notes below it.

A row is skipped if it holds the column sums or the row count. It is also skipped if it lacks the table's
shape and follows a gap, a ruled line or such totals. A row that only reads like a footer is rejected instead.
"""

import re
from dataclasses import dataclass

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells
from tablefeed.coerce.kinds import kind_of
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.table_detection import totals
from tablefeed.table_detection.layout import Layout
from tablefeed.table_detection.row_shape import (
    Row,
    cell_at,
    heads_values,
    is_like,
    is_prose,
    set_apart,
    values_over_values,
    words_over_values,
)

_TAIL_ROWS = 100
_LONGEST_NAMED_FOOTER = 2000
_ROWS_BELOW_TOTALS = 5
_ADVICE = "set read.footer to the text that the footer starts with, or to 0 if there is none"

_RULED_LINE = re.compile(r"[-=_*`]{3,}|\x1a")
_NOTE = re.compile(
    r"[*©†].* .*|end of (?:report|file|data)\W*|page \d+ of \d+|(?:copyright|confidential)\b.*"
    r"|(?:generated|exported|printed|created|downloaded)\b.*\d.*"
    r"|(?:data )?(?:sources?|(?:foot)?notes?)(?: \d+)?:.*|footnotes|(?:\(\w\)|\[\w\]) \S+ .*",
    re.I,
)


@dataclass(frozen=True)
class Tail:
    data: list[Row]
    below: list[Row]  # possible footer rows, which `settle_footer` later skips or rejects
    apart: frozenset[int] = frozenset()  # the lines that have a gap above them


def tail_rows(context: ReadContext) -> int:
    """How many of a file's last rows `split_tail` needs."""
    footer = context.settings.footer or 0
    return _TAIL_ROWS + (footer if isinstance(footer, int) else _LONGEST_NAMED_FOOTER)


def split_tail(rows: list[Row], layout: Layout, context: ReadContext, file: str) -> Tail:
    footer = context.settings.footer
    if footer is None:
        apart = frozenset(row.line for row, is_apart in zip(rows, set_apart(rows), strict=True) if is_apart)
        end = _end_of_data(rows, layout, apart)
        return Tail(rows[:end], rows[end:], apart)
    end = max(len(rows) - footer, 0) if isinstance(footer, int) else _named_footer(rows, footer, layout, file)
    context.note_skipped(file, "what is below the table", [row.line for row in rows[end:]])
    if isinstance(footer, int) and rows[end:] and _is_whole_row(rows[end], layout):
        context.notes.append(
            f"{file}: line {rows[end].line} looks like data. Give read.footer the text that the footer starts "
            "with in place of a count, and a file that is cut short will fail."
        )
    return Tail(rows[:end], [])


def _named_footer(rows: list[Row], text: str, layout: Layout, file: str) -> int:
    starts = [row.text.startswith(text) or next(filter(None, row.cells), "").startswith(text) for row in rows]
    if not any(starts):
        raise RunError(
            f"{file} has no footer that starts with {shown(text)} in its last {_LONGEST_NAMED_FOOTER:,} rows. "
            "The file may be cut short; if it is whole, correct read.footer."
        )
    at = len(rows) - 1 - starts[::-1].index(True)
    while at and starts[at - 1] and not _is_whole_row(rows[at - 1], layout):
        at -= 1
    is_second_table = set_apart(rows)[at] and not any(map(kind_of, rows[at].cells))
    if not is_second_table and (data := next((r for r in rows[at + 1 :] if _may_be_data(r, layout)), None)):
        raise RunError(
            f"{file}, line {rows[at].line} starts with {shown(text)}, but line {data.line} below it looks like "
            "data. The file may be cut short; if it is whole, give read.footer the count of its footer's rows."
        )
    return at


def _is_whole_row(row: Row, layout: Layout) -> bool:
    above = _above(row, layout)
    is_complete = len(row.cells) > max(layout.headers) and not _has_unusual_blanks(row, layout)
    return is_complete and not words_over_values(row, above) and (row.filled > 1 or is_like(row, above))


def _may_be_data(row: Row, layout: Layout) -> bool:
    is_sparse = len(row.cells) > max(layout.headers) and _is_lone_text(row) and not _lacks_shape(row, layout)
    return _is_whole_row(row, layout) or (
        is_sparse and not _reads_as_note(row) and not _is_ruled_line(row, layout)
    )


def _above(row: Row, layout: Layout) -> list[Row]:
    """The table's first data rows that come before `row`, to compare it with."""
    return [r for r in layout.body if r.line < row.line and (r.filled > 1 or layout.width == 1)]


def _has_unusual_blanks(row: Row, layout: Layout) -> bool:
    """Whether the row is empty in a column that the rows above it always fill."""
    above = _above(row, layout)
    blanks = (position for position in layout.headers if not cell_at(row, position))
    return bool(above) and any(all(cell_at(other, position) for other in above) for position in blanks)


def _is_ruled_line(row: Row, layout: Layout) -> bool:
    if len(layout.headers) == 1:
        return row.text in ("```", "\x1a")
    return row.filled == 1 and bool(_RULED_LINE.fullmatch("".join(row.cells)))


def _lacks_shape(row: Row, layout: Layout) -> bool:
    """Whether the row cannot be data, even allowing for one that is cut short or has a bad value."""
    above = _above(row, layout)
    has_misplaced_words = bool(words_over_values(row, above))
    if len(row.cells) <= max(layout.headers):
        return _is_lone_text(row) or has_misplaced_words or (row.filled == 2 and row.cells[0].endswith(":"))
    if is_prose(row, above):
        return has_misplaced_words or len(row.cells) > layout.width
    return (
        has_misplaced_words
        and row.filled <= 2
        and _has_unusual_blanks(row, layout)
        and not values_over_values(row, above)
    )


def _is_lone_text(row: Row) -> bool:
    return row.filled == 1 and not kind_of("".join(row.cells))


def _reads_as_note(row: Row) -> bool:
    text = " ".join(filter(None, row.cells))
    return bool(_NOTE.fullmatch(text)) or (" " in text and not totals.has_label(row, totals.TOTAL))


def _end_of_data(rows: list[Row], layout: Layout, apart: frozenset[int]) -> int:
    end = len(rows)
    is_in_notes = False  # once a note is found, single-cell rows between it and a gap above are notes too
    for at in reversed(range(len(rows))):
        row, text = rows[at], "".join(rows[at].cells)
        if _is_ruled_line(row, layout) and row not in layout.body[:1]:
            end = at
            continue
        if len(layout.headers) == 1 or row.broken or row in layout.body[:1]:
            break
        is_short = len(row.cells) <= max(layout.headers)
        is_count = totals.stated_count(row) is not None and (is_short or _is_lone_text(row))
        if is_count or totals.has_label(row, totals.TOTAL) or _lacks_shape(row, layout):
            end, is_in_notes = at, True
        elif not _is_lone_text(row):
            break
        elif _NOTE.fullmatch(text):
            end, is_in_notes = at, True
        else:
            is_in_notes = is_in_notes or len(text.split()) > 3
            end = at if is_in_notes and row.line in apart and _has_unusual_blanks(row, layout) else end
    return end


def settle_footer(
    cells: Cells, tail: Tail, layout: Layout, context: ReadContext, pads_blank_rows: bool
) -> None:
    """Skips rows that are proved not to be data, and rejects doubtful ones: a company can be named Total."""
    if context.settings.footer is not None:
        return
    has_totals = any(totals.has_label(row, totals.TOTAL) for row in tail.below)
    below = tail.below if has_totals else [*_split_off_sums(cells, tail, layout, context), *tail.below]
    # A single word in a text column may be a data row that was cut off, so it does not count as a note.
    are_notes = any(_reads_as_note(row) or words_over_values(row, _above(row, layout)) for row in below)
    sums, notes, doubtful, has_ended = [], [], [], False
    for row in below:
        has_ended = has_ended or row.line in tail.apart or _is_ruled_line(row, layout)
        is_total = totals.has_label(row, totals.TOTAL) or (
            totals.has_label(row, totals.NAMES_A_TOTAL) and (cells.rows or 0) > 2
        )
        if is_total and totals.holds_the_sums(row, cells.relation, cells, layout, context):
            sums.append(row.line)
            has_ended = True
        elif not _is_whole_row(row, layout) and totals.counts_the_rows(row, cells, context):
            notes.append(row.line)
            has_ended = True
        elif (
            has_ended
            and not is_total
            and (are_notes or _is_ruled_line(row, layout))
            and _cannot_be_data(row, cells, layout, context, pads_blank_rows or bool(sums))
        ):
            notes.append(row.line)
        else:
            doubtful.append(row)
    context.note_skipped(cells.name, "totals", sums)
    context.note_skipped(cells.name, "what is below the table", notes)
    for row in doubtful:
        context.reject_row(cells.name, row.line, f"{_reject_reason(row, layout)} ({_ADVICE})", row.text)
        cells.faulty_rows += 1
    kept = [row for row in (*layout.body, *tail.data) if row not in below]
    labelled = (row.line for row in kept if any(map(totals.NAMES_A_TOTAL.fullmatch, row.cells[:2])))
    if line := next(labelled, cells.first_total_line):
        context.notes.append(f"{cells.name}: line {line} is labelled as a total, and was read as data.")


def _reject_reason(row: Row, layout: Layout) -> str:
    if len(row.cells) <= max(layout.headers):
        return f"too few fields: {len(row.cells)} where {max(layout.headers) + 1} are expected, or a footer"
    return "this may be a note" if row.filled == 1 else "this may be a totals row"


def _cannot_be_data(
    row: Row, cells: Cells, layout: Layout, context: ReadContext, may_be_padded: bool
) -> bool:
    """Spreadsheets pad notes to full width, so one filled cell is a note if all data rows fill more."""
    if _is_ruled_line(row, layout) or _lacks_shape(row, layout):
        return True
    if not (may_be_padded and _is_lone_text(row)):
        return False
    filled = " + ".join(f"(coalesce({field.text}, '') <> '')::integer" for field in cells.fields)
    return not context.engine.value(f"select count(*) from {cells.relation} where {filled} = 1")


def _split_off_sums(cells: Cells, tail: Tail, layout: Layout, context: ReadContext) -> list[Row]:
    """If one of the last data rows holds the sums, removes it and the rows below, and returns them."""
    for count, row in enumerate(reversed(tail.data[-_ROWS_BELOW_TOTALS:]), 1):
        kept = (cells.rows or 0) - count
        is_labelled = any(totals.TOTAL.fullmatch(cell) and "sub" not in cell.lower() for cell in row.cells)
        is_unlabelled = not cell_at(row, min(layout.headers)) and _has_unusual_blanks(row, layout)
        is_last_sum = count == 1 and (
            is_unlabelled
            or totals.has_label(row, totals.NAMES_A_TOTAL)
            or totals.may_hold_the_sums(row, tail.data[:-1])
        )
        rest = f"(from {cells.relation} limit {kept})"
        if (
            (is_labelled or is_last_sum)
            and kept > 1
            and cells.places.find(kept)[1] == row.line
            and totals.holds_the_sums(row, rest, cells, layout, context)
        ):
            cells.relation, cells.rows, cells.sample = rest, kept, None
            return tail.data[-count:]
    return []


def refuse_second_table(row: Row, layout: Layout, context: ReadContext, file: str) -> None:
    """Raises if `row`, a data row with a gap above it, looks like the header of another table."""
    if context.settings.footer == 0 or row.filled < 2 or any(map(kind_of, row.cells)):
        return
    names = [cell_at(row, position) for position in layout.headers]
    repeats_header = [name.lstrip("\ufeff") for name in names] == list(layout.headers.values())
    if not repeats_header and heads_values(row, _above(row, layout)):
        raise RunError(
            f"{file}, line {row.line}: {shown(row.text)} may be the header of a second table. To read the table "
            f"above it, set read.footer to {shown(next(filter(None, row.cells)))}; to read the one below, set "
            f"read.skip to {row.line - 1}. If it is data, set read.footer to 0."
        )
