"""The settings that every kind of remote source shares. A ${...} reference stays as written until extract."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PlainValidator, TypeAdapter

from tablefeed.pipeline.settings import AS_SCALAR, AS_TEXT, Duration, JmesPath, Section

REFERENCE = re.compile(r"\$\{(env|secret|ssm|var|each):([^}]+)\}")

_BYTES = {"KB": 10**3, "MB": 10**6, "GB": 10**9}


def checked_references(text: str) -> str:
    if re.search(r"\$\{\w+:", REFERENCE.sub("", text)):
        raise ValueError("write a reference as ${env:NAME}, ${secret:NAME}, ${ssm:/PATH} or ${var:NAME}")
    return text


def _size(value: object) -> int:
    if match := re.fullmatch(r"([1-9][0-9]*) ?([KMG]B)", str(value).upper()):
        return int(match[1]) * _BYTES[match[2]]
    raise ValueError("give a size, such as 500 MB or 2 GB")


def _overlap(value: object) -> timedelta | Decimal:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(value)):
        return Decimal(str(value))
    try:
        return TypeAdapter(Duration).validate_python(value)
    except ValueError:
        raise ValueError("give a length of time, such as 1 hour, or a number for a numeric field") from None


def _positive(length: timedelta) -> timedelta:
    if not length:
        raise ValueError("give more than 0 seconds")
    return length


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, AfterValidator(checked_references), AS_SCALAR]
Values = Annotated[
    list[Text], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=Text | list[Text])
]
_PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
Where = Literal["query", "body"]
Cursor = dict[str, dict[str, Any]]  # such as {"files": {a file: its version}}


class Incremental(Section):
    field: JmesPath
    """The field of a record that grows: a number, a date or a timestamp."""
    param: str
    """The parameter that takes the greatest value so far."""
    in_: Where = Field("query", alias="in")
    """Where the parameter goes. In a JSON body, dots in its name reach into objects."""
    start: Text | None = None
    """The parameter's value on the first run. Without it, the first run leaves the parameter out."""
    overlap: Annotated[timedelta | Decimal, PlainValidator(_overlap), AS_SCALAR] | None = None
    """How far to reach back for late records: a length of time, or a number for a numeric field."""
    format: str | None = None
    """How the field is written, unless it is ISO 8601: such as %d/%m/%Y, unix seconds, or the word text."""


class Remote(Section):
    """Code outside a kind's own files knows it only by the traits that follow these keys."""

    timeout: _PositiveDuration = Field(default_factory=lambda: timedelta(seconds=60))
    """The longest silence from the server; 60 seconds by default."""
    retries: NonNegativeInt = 6
    """Further tries after a failure that may pass."""
    backoff: Duration = Field(default_factory=lambda: timedelta(seconds=0.25))
    """The wait before the first retry, 0.25 seconds by default. It doubles each time."""
    max_size: Annotated[int, PlainValidator(_size), AS_TEXT] = Field(default_factory=lambda: _size("5 GB"))
    """The largest reply or file; 5 GB by default."""

    always_answers: ClassVar[bool] = False  # if so, an answer does not show that the data is fresh

    @property
    def identity(self) -> list[object]:
        """The settings that decide which rows come. Their digest is stored, to recognise a renamed source."""
        return []

    @property
    def incremental_settings(self) -> Incremental | None:
        return None

    @property
    def keeps_cursor(self) -> bool:
        """Whether a run brings only what earlier runs have not."""
        return self.incremental_settings is not None

    @property
    def has_several_cursors(self) -> bool:
        return False

    @property
    def takes_new_files_of_a_pattern(self) -> bool:
        return False

    def started_afresh(self, before: Cursor, after: Cursor, parts: int) -> bool:
        """Whether a fetch began at the beginning, judged by its cursors and by how many parts it brought."""
        return not before
