"""Finds the durations in the Arrow schema that a Parquet file carries.

Parquet has no such type, so their unit is nowhere else. The schema is a FlatBuffer, laid out by Arrow's
Schema.fbs, and the library that reads those is too large for a function.
"""

import base64
import struct
from dataclasses import dataclass

_MESSAGE_HEADER, _SCHEMA_FIELDS = 2, 1
_FIELD_NAME, _FIELD_KIND, _FIELD_TYPE, _FIELD_CHILDREN = 0, 2, 3, 5
_DURATION, _DURATION_UNIT, _MILLISECONDS = 18, 0, 1


def duration_digits(encoded: bytes) -> dict[str, int]:
    """The columns that hold a duration at any depth, each with its unit in decimal places: 3 for milliseconds."""
    message = base64.b64decode(encoded).removeprefix(b"\xff" * 4)[4:]  # past the marker and the length
    try:
        fields = _Table(message, 0).follow(0).child(_MESSAGE_HEADER).children(_SCHEMA_FIELDS)
        found = {field.text(_FIELD_NAME): _digits(field, set()) for field in fields}
    except (struct.error, RecursionError) as error:
        raise ValueError("not an Arrow schema") from error
    return {name: digits for name, digits in found.items() if digits is not None}


@dataclass(frozen=True)
class _Table:
    buffer: bytes
    start: int

    def _read(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self.buffer, at)[0])

    def _place(self, slot: int) -> int:
        """0 for a slot that the writer left out."""
        index = self.start - self._read("<i", self.start)
        offset = self._read("<H", index + 4 + 2 * slot) if 4 + 2 * slot < self._read("<H", index) else 0
        return offset and self.start + offset

    def follow(self, at: int) -> "_Table":
        return _Table(self.buffer, at + self._read("<I", at))

    def small_number(self, slot: int, default: int = 0) -> int:
        return self._read("<B", at) if (at := self._place(slot)) else default

    def child(self, slot: int) -> "_Table":
        return self.follow(self._place(slot))

    def _items(self, slot: int, size: int) -> range:
        if not self._place(slot):
            return range(0)
        first = self.child(slot).start + 4
        return range(first, first + size * self._read("<I", first - 4), size)

    def children(self, slot: int) -> list["_Table"]:
        return [self.follow(at) for at in self._items(slot, 4)]

    def text(self, slot: int) -> str:
        items = self._items(slot, 1)
        return self.buffer[items.start : items.stop].decode()


def _digits(field: _Table, seen: set[int]) -> int | None:
    if field.small_number(_FIELD_KIND) == _DURATION:
        return 3 * field.child(_FIELD_TYPE).small_number(_DURATION_UNIT, _MILLISECONDS)
    seen.add(field.start)
    found = (_digits(child, seen) for child in field.children(_FIELD_CHILDREN) if child.start not in seen)
    return next((digits for digits in found if digits is not None), None)
