"""A reading: one way to turn a column's text into one type, exactly or not at all."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from tablefeed.column_memory import Remembered
from tablefeed.pgtype import TEXT, PgType
from tablefeed.sql import matches

X = "\0"  # in a step's SQL: the value from the step before. No quoted literal holds this character.

Values = Mapping[str, int]  # some of a column's distinct texts, each with its count in the sample


@dataclass(frozen=True)
class Doubt:
    """Why a column cannot be read until the user decides."""

    value: str
    why: str  # completes a sentence that starts with the value
    contradicts: bool = False  # earlier batches, so keeping the column as text is no way out


@dataclass(frozen=True)
class Reading:
    type: PgType
    steps: tuple[str, ...] = ()  # SQL that gives NULL for what it cannot take exactly
    complaint: str = ""  # completes "The value is …"
    doubt: Doubt | None = None
    note: str | None = field(default=None, compare=False)
    findings: Mapping[str, str] = field(default_factory=dict, compare=False)  # decimal, thousands and format
    learned: Mapping[str, Any] = field(default_factory=dict, compare=False)  # changes to what is remembered


@dataclass(frozen=True)
class FullScan:
    """Asks all of a column's values. A sample shows which spellings there are, but never decides between them."""

    run: Callable[[str, tuple[str, ...]], Sequence[Any]]
    value: str  # SQL

    def ask(self, *aggregates: str) -> Sequence[Any]:
        return self.run(self.value, aggregates)

    def count(self, conditions: Iterable[str]) -> list[tuple[int, str]]:
        """For each condition on X, how many values meet it, and one of them."""
        answers = self.ask(
            *(f"{of}({X}) filter (where {test})" for test in conditions for of in ("count", "min"))
        )
        return list(zip(answers[::2], answers[1::2], strict=True))

    def after(self, steps: Iterable[str]) -> "FullScan":
        value = self.value
        for step in steps:
            value = step.replace(X, value)
        return replace(self, value=value)


@dataclass(frozen=True)
class Clues:
    """What is known about a column's spelling besides the values of its sample."""

    scan: FullScan
    remembered: Remembered
    decimal: str | None = None  # set by the user
    neighbours: Mapping[str, str] = field(default_factory=dict)  # the findings of the file's other columns
    wants_proof: bool = False  # another column is in doubt, so look for proof even where custom would do
    delimiter: str | None = None
    day_first: bool | None = None
    timezone: str | None = None
    format: str | None = None
    plain_numbers: bool = False
    real_dates: bool = False
    inferred: bool = False  # nobody chose the type, so it must not alter a value such as 007
    is_key: bool = False
    is_parsed_json: bool = False  # the format's reader has checked it


AS_TEXT = Reading(TEXT)
NOTHING = "null::varchar"  # a step that takes no value, so that the whole column is looked at


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Patterns are written so that Python, on a sample, and DuckDB, on every row, agree."""
    return re.compile(pattern, re.ASCII)


def fitting(pattern: str, values: Values) -> list[str]:
    return list(filter(compiled(pattern).fullmatch, values))


def are_typos(few: int, many: int) -> bool:
    """Whether values with another spelling are slips, and not a sign that the column has two writers."""
    return few < many and (few <= 1 or few * 10 <= many)


def when(pattern: str, result: str = X) -> str:
    return f"case when {matches(X, pattern)} then {result} end"
