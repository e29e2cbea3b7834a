"""Postgres column types, as users and the catalog spell them."""

import difflib
import re
from dataclasses import dataclass, replace

_SPELLINGS = {
    "text": (),
    "varchar": ("character varying",),
    "char": ("character", "bpchar"),
    "smallint": ("int2",),
    "integer": ("int", "int4"),
    "bigint": ("int8",),
    "numeric": ("decimal",),
    "real": ("float4",),
    "double precision": ("float8", "float", "double"),
    "boolean": ("bool",),
    "date": (),
    "time": ("time without time zone",),
    "timetz": ("time with time zone",),
    "timestamp": ("timestamp without time zone",),
    "timestamptz": ("timestamp with time zone",),
    **dict.fromkeys(("interval", "uuid", "json", "jsonb", "bytea", "inet", "cidr", "macaddr", "xml"), ()),
}
_NAMES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
# Type names from other systems, and what to suggest for each.
_HINTS = {"datetime": "timestamp", "string": "text", "str": "text", "number": "numeric", "serial": "integer"}
_SIZES = {
    "varchar": range(1, 10_485_761),
    "char": range(1, 10_485_761),
    "numeric": range(1, 1001),
    **dict.fromkeys(("time", "timetz", "timestamp", "timestamptz", "interval"), range(7)),
}
_FORM = re.compile(
    r"([a-z][a-z0-9 ]*?) ?(?:\( ?(\d+) ?(?:, ?(-?\d+) ?)?\))?( with(?:out)? time zone)?(\[\])?"
)


@dataclass(frozen=True)
class PgType:
    name: str
    size: int | None = None  # length, precision, or digits of a second
    scale: int | None = None
    array: bool = False
    labels: tuple[str, ...] | None = None  # an enum's values

    @classmethod
    def parse(cls, text: object) -> "PgType":
        spelled = " ".join(str(text).lower().split())
        match = _FORM.fullmatch(spelled)
        name = _NAMES.get(match[1] + (match[4] or "")) if match else None
        if not match or not name:
            nearest = difflib.get_close_matches(_HINTS.get(spelled, spelled), _NAMES, 1)
            hint = f"did you mean {nearest[0]}?" if nearest else f"use one of {', '.join(_SPELLINGS)}"
            raise ValueError(f'"{text}" is not a Postgres type that tablefeed knows; {hint}')
        size, scale = (None if part is None else int(part) for part in (match[2], match[3]))
        if (size is not None and size not in _SIZES.get(name, ())) or (match[3] and name != "numeric"):
            raise ValueError(f'"{text}" has a size that {name} does not take')
        if name == "numeric" and size:
            scale = scale or 0
        if name == "char" and match[1] != "bpchar":
            size = size or 1
        return cls(name, size, scale, array=bool(match[5]))

    @property
    def element(self) -> "PgType":
        return replace(self, array=False)

    @property
    def is_known(self) -> bool:
        """Whether tablefeed checks its values itself. Those of any other type are left for Postgres to parse."""
        return self.name in _SPELLINGS or self.labels is not None

    def __str__(self) -> str:
        sizes = ",".join(str(part) for part in (self.size, self.scale) if part is not None)
        name = "bpchar" if self.name == "char" and not sizes else self.name
        return name + (f"({sizes})" if sizes else "") + ("[]" if self.array else "")


TEXT = PgType("text")
BIGINT = PgType("bigint")
NUMERIC = PgType("numeric")
JSONB = PgType("jsonb")

TEXT_TYPES = ("text", "varchar", "char")
JSON_TYPES = ("json", "jsonb")
INTEGERS = ("smallint", "integer", "bigint")
NUMBER_TYPES = (*INTEGERS, "real", "double precision", "numeric")
MOMENT_TYPES = ("date", "timestamp", "timestamptz")
