"""A reading: one way to turn a column's text into one type, exactly or not at all."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from tablefeed.pipeline.pgtype import TEXT, PgType
from tablefeed.read.engine import matches

X = "\0"  # in a step's SQL: the value from the step before. No quoted literal holds this character.

Values = Mapping[str, float]  # a sample of a column's distinct texts, each weighted by its rows


@dataclass(frozen=True)
class Reading:
    type: PgType
    steps: tuple[str, ...] = ()  # SQL that gives NULL for what it cannot take exactly
    complaint: str = ""  # completes "The value is …"
    doubt: tuple[str, str] | None = None  # a value with two readings, and the words that follow it
    note: str | None = field(default=None, compare=False)
    findings: Mapping[str, str] = field(default_factory=dict, compare=False)  # `decimal`, `format`


@dataclass(frozen=True)
class Clues:
    """What is known about a column's spelling besides its values."""

    decimal: str | None = None  # set by the user
    neighbours_decimal: str | None = None  # shown by the file's other columns
    delimiter: str | None = None
    day_first: bool | None = None
    timezone: str | None = None
    format: str | None = None
    plain_numbers: bool = False
    real_dates: bool = False
    inferred: bool = False  # nobody chose the type, so it must not alter a value such as 007


AS_TEXT = Reading(TEXT)
NOTHING = "null::varchar"  # a step that takes no value, so that the whole column is looked at


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Patterns are written so that Python, on a sample, and DuckDB, on every row, agree."""
    return re.compile(pattern, re.ASCII)


def fitting(pattern: str, values: Values) -> list[str]:
    return list(filter(compiled(pattern).fullmatch, values))


def weight(found: list[str] | set[str], values: Values) -> float:
    return sum(map(values.__getitem__, found))


def when(pattern: str, result: str = X) -> str:
    return f"case when {matches(X, pattern)} then {result} end"
