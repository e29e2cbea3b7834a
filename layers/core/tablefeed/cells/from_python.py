"""Writes Python values, from JSON or from a transform, as cells that lose nothing."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from json.encoder import encode_basestring
from operator import attrgetter
from typing import Any
from uuid import UUID

from arro3.core import Array, DataType
from pydantic_core import to_jsonable_python

from tablefeed.cells.context import ReadContext
from tablefeed.cells.model import Family, Field, markless
from tablefeed.limits import MAX_JSON_DEPTH, MAX_ROW_BYTES, MB, too_deep
from tablefeed.messages import storable
from tablefeed.pgtype import JSONB, NUMERIC, PgType
from tablefeed.selection import to_json
from tablefeed.sql import literal

# A cell's first character says what it is. Anything else is JSON text: a number, true, false, [ or {.
STRING = '"'
FLAW = "!"  # followed by the reason, a line break and the value

# Some of a column's values, and SQL that makes cells of them, with {} for the value.
Chunk = tuple[Array, str]

NUL_REASON = "text with a NUL character or half a surrogate pair, which Postgres cannot store"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_OWN_TYPES = {
    "float": PgType("double precision"),
    "decimal": NUMERIC,
    "boolean": PgType("boolean"),
    **{
        name: PgType(name)
        for name in ("date", "time", "timestamp", "timestamptz", "interval", "uuid", "bytea")
    },
}


def _json_string(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise ValueError(NUL_REASON)
    return encode_basestring(text)


def _decimal(number: Decimal) -> str:
    text = str(number)
    return f"{number:f}" if "E-" in text and number.adjusted() > -100 else text


def _interval(span: timedelta) -> str:
    nanoseconds = getattr(span, "nanoseconds", 0)  # pandas has them
    rest = f"{nanoseconds:03}" if nanoseconds else ""
    return f"{STRING}{span.days} days {span.seconds}.{span.microseconds:06}{rest} seconds"


_WRITERS: dict[type, tuple[str, Callable[[Any], str]]] = {
    bool: ("boolean", lambda value: "true" if value else "false"),
    int: ("integer", int.__repr__),
    float: ("float", float.__repr__),
    Decimal: ("decimal", _decimal),
    str: ("string", STRING.__add__),
    datetime: ("timestamp", lambda value: STRING + value.isoformat()),
    date: ("date", lambda value: STRING + value.isoformat()),
    time: ("time", lambda value: STRING + value.isoformat()),
    timedelta: ("interval", _interval),
    UUID: ("uuid", lambda value: f"{STRING}{value}"),
    bytes: ("bytea", lambda value: rf"{STRING}\x{value.hex()}"),
}


@dataclass
class ValueColumn:
    """Turns one column's values into cells, and remembers their kinds."""

    file: str
    kinds: set[str] = field(default_factory=set)
    _last: tuple[DataType, str] | None = None

    def chunk(self, values: Sequence[Any]) -> Chunk:
        """If all the values have the same common type, DuckDB makes the cells, at a tenth of Python's cost."""
        types = set(map(type, values)) - {type(None)}
        if not types and self._last:  # the same form as before, so that chunks can be inserted together
            return Array(values, self._last[0]), self._last[1]
        with suppress(OverflowError, UnicodeError, ValueError, TypeError):
            if chunk := _uniform_chunk(values, types):
                self.kinds |= {_WRITERS[kind][0] for kind in types}
                self._last = chunk[0].type, chunk[1]
                return chunk
        return text_chunk([None if value is None else self._cell(value) for value in values])

    def _cell(self, value: Any) -> str | None:
        if type(value) not in (*_WRITERS, dict, list) and (value := _unwrapped(value)) is None:
            return None
        kind, write = _WRITERS.get(type(value)) or next(
            (entry for base, entry in _WRITERS.items() if isinstance(value, base)), ("", str)
        )
        try:
            if isinstance(value, Mapping | list | tuple):
                kind, cell = "nested", self._json(value, MAX_JSON_DEPTH)
            elif kind:
                has_zone = kind == "timestamp" and value.tzinfo is not None
                kind, cell = "timestamptz" if has_zone else kind, write(value)
            else:
                raise ValueError(f"a Python {type(value).__name__}, which has no Postgres type")
            if len(cell) > MAX_ROW_BYTES:
                raise ValueError(f"longer than the limit of {MAX_ROW_BYTES // MB} MB for a field")
            if _UNSTORABLE.search(cell):
                raise ValueError(NUL_REASON)
        except ValueError as error:
            kind, cell = "flaw", f"{FLAW}{error}\n{storable(str(value)[:10_000])}"
        self.kinds.add(kind)
        return cell

    def _json(self, value: Any, levels: float) -> str:
        try:
            return to_json(value, _json_string, self._other_json, levels)
        except RecursionError:
            raise too_deep(self.file) from None

    def _other_json(self, value: Any, levels: float) -> str:
        """Inside JSON, a date, a float or the like is written as it would be in a cell of its own."""
        if isinstance(value := _unwrapped(value), list | tuple):
            return self._json(value, levels)
        if isinstance(value, float | Decimal) and not (Decimal(value).is_finite() or math.isfinite(value)):
            raise ValueError("JSON with NaN or Infinity in it, which Postgres cannot store")
        cell = ValueColumn(self.file)._cell(value) or "null"
        if cell.startswith(FLAW):
            raise ValueError(cell[1:].partition("\n")[0])
        return encode_basestring(cell[1:]) if cell.startswith(STRING) else cell

    def as_field(self, name: str, header: str, cell: str, context: ReadContext) -> Field:
        kinds = self.kinds - {"flaw"}
        is_flawed = f"prefix({cell}, '{FLAW}')"
        reason = f"case when {is_flawed} then split_part({cell}[2:], chr(10), 1) end"
        unflawed = f"case when not {is_flawed} then {cell} end" if "flaw" in self.kinds else cell
        is_string, string = f"prefix({cell}, '{STRING}')", f"substr({cell}, 2)"
        numbers = kinds & {"integer", "float", "decimal"}
        is_mixed = bool(numbers) and "string" in kinds
        text = context.without_nulls(f"case when {is_string} then {string} else {unflawed} end")
        bare = None if "string" in kinds else text
        json = f"case when {is_string} then to_json({string})::varchar else {unflawed} end"
        if context.settings.nulls:
            json = f"case when {text} is not null then {json} end"
        # Having DuckDB check JSON that was written here would take many times its size in memory.
        is_valid_json = "nested" in kinds and not self.kinds & {"flaw", "float", "decimal"}
        if is_mixed:
            bare = f"case when {is_string} then nullif(trim({text}), '') else {markless(text)} end"
        return Field(
            name,
            header,
            text,
            bare,
            untrimmed=None if is_mixed else text,
            json=json,
            native=json if is_valid_json else None,
            checked=is_valid_json,
            flaw=reason if "flaw" in self.kinds else None,
            shown=f"case when {is_flawed} then substr({cell}, instr({cell}, {literal(chr(10))}) + 1) end",
            own_type=own_type(kinds),
            infers=families(kinds),
            plain_numbers=bool(numbers) and not is_mixed,
            mixed_numbers=is_mixed,
        )


