"""The base of every section of a pipeline file, and the kinds of value that they share."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator, WithJsonSchema


class Section(BaseModel):
    # Input stays out of errors because it may be a secret. Building late keeps a cold start short.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


@dataclass(frozen=True)
class Amount:
    """A count of rows, or a share of them."""

    number: Decimal
    is_share: bool = False

    @classmethod
    def parse(cls, value: object) -> "Amount":
        if match := re.fullmatch(r"([0-9]+)|([0-9]*\.?[0-9]+) ?%", str(value)):
            amount = cls(Decimal(match[1] or match[2]), is_share=bool(match[2]))
            if not amount.is_share or amount.number <= 100:
                return amount
        raise ValueError("give a count, such as 10, or a share, such as 1%")

    def of(self, rows: int) -> Decimal:
        return self.number * rows / 100 if self.is_share else self.number

    def __str__(self) -> str:
        return f"{self.number}{'%' if self.is_share else ''}"


def _duration(value: object) -> timedelta:
    if match := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?(second|minute|hour|day|week)s?", str(value)):
        return timedelta(**{f"{match[2]}s": float(match[1])})
    raise ValueError("give a length of time, such as 30 seconds, 1 hour or 2 days")


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone; give a name such as Europe/Berlin or UTC') from None
    return name


def _jmespath(expression: str) -> str:
    import jmespath

    try:
        jmespath.compile(expression)
    except jmespath.exceptions.JMESPathError:
        raise ValueError(f'"{expression}" is not a JMESPath expression, such as data.items') from None
    return expression


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


AS_TEXT = WithJsonSchema({"type": "string"})
AS_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})

CountOrShare = Annotated[
    Amount, PlainValidator(Amount.parse), WithJsonSchema({"type": ["integer", "string"]})
]
Duration = Annotated[timedelta, PlainValidator(_duration), AS_TEXT]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
JmesPath = Annotated[str, AfterValidator(_jmespath)]
Texts = Annotated[
    list[str], BeforeValidator(_as_list, json_schema_input_type=str | float | list[str | float])
]
