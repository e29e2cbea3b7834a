"""Checks against the whole table whether a row below it holds the column sums or the row count."""

import re
from collections.abc import Sequence

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Cells
from tablefeed.coerce.kinds import kind_of
from tablefeed.sql import literal
from tablefeed.table_detection.layout import Layout
from tablefeed.table_detection.row_shape import Row, cell_at

TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?"
    r"(?:totals?|totale|totaal|sum|summe|somme|suma|gesamt(?:summe)?|insgesamt|итого|合计|合計)"
    r"(?: général| general)?(?: \(.*\))?:?|(?:closing|ending) balance:?",
    re.I,
)
NAMES_A_TOTAL = re.compile(r"(?:grand |sub-?)?totals?\b.*|.* (?:sub-?)?total", re.I)

_COUNT = re.compile(r"\b(?:rows?|records?|lines?|count|total|trailer|trl|eof|end)\b", re.I)
_SUMS_CHECKED = 20
_SMALLEST_SUM = 10  # a small sum, such as 3 below 1 and 2, may be a coincidence
_MOST_ROUNDING = 0.002


def has_label(row: Row, label: re.Pattern[str]) -> bool:
    words = [cell for cell in row.cells if cell and not kind_of(cell)]
    return len(words) == 1 and row.filled > 1 and bool(label.fullmatch(words[0])) and not row.broken


def may_hold_the_sums(row: Row, above: Sequence[Row]) -> bool:
    """A cheap test that saves most files a full scan: with no negatives, a total is >= the sum of `above`."""
    verdicts = []
    for position, cell in enumerate(row.cells):
        if kind_of(cell) == "number" and len(above) > 2:
            parts = [_rough_value(cell_at(other, position)) for other in above]
            verdicts.append(_rough_value(cell) >= max(0.99 * sum(parts), _SMALLEST_SUM) and min(parts) >= 0)
    return sum(verdicts) * 2 > len(verdicts)


def _rough_value(cell: str) -> float:
    """The cell's approximate number. A separator before exactly three digits is taken for thousands."""
    ungrouped = re.sub(r"[., ](?=[0-9]{3}(?![0-9]))", "", cell)
    found = re.search(r"[0-9]+(?:\.[0-9]+)?", ungrouped.replace(",", "."))
    return float(found[0]) * (-1 if "-" in cell or "(" in cell else 1) if found else 0


def stated_count(row: Row) -> int | None:
    """The one number in a row such as `(3 rows)` or `TRAILER,3`."""
    text = " ".join(row.cells)
    numbers = re.findall(r"[0-9]+(?:[.,][0-9]{3})*", text)
    is_count = len(numbers) == 1 and len(text) < 200 and _COUNT.search(text)
    return int(re.sub("[.,]", "", numbers[0])) if is_count else None


def counts_the_rows(row: Row, cells: Cells, context: ReadContext) -> bool:
    if (count := stated_count(row)) is None:
        return False
    query = f"select count(*) from {cells.relation} where not ({cells.filler})"
    return bool(count == context.engine.value(query) + cells.faulty_rows)


def holds_the_sums(row: Row, relation: str, cells: Cells, layout: Layout, context: ReadContext) -> bool:
    """Whether most of the row's numbers are column sums. One may match by chance, or be the row count."""
    numbers = [
        (field.text, cell)
        for position, field in zip(layout.headers, cells.fields, strict=True)
        if kind_of(cell := cell_at(row, position)) == "number"
    ][:_SUMS_CHECKED]
    if not numbers:
        return False
    tests = [" or ".join(_is_sum(text, total, mark) for mark in ".,") for text, total in numbers]
    agree = context.engine.run(f"select {', '.join(tests)} from {relation}")[0]
    verdicts = [
        bool(is_sum)
        for is_sum, (_, total) in zip(agree, numbers, strict=True)
        if is_sum or total != str(cells.rows)
    ]
    return sum(verdicts) * 2 > len(verdicts) or (sum(verdicts) > 1 and has_label(row, TOTAL))


def _is_sum(column: str, total: str, mark: str) -> str:
    """A published total is often the sum of unrounded figures, so each row may be off by half a last digit."""

    def number(text: str) -> str:
        digits = f"try_cast(replace(regexp_replace({text}, '[^0-9{mark}]', '', 'g'), ',', '.') as double)"
        return f"{digits} * if(regexp_matches({text}, '^[^0-9]*[-−(]|-$'), -1, 1)"

    stated, decimals = number(literal(total)), len(re.sub(r"\D", "", total.partition(mark)[2]))
    leeway = f"least(count(*) * 0.5e-{decimals}, abs({stated}) * {_MOST_ROUNDING})"
    return f"({stated} <> 0 and abs(sum({number(column)}) - {stated}) <= {leeway})"
