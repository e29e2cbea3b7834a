"""A reading is one way to convert a column's text to a type. Each value converts exactly or not at all."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from tablefeed.column_memory import Remembered
from tablefeed.pgtype import TEXT, PgType
from tablefeed.sql import matches

X = "\0"  # stands for the previous step's value in a step's SQL; no quoted literal holds this character

Values = Mapping[str, int]  # some of a column's distinct texts, each with its count in the sample


@dataclass(frozen=True)
class Doubt:
    """Why a column cannot be read until the user decides."""

    value: str
    why: str  # completes a sentence that starts with the value
    contradicts: bool = False  # it conflicts with earlier batches, so the column may not fall back to text


@dataclass(frozen=True)
class Reading:
    type: PgType
    steps: tuple[str, ...] = ()  # SQL expressions, applied in order; NULL means that the value does not fit
    complaint: str = ""  # completes "The value is …"
    doubt: Doubt | None = None
    note: str | None = field(default=None, compare=False)
    findings: Mapping[str, str] = field(default_factory=dict, compare=False)  # decimal, thousands and format
    learned: Mapping[str, Any] = field(default_factory=dict, compare=False)  # changes to what is remembered


@dataclass(frozen=True)
class FullScan:
    """Queries every value of a column. A sample shows which spellings occur, but only this picks one."""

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
    wants_proof: bool = False  # another column is ambiguous, so scan this one for proof of the mark
    delimiter: str | None = None
    day_first: bool | None = None
    timezone: str | None = None
    format: str | None = None
    plain_numbers: bool = False
    real_dates: bool = False
    inferred: bool = False  # nobody chose the type, so it must not alter a value such as 007
    is_key: bool = False
    is_parsed_json: bool = False  # the format's reader has already checked that it is valid JSON


AS_TEXT = Reading(TEXT)
NOTHING = "null::varchar"  # a step that no value passes, which forces a look at the whole column


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Uses ASCII classes, so that a pattern matches the same in Python (the sample) and DuckDB (all rows)."""
    return re.compile(pattern, re.ASCII)


def fitting(pattern: str, values: Values) -> list[str]:
    return list(filter(compiled(pattern).fullmatch, values))


def are_typos(few: int, many: int) -> bool:
    """Whether the values with another spelling are few enough (one, or a tenth as many) to be mistakes."""
    return few < many and (few <= 1 or few * 10 <= many)


def when(pattern: str, result: str = X) -> str:
    return f"case when {matches(X, pattern)} then {result} end"
