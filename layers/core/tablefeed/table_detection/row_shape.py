"""The shape of a row: its width, which cells it fills, and the kinds of value in them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tablefeed.coerce.kinds import kind_of

BODY_ROWS = 30

_YEAR = re.compile(r"(?:1[89]|20)[0-9]{2}")
_DIGITS = re.compile(r"\d+")


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]  # unquoted ones are trimmed
    quoted: set[int] = field(default_factory=set)
    text: str = ""
    start: int = 0
    end: int = 0
    lines: int = 1
    broken: bool = False  # a quote is not closed properly, so `cells` holds only the row's first line

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def _pattern_of(cell: str) -> str | None:
    """Like `kind_of`, but also gives codes a pattern: A-17 and A-204 are both A-9."""
    return kind_of(cell) or (_DIGITS.sub("9", cell) if len(cell) < 80 and _DIGITS.search(cell) else None)


def cell_at(row: Row, position: int) -> str:
    return row.cells[position] if position < len(row.cells) else ""


def set_apart(rows: Sequence[Row]) -> list[bool]:
    """For each row, whether it has more blank lines above it than the file has between all of its rows."""
    gaps = [below.line - above.line - above.lines for above, below in pairwise(rows)]
    usual = min(gaps, default=0) if len(gaps) > 1 else 0
    return [False, *(gap > usual for gap in gaps)][: len(rows)]


def table_rows(rows: Sequence[Row]) -> list[Row]:
    """The rows that have the table's width. One-cell titles and notes are ignored, as they may be many."""
    if several := [row for row in rows if row.filled > 1]:
        alike = _of_commonest_width(several)
        first, last = rows.index(alike[0]), rows.index(alike[-1])
        has_a_clear_start = (
            not first
            or set_apart(rows)[first]
            or rows[first - 1].text.startswith("#")
            or heads_values(alike[0], alike[1:])
        )
        if has_a_clear_start and 2 * len(alike) > last - first + 1 > 1:
            return alike
    return _of_commonest_width(rows)


def _of_commonest_width(rows: Sequence[Row]) -> list[Row]:
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    return [row for row in rows if len(row.cells) == width]


def usual_width(rows: Sequence[Row]) -> int:
    return len(table_rows(rows)[0].cells)


def typed_columns(body: Sequence[Row]) -> dict[int, str]:
    """The columns whose values are mostly of one kind, by position."""
    kinds: dict[int, Counter[str | None]] = {}
    for row in body[:BODY_ROWS]:
        for position, cell in enumerate(row.cells):
            if cell and (kind := kind_of(cell)) != "missing":
                kinds.setdefault(position, Counter())[kind] += 1
    commonest = {position: (*seen.most_common(1)[0], seen.total()) for position, seen in kinds.items()}
    return {at: kind for at, (kind, count, total) in commonest.items() if kind and count * 2 > total}


def is_labels(row: Row) -> bool:
    return not any(map(kind_of, row.cells)) or _has_numbered_labels(row)


def could_be_a_name(cell: str) -> bool:
    """Words can be column names, and so can dates and years, as in a pivot table."""
    return kind_of(cell) in (None, "date") or bool(_YEAR.fullmatch(cell))


def _has_numbered_labels(row: Row) -> bool:
    """Whether the row has years in order, as in a pivot table, or pandas's default names 0, 1, 2."""
    values = [cell for cell in row.cells if kind_of(cell)]
    if row.cells == ["", *map(str, range(len(values)))]:
        return len(values) > 1
    is_ordered = values in (sorted(set(values)), sorted(set(values), reverse=True))
    return len(values) > 1 and is_ordered and all(map(_YEAR.fullmatch, values))


def words_over_values(row: Row, body: Sequence[Row]) -> set[str]:
    """The row's cells that differ in kind from the values below them, and are not found among them."""
    return {
        cell
        for position, kind in typed_columns(body).items()
        if (cell := cell_at(row, position)) not in ("", "NA")
        and (kind_of(cell) not in (kind, "missing") or _is_heading_year(row, position, body))
        and (
            kind_of(cell)
            or all(cell != cell_at(other, position) for other in body if other.cells != row.cells)
        )
    }


def values_over_values(row: Row, body: Sequence[Row]) -> list[str]:
    """The row's cells that are of the same kind as most of those below them."""
    found = []
    for position, cell in enumerate(row.cells):
        pattern = _pattern_of(cell)
        if pattern not in (None, "missing") and not _is_heading_year(row, position, body):
            below = [_pattern_of(c) for other in body[:BODY_ROWS] if (c := cell_at(other, position))]
            found += [cell] * (2 * below.count(pattern) > len(below) - below.count("missing"))
    return found


def _is_heading_year(row: Row, position: int, body: Sequence[Row]) -> bool:
    cell = row.cells[position]
    if not cell.isdecimal():
        return False
    if _has_numbered_labels(row) and not (body and _has_numbered_labels(body[0])):
        return True
    below = [value for other in body[:BODY_ROWS] if (value := cell_at(other, position))]
    is_near = (value.isdecimal() and len(value) == 4 and abs(int(value) - int(cell)) < 150 for value in below)
    return bool(_YEAR.fullmatch(cell)) and sum(is_near) * 2 <= len(below)


def heads_values(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row looks like a header: it has words above columns of numbers, dates and the like."""
    return is_labels(row) and bool(words_over_values(row, body))


def is_like(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row looks like data: its cells are of the same kinds as those in `body`."""
    return bool(values_over_values(row, body)) and not words_over_values(row, body)


def is_prose(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row reads as a sentence: a space follows each of its commas, unlike in the table's rows."""
    return all(
        (len(other.cells) > 1 and other.text.strip() == ", ".join(other.cells)) == (other is row)
        for other in (row, *body[:1])
    )
