"""Finds the table among a file's first rows: what is title, what is header, and where data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from tablefeed.errors import RunError
from tablefeed.read import limits
from tablefeed.read.cells import Reader
from tablefeed.read.names import column_names, match_key
from tablefeed.read.rejects import shown
from tablefeed.read.tokens import Row

HEAD_ROWS = 200
_TITLE_ROWS = 60
_BODY_ROWS = 30

_LOOKS = re.compile(
    r"(?P<date>\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?|\d{1,2}[ -][a-z]{3,9}[ -]\d{2,4}|\d\d?:\d\d(?::\d\d)?)"
    r"|(?P<number>[-+−(]?[$€£]?[.,]?\d[\d.,'\u00a0\u202f ]*+(?:e[-+]?\d+)?[%)€]?)"
    r"|(?P<boolean>true|false)|(?P<email>[^@\s]+@[^@\s.]+\.\S+)|(?P<gap>n/a|null|nan|-+|#\S+[!?]|#n/a)",
    re.I,
)
_DETAIL = re.compile(
    r"#.*|```.*|[^:]*:(?: .*)?|(?:report|export(?:ed)?|generated|created|printed|downloaded|extracted|run)"
    r"(?: (?:on|at|by|date|name|time|title))?|source|period|title|author|filters?|date range",
    re.I,
)
_UNIT = re.compile(
    r"\(.+\)|\[.+\]|[$€£¥%‰]|°.?|deg ?[cf]|in \S+|[kmcµμn]?(?:g|m|l|s|w|wh|v|a|pa|hz|b)[23²³]?|[a-zµμ]+/[a-z23²³]+"
    r"|usd|eur|gbp|chf|jpy|cad|aud|pcs|units?|each|count|pct|percent|(?:year|day|hour|minute|second|min|sec|hr)s?"
    r"|h|t|lbs?|oz|ft|in|mi|mph|ha|ppm|hpa|bar|psi|y{2,4}[-/.]mm[-/.]dd|[dm]{2}[-/.][dm]{2}[-/.]y{2,4}",
    re.I,
)


def look(cell: str) -> str | None:
    """The kind of value that a cell seems to hold; None for words."""
    match = _LOOKS.fullmatch(cell) if len(cell) < 80 else None
    return match.lastgroup if match else None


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
    named = None if settings.header is False else _row_with_names(filled, reader.expected, settings.skip)
    if named is None and settings.skip is None:
        first = _first_table_row(filled, file, may_be_header=settings.header is not False)
    else:
        first = named or 0
    top, body = filled[first], filled[first + 1 :]
    has_header = settings.header
    if has_header is None:
        has_header = named is not None or not _is_like_the_rest(top, body)
        if not has_header:
            reader.notes.append(
                f"{file}: line {top.line} looks like data, so there is no header (read.header)."
            )
    findings: dict[str, object] = {"skip": top.line - 1, "header": has_header}
    reader.note_skipped(file, "what is above the table", range(1, top.line))
    last_above = top.line if has_header else top.line - 1
    if not has_header:
        body = [top, *body]
    elif top.broken:
        raise RunError(f"{file}, line {top.line}: a quote in the header does not close properly.")
    elif body and (settings.units or (settings.units is None and _is_units(body[0], body[1:_BODY_ROWS]))):
        reader.note_skipped(file, "a row of units", [body[0].line])
        last_above, body, findings["units"] = body[0].line, body[1:], True
    headers, width = _columns(top.cells if has_header else None, body)
    limits.check_columns(len(headers), file)
    return Layout(headers, width, has_header, body, [row for row in rows if row.line <= last_above], findings)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _columns(header: list[str] | None, body: list[Row]) -> tuple[dict[int, str], int]:
    usual = usual_width(body) if body else 0
    cells = header or [""] * usual
    used = {i for row in body if len(row.cells) == usual for i, cell in enumerate(row.cells) if cell}
    if header is None:
        return dict.fromkeys(range(min(used), max(used) + 1), ""), usual
    headers = {i: cell for i, cell in enumerate(cells) if cell or i in used}
    # Rows may end in more or fewer separators than the header, as long as nothing follows them.
    rows_fit = usual > max(headers) and max(used, default=0) < len(cells)
    return headers, usual if rows_fit else len(cells)


def _row_with_names(rows: list[Row], expected: Sequence[str], skip: int | None) -> int | None:
    keys = set(map(match_key, expected))
    best, most = None, 0
    for index, row in enumerate(rows[: 1 if skip is not None else _TITLE_ROWS] if keys else []):
        found = len(keys & {match_key(cell) for cell in row.cells if len(cell) < 200})
        enough = found == len(keys) or found > 1 or (found and row.filled == 1 == usual_width(rows))
        if enough and found > most:
            best, most = index, found
            if found * 2 > len(keys) and row.filled * 2 > usual_width(rows):
                break
    return best


def _first_table_row(rows: list[Row], file: str, may_be_header: bool) -> int:
    usual = usual_width(rows)
    regular = [row for row in rows if len(row.cells) == usual]
    used = len({i for row in regular for i, cell in enumerate(row.cells) if cell})
    reach = 1 + max(i for row in regular for i, cell in enumerate(row.cells) if cell)

    def fits(row: Row) -> bool:
        is_index_header = row.filled == used - 1 and not row.cells[0]
        return len(row.cells) >= reach and (row.filled * 2 > used or is_index_header)

    top = rows[:_TITLE_ROWS]
    first = next((i for i, row in enumerate(top) if fits(row) and not _is_preamble(rows, i, used)), 0)
    if first and may_be_header and _touching(rows[first - 1], rows[first]):
        above, row, body = rows[first - 1], rows[first], rows[first + 1 :]
        is_narrow_header = (
            len(above.cells) < usual and _is_labels(above) and not _DETAIL.fullmatch(above.cells[0])
        )
        is_one_word = len(above.cells) == 1 and " " not in above.cells[0]
        if is_narrow_header and (above.filled > 1 or is_one_word) and not _is_labels(row):
            return first - 1
        if first == 1 and is_narrow_header and (above.filled > 1 or is_one_word) and not _typed(body):
            raise RunError(
                f"{file}, line {above.line}: {shown(above.text)} could be a title, or a header with fewer fields "
                "than the rows. Set read.skip to the number of lines above the header, or set read.delimiter."
            )
    return first


def _is_preamble(rows: list[Row], index: int, used: int) -> bool:
    """Whether a row that is wide enough for the header has a better header below it."""
    row = rows[index]
    for at in range(index + 1, min(len(rows), _TITLE_ROWS)):
        if _is_labels(rows[at]) and rows[at].filled >= max(used - 1, min(row.filled, used)):
            return _is_better_header(row, rows[at], not _touching(rows[at - 1], rows[at]), rows[at + 1 :])
        if rows[at].filled > 2 and not _is_detail(rows[at]):
            return False
        if used <= 2 and not _is_detail(row):
            return False
    return False


def _is_better_header(row: Row, later: Row, is_set_apart: bool, body: list[Row]) -> bool:
    """`later` is a row of words. It may as well be a data row, so something more must speak for it."""
    if _is_units(later, body[:_BODY_ROWS]):
        return False
    heads_values = any(
        later.cells[i] and not look(later.cells[i]) for i in _typed(body) if i < len(later.cells)
    )
    is_unlike = later.filled > row.filled or len(later.cells) != len(row.cells)
    if _is_detail(row):
        is_remark = row.cells[0].endswith(":") or (row.cells[0].startswith("# ") and heads_values)
        has_value = not _is_labels(row)
        if is_remark or (has_value and (is_set_apart or heads_values)) or (is_set_apart and heads_values):
            return True
    return is_unlike and (is_set_apart or heads_values)


def _is_detail(row: Row) -> bool:
    return row.cells[0].startswith("#") or (row.filled <= 2 and bool(_DETAIL.fullmatch(row.cells[0])))


def _touching(above: Row, below: Row) -> bool:
    return above.line + above.lines == below.line


def _is_labels(row: Row) -> bool:
    return _has_years(row) or not any(map(look, row.cells))


def _has_years(row: Row) -> bool:
    """Whether the row's only values are evenly spaced years, as across the top of a cross table."""
    values = [cell for cell in row.cells if look(cell)]
    if not values or not all(re.fullmatch(r"(?:19|20)[0-9]{2}", cell) for cell in values):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(values)}
    return len(values) > 1 and 0 not in steps and (len(steps) == 1 or len(values) > 3)


