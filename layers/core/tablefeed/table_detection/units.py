"""Detects a row of units under the header. This is a guess from wording, so the row is not just skipped."""

import re
from collections.abc import Sequence

from tablefeed.coerce.kinds import kind_of
from tablefeed.table_detection.row_shape import Row, typed_columns

_UNIT = re.compile(
    r"\(.+\)|\[.+\]|[$€£¥%‰]|°.?|deg ?[cf]|in \S+|[kmcµμn]?(?:g|m|l|s|w|wh|v|a|pa|hz|b)[23²³]?|[a-zµμ]+/[a-z23²³^]+"
    r"|usd|eur|gbp|chf|jpy|cad|aud|pcs|units?|each|count|pct|percent|utc|volts?|amps?|watts?|degrees?"
    r"|(?:year|day|hour|minute|second|min|sec|hr)s?|h|t|lbs?|oz|ft|in|mi|mph|ha|ppm|hpa|bar|psi"
    r"|y{2,4}[-/.]mm[-/.]dd|[dm]{2}[-/.][dm]{2}[-/.]y{2,4}",
    re.I,
)


def is_underline(row: Row) -> bool:
    return row.filled > 1 and all(re.fullmatch(r":?[-=]{2,}:?", cell) for cell in row.cells if cell)


def may_be_units(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row has units such as kg above the typed columns, and nothing above the text columns."""
    cells = {position: cell for position, cell in enumerate(row.cells) if cell and cell != "-"}
    if any(map(kind_of, cells.values())):
        return False
    typed = typed_columns(body)
    units = [cell for cell in cells.values() if _UNIT.fullmatch(cell)]
    is_lone_word = len(units) == 1 and units[0].isalpha() and "" not in row.cells  # as size L above 42 and 44
    return cells.keys() <= typed.keys() and 2 * len(units) >= len(cells) > 0 and not is_lone_word
