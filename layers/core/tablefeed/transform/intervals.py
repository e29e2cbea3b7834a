"""Lets transforms compare intervals by length. They are held as text, where 9 days sorts after 10 days."""

from collections.abc import Callable
from datetime import timedelta
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from tablefeed.sql import literal

_PART = r"[-+]?[0-9]+(?::[0-9:.]+|(?:\.[0-9]+)? ?[a-z]+)"


def as_interval(text: str) -> str:
    """SQL that converts valid interval text. DuckDB cannot cast every form, so it adds up the parts."""
    in_words = (
        f"if(prefix({text}, 'P'), replace(split_part({text}, 'T', 1), 'M', 'mon') || split_part({text}, 'T', 2), "
        f"{text})"
    )
    parts = f"regexp_extract_all(lower({in_words}), {literal(_PART)})"
    lengths = f"list_transform({parts}, lambda part: ltrim(part, '+')::interval)"
    total = f"list_reduce({lengths}, lambda a, b: a + b)"
    return f"({total} * if(suffix(lower({text}), 'ago'), -1, 1))"


def with_length(text: str) -> str:
    """SQL for "MICROSECONDS TEXT", which `Interval.read` parses. A month is 30 days, as in Postgres."""
    span = as_interval(text)
    days = "(year(s) * 12 + month(s)) * 30 + day(s)"
    microseconds = f"((({days})::hugeint * 24 + hour(s)) * 60 + minute(s)) * 60000000 + microsecond(s)"
    return f"list_transform([{span}], lambda s: {microseconds})[1] || ' ' || {text}"


def _by_length(compare: Callable[[Any, Any], bool]) -> Callable[["Interval", object], bool]:
    def method(self: "Interval", other: object) -> bool:
        if isinstance(other, Interval | timedelta):
            return compare(self.length, other.length if isinstance(other, Interval) else other)
        if compare in (eq, ne):
            return compare(str(self), other)
        raise TypeError("an interval can be ordered only against another interval or a timedelta")

    return method


class Interval(str):
    """An interval's original text, which compares by `length`. A timedelta would lose the months."""

    length: timedelta

    @classmethod
    def read(cls, given: str) -> "Interval":
        microseconds, _, text = given.partition(" ")
        interval = cls(text)
        interval.length = timedelta(microseconds=int(microseconds))
        return interval

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_by_length, (eq, ne, lt, le, gt, ge))

    def __hash__(self) -> int:
        return hash(self.length)

    def __add__(self, other: str) -> str:
        if isinstance(other, Interval):
            raise TypeError("adding intervals would join their text; add their .length, which is a timedelta")
        return str(self) + other
