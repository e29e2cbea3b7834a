"""EventBridge Scheduler's expressions. No linter checks them, so a bad one would fail the deploy."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_WEEKDAY = "|".join(("[1-7]", *_WEEKDAYS))


@dataclass(frozen=True)
class _Field:
    name: str
    values: range
    words: tuple[str, ...] = ()
    special: str = ""  # forms that stand alone, never in a list

    def check(self, text: str) -> None:
        if not re.fullmatch(self.special, text) and not all(map(self._takes, text.split(","))):
            words = f" or {self.words[0]} to {self.words[-1]}" if self.words else ""
            allowed = f"{self.values[0]} to {self.values[-1]}{words}"
            raise ValueError(f'cron\'s {self.name} takes {allowed}, not "{text}"')

    def _takes(self, item: str) -> bool:
        match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]+))?", item, re.ASCII)
        if not match or not 0 < int(match[3] or 1) <= self.values[-1]:
            return False
        ends = [end for end in (match[1], match[2]) if end]
        return all(end in self.words or (end.isdigit() and int(end) in self.values) for end in ends)


_FIELDS = (
    _Field("minute", range(60)),
    _Field("hour", range(24)),
    _Field("day of the month", range(1, 32), special=r"\?|LW?|L-([12]?[0-9]|30)|([1-9]|[12][0-9]|3[01])W"),
    _Field("month", range(1, 13), _MONTHS),
    _Field("day of the week", range(1, 8), _WEEKDAYS, special=rf"\?|L|({_WEEKDAY})(L|#[1-5])"),
    _Field("year", range(1970, 2200)),
)


def _cron(text: str) -> None:
    fields = text.upper().split()
    if len(fields) != len(_FIELDS):
        names = ", ".join(field.name for field in _FIELDS)
        raise ValueError(f"cron has six fields ({names}), as in cron(0 6 * * ? *)")
    for field, given in zip(_FIELDS, fields, strict=True):
        field.check(given)
    if (fields[2] == "?") == (fields[4] == "?"):
        raise ValueError(
            "write ? for either the day of the month or the day of the week, as in cron(0 6 * * ? *)"
        )


def _rate(text: str) -> None:
    if not re.fullmatch(r"[1-9][0-9]* (minute|hour|day)s?", text):
        raise ValueError("a rate is a whole number of minutes, hours or days, as in rate(15 minutes)")


def _at(text: str) -> None:
    try:
        if datetime.fromisoformat(text).strftime("%Y-%m-%dT%H:%M:%S") != text:
            raise ValueError
    except ValueError:
        raise ValueError("give a real date and time with no zone, as in at(2027-03-01T06:00:00)") from None


def _schedule(expression: str) -> str:
    if not (match := re.fullmatch(r"(rate|cron|at)\((.*)\)", expression)):
        raise ValueError("write rate(1 hour), cron(0 6 * * ? *) or at(2027-03-01T06:00:00)")
    {"rate": _rate, "cron": _cron, "at": _at}[match[1]](match[2])
    return expression


Schedule = Annotated[str, AfterValidator(_schedule)]
