"""Reads JSON of any size in little memory, by keeping only the start and the length of a long array."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TextIO

ITEMS_KEPT = 100
DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal)

_READ_CHARACTERS = 1 << 20
_LONGEST_TOKEN = 32
_ITEM_START = 6  # characters, such as {"id":
_SPACE = re.compile(r"[\s\ufeff]*")


class _LongArray(list[Any]):
    length = 0


def length(array: list[Any]) -> int:
    return array.length if isinstance(array, _LongArray) else len(array)


def outline(text: TextIO) -> Any:
    """Raises ValueError unless the text is one JSON value."""
    reader = _Reader(text)
    value = reader.value()
    if reader.peek():
        raise ValueError("more follows the value")
    return value


class _Reader:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._is_newly_read = False

    def value(self) -> Any:
        """Parsed in one call if it has been read to its end, and otherwise member by member."""
        first = self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if first == "[":
                    return self._array()
                if first == "{":
                    return {self._key(): self.value() for _ in self._members("}")}
                may_go_on = error.pos > len(self._text) - _LONGEST_TOKEN or self._text[error.pos] == '"'
                if not (may_go_on and self._read_more()):
                    raise
            else:
                if end < len(self._text) - _LONGEST_TOKEN or not self._read_more():  # a number may go on
                    self._at = end
                    return value

    def peek(self) -> str:
        while True:
            if (found := self._text[self._at : self._at + 1]) > " " and found != "\ufeff":
                return found
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _array(self) -> _LongArray:
        array = _LongArray()
        for _ in self._members("]"):
            if array.length >= ITEMS_KEPT and self._is_newly_read:
                array.length += self._skip_items()
            item = self.value()
            array.length += 1
            if array.length <= ITEMS_KEPT:
                array.append(item)
        return array

    def _skip_items(self) -> int:
        """Counts many items in one parse, up to the last that starts like this one. A wrong guess gives 0."""
        self.peek()
        self._is_newly_read = False
        like_this = self._text.rfind(self._text[self._at : self._at + _ITEM_START], self._at)
        comma = self._text.rfind(",", self._at, like_this)
        try:
            count = len(json.loads(f"[{self._text[self._at : comma]}]")) if comma > self._at else 0
        except ValueError:
            return 0
        self._at = comma + 1 if count else self._at
        return count

    def _key(self) -> str:
        key = str(self.value())
        self._take(":")
        return key

    def _members(self, closing: str) -> Iterator[None]:
        self._at += 1
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise ValueError(f"{character} is missing")
        self._at += 1

    def _read_more(self) -> bool:
        if chunk := self._file.read(max(_READ_CHARACTERS, len(self._text) - self._at)):
            self._text, self._at, self._is_newly_read = self._text[self._at :] + chunk, 0, True
        return bool(chunk)
