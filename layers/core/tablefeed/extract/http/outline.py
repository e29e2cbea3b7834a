"""Reads JSON of any size in little memory, by keeping only the start and the length of a long array."""

import json
import re
from typing import Any, TextIO

from tablefeed.decode.json_text import DECODER, Scanner

ITEMS_KEPT = 100
_ITEM_START = 6  # characters, such as {"id":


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


class _Reader(Scanner):
    _space = re.compile(r"[\s\ufeff]*")
    _skipped_at = 0  # what `characters_read` was at the last try to skip items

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
                if not (self._may_be_cut_off(error) and self._read_more()):
                    raise
            else:
                if not (self._is_near_end(end) and self._read_more()):
                    self._at = end
                    return value

    def _array(self) -> _LongArray:
        array = _LongArray()
        for _ in self._members("]"):
            if array.length >= ITEMS_KEPT and self.characters_read > self._skipped_at:
                array.length += self._skip_items()
            item = self.value()
            array.length += 1
            if array.length <= ITEMS_KEPT:
                array.append(item)
        return array

    def _skip_items(self) -> int:
        """Counts many items in one parse, up to the last that starts like this one. A wrong guess gives 0."""
        self.peek()
        self._skipped_at = self.characters_read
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
        self._expect(":")
        return key