def families(kinds: set[str]) -> tuple[Family, ...]:
    """What a column with no type of its own may be inferred as."""
    return ("number",) if kinds == {"integer"} else ("moment",) if kinds <= {"string"} else ()


def own_type(kinds: set[str]) -> PgType | None:
    if "nested" in kinds:
        return JSONB
    if kinds != {"integer"}:
        kinds = kinds - {"integer"} if kinds <= {"integer", "float", "decimal"} else kinds
    if kinds == {"float", "decimal"}:
        return NUMERIC
    if kinds == {"date", "timestamp"}:
        return _OWN_TYPES["timestamp"]
    return _OWN_TYPES.get(next(iter(kinds))) if len(kinds) == 1 else None


def text_chunk(cells: Sequence[str | None], sql: str = "{}") -> Chunk:
    return Array(cells, DataType.large_string()), sql


def _uniform_chunk(values: Sequence[Any], types: set[type]) -> Chunk | None:
    only = next(iter(types)) if len(types) == 1 else None
    as_string = f"'{STRING}' || {{}}"
    if only in (int, bool):
        return Array(values, DataType.int64() if only is int else DataType.bool()), "{}::varchar"
    if only is str:
        joined = "".join(filter(None, values))
        is_storable = "\0" not in joined and (
            len(joined) <= MAX_ROW_BYTES or max(map(len, filter(None, values))) <= MAX_ROW_BYTES
        )
        # Half a surrogate pair needs no check, as Arrow refuses it.
        return text_chunk(values, as_string) if is_storable else None
    if only is date or (only is datetime and not any(map(attrgetter("tzinfo"), filter(None, values)))):
        return text_chunk(to_jsonable_python(values), as_string)
    if types <= {int, Decimal, float}:
        texts = list(map(str, values))
        return None if "E-" in "".join(texts) else text_chunk(texts, "nullif({}, 'None')")
    return None


def _unwrapped(value: Any) -> Any:
    """Unwraps enums, and the scalars and arrays of numpy and pandas, without importing those."""
    if isinstance(value, Enum):
        return value.value
    library = type(value).__module__.partition(".")[0]
    if library == "pandas" and type(value).__name__ in ("NAType", "NaTType"):
        return None
    if library == "numpy" and value.dtype.kind in "mM":
        if value.ndim:
            return list(value)
        moment = value.astype(f"{value.dtype.kind}8[us]")
        # A value finer than Postgres's microseconds is given as text, so that no digit is lost.
        return moment.tolist() if moment == value or moment.tolist() is None else str(value)
    if library == "numpy":
        return value.tolist()
    return value