def _typed(body: list[Row]) -> dict[int, str]:
    """The columns whose values mostly have one look, by position."""
    looks: dict[int, Counter[str | None]] = {}
    for row in body[:_BODY_ROWS]:
        for position, cell in enumerate(row.cells):
            if cell and (kind := look(cell)) != "gap":
                looks.setdefault(position, Counter())[kind] += 1
    commonest = {position: (*seen.most_common(1)[0], seen.total()) for position, seen in looks.items()}
    return {
        position: kind for position, (kind, count, total) in commonest.items() if kind and count * 2 > total
    }


def _is_like_the_rest(row: Row, body: list[Row]) -> bool:
    if _has_years(row) and not (body and _has_years(body[0])):
        return False
    typed = _typed(body or [row])
    cells = {i: row.cells[i] for i in typed if i < len(row.cells) and row.cells[i]}
    if not body:
        return len(cells) * 2 >= row.filled
    if cells and all(_is_lone_year(cell, i, body) for i, cell in cells.items()):
        return False
    return bool(cells) and all(look(cell) in (typed[i], "gap") for i, cell in cells.items())


def _is_lone_year(cell: str, position: int, body: list[Row]) -> bool:
    below = (row.cells[position] for row in body[:_BODY_ROWS] if position < len(row.cells))
    is_year = re.compile(r"(?:19[5-9]|20[0-4])[0-9]").fullmatch
    return bool(is_year(cell)) and not any(len(value) == 4 and value.isdigit() for value in below)


def _is_units(row: Row, body: list[Row]) -> bool:
    """Units stand over columns of values, and over any other column is a blank or another unit."""
    typed = _typed(body)
    cells = {i: cell for i, cell in enumerate(row.cells) if cell and cell != "-"}
    units = {i for i, cell in cells.items() if _UNIT.fullmatch(cell) and not look(cell)}
    others = [cell for i, cell in cells.items() if i not in units]
    return bool(units & typed.keys()) and all(cell.lower() in ("unit", "units") for cell in others)
