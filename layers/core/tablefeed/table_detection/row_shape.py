"""What cells and rows seem to be, at a glance. It finds the table; typing is decided elsewhere."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from tablefeed.read.tokens import Row

BODY_ROWS = 30

_LOOKS = re.compile(
    r"(?P<date>\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?|\d{1,2}[ -][a-z]{3,9}[ -]\d{2,4}"
    r"|[a-z]{3,9}\.? \d{1,2}, \d{4}.*|\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)"
    r"|(?P<number>[-+−(]?[$€£]?[.,]?\d[\d.,'\u00a0\u202f ]*+(?:e[-+]?\d+)?[%)€]?)"
    r"|(?P<boolean>true|false)|(?P<email>[^@\s]+@[^@\s.]+\.\S+)|(?P<uuid>[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
    r"|(?P<gap>n/a|null|nan|-+|#\S+[!?]|#n/a)",
    re.I,
)
_UNIT = re.compile(
    r"\(.+\)|\[.+\]|[$€£¥%‰]|°.?|deg ?[cf]|in \S+|[kmcµμn]?(?:g|m|l|s|w|wh|v|a|pa|hz|b)[23²³]?|[a-zµμ]+/[a-z23²³^]+"
    r"|usd|eur|gbp|chf|jpy|cad|aud|pcs|units?|each|count|pct|percent|utc|volts?|amps?|watts?|degrees?"
    r"|(?:year|day|hour|minute|second|min|sec|hr)s?|h|t|lbs?|oz|ft|in|mi|mph|ha|ppm|hpa|bar|psi"
    r"|y{2,4}[-/.]mm[-/.]dd|[dm]{2}[-/.][dm]{2}[-/.]y{2,4}",
    re.I,
)
_YEAR = re.compile(r"(?:1[89]|20)[0-9]{2}")


def look(cell: str) -> str | None:
    """The kind of value that a cell seems to hold; None for words."""
    match = _LOOKS.fullmatch(cell) if len(cell) < 80 else None
    return match.lastgroup if match else None


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def set_apart(rows: Sequence[Row]) -> list[bool]:
    """For each row, whether more blank lines are above it than the file puts between all rows."""
    gaps = [below.line - above.line - above.lines for above, below in pairwise(rows)]
    usual = min(gaps, default=0) if len(gaps) > 1 else 0
    return [False, *(gap > usual for gap in gaps)]


def typed_columns(body: Sequence[Row]) -> dict[int, str]:
    """The columns whose values mostly have one look, by position."""
    looks: dict[int, Counter[str | None]] = {}
    for row in body[:BODY_ROWS]:
        for position, cell in enumerate(row.cells):
            if cell and (kind := look(cell)) != "gap":
                looks.setdefault(position, Counter())[kind] += 1
    commonest = {position: (*seen.most_common(1)[0], seen.total()) for position, seen in looks.items()}
    return {
        position: kind for position, (kind, count, total) in commonest.items() if kind and count * 2 > total
    }


def is_labels(row: Row) -> bool:
    return not any(map(look, row.cells)) or _has_numbered_labels(row)


def _has_numbered_labels(row: Row) -> bool:
    """Years in order across the top of a cross table, or the 0, 1, 2 that pandas gives unnamed columns."""
    values = [cell for cell in row.cells if look(cell)]
    if row.cells == ["", *map(str, range(len(values)))]:
        return len(values) > 1
    is_ordered = values in (sorted(set(values)), sorted(set(values), reverse=True))
    return len(values) > 1 and is_ordered and all(map(_YEAR.fullmatch, values))


def heads_values(row: Row, body: Sequence[Row]) -> bool:
    """Whether it has words over columns of values, as a header has and a data row has not."""
    over = [row.cells[i] for i in typed_columns(body) if i < len(row.cells) and row.cells[i]]
    return bool(over) and is_labels(row)


def is_like(row: Row, body: Sequence[Row]) -> bool:
    """Whether it has the values that the rows of the body have."""
    if _has_numbered_labels(row) and not (body and _has_numbered_labels(body[0])):
        return False
    typed = typed_columns(body or [row])
    cells = {i: row.cells[i] for i in typed if i < len(row.cells) and row.cells[i]}
    if not body:
        return len(cells) * 2 >= row.filled
    cells = {
        position: cell for position, cell in cells.items() if cell != "NA"
    }  # R's gap, or a region's name
    if all(_is_lone_year(cell, position, body) for position, cell in cells.items()):
        return False
    return all(look(cell) in (typed[position], "gap") for position, cell in cells.items())


def _is_lone_year(cell: str, position: int, body: Sequence[Row]) -> bool:
    below = [
        row.cells[position] for row in body[:BODY_ROWS] if position < len(row.cells) and row.cells[position]
    ]
    is_near = (value.isdigit() and len(value) == 4 and abs(int(value) - int(cell)) < 150 for value in below)
    return bool(_YEAR.fullmatch(cell)) and sum(is_near) * 2 <= len(below)


def is_units(row: Row, body: Sequence[Row]) -> bool:
    """Units over the columns of values, or a rule drawn under the header."""
    cells = {i: cell for i, cell in enumerate(row.cells) if cell and cell != "-"}
    if len(cells) > 1 and all(re.fullmatch(r":?[-=]{2,}:?", cell) for cell in cells.values()):
        return True
    typed = typed_columns(body)
    units = {i for i, cell in cells.items() if _UNIT.fullmatch(cell) and not look(cell)}
    others = [i for i, cell in cells.items() if i not in units]
    if (
        not units & typed.keys()
        or any(i not in typed or look(cells[i]) for i in others)
        or len(others) > len(units)
    ):
        return False
    # A size L above sizes 42 and 44 is data. Units leave some column blank, come several, or are bracketed.
    return len(units) > 1 or "" in row.cells or not cells[min(units)].isalpha()
