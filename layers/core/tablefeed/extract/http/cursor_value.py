"""A value of an incremental source's field, compared by what it means and sent back as it was written."""

import math
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import MAX_PREC, Context, Decimal
from typing import Any

from tablefeed.errors import RunError

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_ISO = re.compile(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?P<gap>[T ])?(?(gap)[0-9:]+(?P<fraction>[.,][0-9]+)?(?P<zone>.*))"
)
_FURTHEST_ZONE = timedelta(hours=14)
_TICKS = {
    "unix seconds": 1,
    "unix milliseconds": 10**3,
    "unix microseconds": 10**6,
    "unix nanoseconds": 10**9,
}
# Units are a thousand times apart, so at most one of them puts a number between 1980 and next year.
_EARLIEST_LIKELY = datetime(1980, 1, 1, tzinfo=UTC)
_FURTHEST_AHEAD = timedelta(days=366)


@dataclass(frozen=True)
class CursorValue:
    text: str
    meaning: Decimal | datetime | str
    format: str | None

    @classmethod
    def read(cls, value: object, format: str | None) -> "CursorValue":
        """Raises ValueError for a value that has no order."""
        text = str(value)
        if isinstance(value, bool | list | dict):
            raise ValueError(text)
        if format == "text":
            return cls(text, text, format)
        if format and format not in _TICKS:
            return cls(text, datetime.strptime(text, format), format)
        if _NUMBER.fullmatch(text):
            return cls(text, Decimal(text), format)
        if format or not _ISO.fullmatch(text):
            raise ValueError(text)
        return cls(text, datetime.fromisoformat(text), format)

    def is_after(self, other: "CursorValue | None") -> bool:
        if other is None:
            return True
        if type(self.meaning) is not type(other.meaning):
            raise RunError(
                f"{self.text} and {other.text} cannot be compared. "
                "Give incremental a start and a field that are both numbers or both times."
            )
        return bool(self._order > other._order)

    def as_time(self) -> "CursorValue":
        """For a field that is known to be a time: a number's size shows if it is Unix seconds or a finer unit."""
        if self.format or not isinstance(self.meaning, Decimal):
            return self
        earliest, latest = _EARLIEST_LIKELY.timestamp(), (datetime.now(UTC) + _FURTHEST_AHEAD).timestamp()
        units = (unit for unit, ticks in _TICKS.items() if earliest * ticks <= self._order <= latest * ticks)
        return replace(self, format=next(units, None))

    def is_later_than(self, moment: datetime) -> bool:
        if self.format in _TICKS:
            return bool(self._order > moment.timestamp() * _TICKS[self.format])
        if not isinstance(self.meaning, datetime):
            return False
        return bool(self._order > (moment if self.meaning.tzinfo else moment + _FURTHEST_ZONE))

    def earlier_by(self, overlap: timedelta | Decimal) -> "CursorValue":
        if self.format in _TICKS and isinstance(overlap, timedelta):
            overlap = Decimal(math.ceil(overlap.total_seconds()) * _TICKS[self.format])
        if isinstance(self.meaning, Decimal) and isinstance(overlap, Decimal):
            return self.read(f"{Context(MAX_PREC).subtract(self.meaning, overlap):f}", None)
        if isinstance(self.meaning, datetime) and isinstance(overlap, timedelta):
            return self.read(self._written(self.meaning - overlap), self.format)
        raise RunError(
            f"incremental.overlap does not fit the value {self.text}. "
            "Give a number for a numeric field, and a length of time for a date or a timestamp. "
            "For a Unix time, give incremental.format: unix seconds, or unix milliseconds."
        )

    @property
    def _order(self) -> Any:
        if isinstance(self.meaning, datetime) and not self.meaning.tzinfo:
            return self.meaning.replace(tzinfo=UTC)
        return self.meaning

    def _written(self, moment: datetime) -> str:
        """In this value's own style, which the API is known to use."""
        style = _ISO.fullmatch(self.text)
        if self.format or not style:
            return moment.strftime(self.format or "")
        if not style["gap"]:
            return moment.date().isoformat()
        seconds = moment.replace(tzinfo=None).isoformat(style["gap"], "seconds")
        fraction = f".{moment.microsecond:06}000"[: len(style["fraction"] or "")]
        return seconds + fraction + style["zone"]
