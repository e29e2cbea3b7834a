"""Parses JSON exactly, and walks a large document one record at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, TextIO

from tablefeed import limits
from tablefeed.decode.text import wrong_encoding
from tablefeed.errors import RunError
from tablefeed.messages import shown

DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal)

_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_READ_CHARACTERS = 2**20
_LONGEST_TOKEN = 32


class Exact:
    """A decoder that keeps every digit, and notes a key that an object has twice with different values."""

    def __init__(self) -> None:
        self.repeated_key: str | None = None
        self.decoder = json.JSONDecoder(
            parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=self._object
        )

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            self.repeated_key = next((key for key, value in pairs if record[key] != value), self.repeated_key)
        return record


def check_record_size(text: str, file: str, line: int) -> None:
    """Refuses a record, or the start of one, with too many values. It counts them without parsing."""
    if len(text) > limits.MAX_RECORD_VALUES and not text.startswith('"'):
        bare = _STRING.sub("0", text)
        values = sum(map(bare.count, ",[{")) - bare.count("[]") - bare.count("{}")
        if values > limits.MAX_RECORD_VALUES:
            raise RunError(
                f"{file}, line {line}: one JSON record holds more than the limit of "
                f"{limits.MAX_RECORD_VALUES:,} values. If the records lie inside it, name their key with select."
            )


class Scanner:
    """Steps through JSON text that is read a piece at a time."""

    _space = re.compile(r"[ \t\r\n]*")

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self.characters_read = 0

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            if (found := self._text[self._at : self._at + 1]) > " " and found != "\ufeff":
                return found
            space = self._space.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _members(self, closing: str) -> Iterator[None]:
        self._at += 1
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._expect(closing)

    def _expect(self, character: str) -> str:
        if self.peek() != character:
            raise self._invalid(f"expecting {character}")
        self._at += 1
        return character

    def _is_near_end(self, position: int) -> bool:
        """A number that ends there may go on in the text that has not been read."""
        return position >= len(self._text) - _LONGEST_TOKEN

    def _may_be_cut_off(self, error: json.JSONDecodeError) -> bool:
        """Whether the error may only mean that the rest of a token or a string has not been read."""
        return self._is_near_end(error.pos) or self._text[error.pos] == '"'

    def _read_more(self) -> bool:
        if chunk := self._file.read(max(_READ_CHARACTERS, len(self._text) - self._at)):
            self.characters_read += len(chunk)
            self._text, self._at = self._text[self._at :] + chunk, 0
        return bool(chunk)

    def _invalid(self, problem: str) -> Exception:
        return ValueError(problem)


class Document(Scanner):
    def __init__(self, file: TextIO, name: str, exact: Exact) -> None:
        super().__init__(file)
        self._name, self._decoder = name, exact.decoder
        self._line, self._counted = 1, 0

    def items(self, path: Sequence[str]) -> Iterator[tuple[int, Any, bool]]:
        """Each item under `path` with its line, and whether it is an element of an array."""
        while self.peek():
            yield from self._items_under(path, ".".join(path))

    def values(self) -> Iterator[Any]:
        while self.peek():
            yield self._value()

    def _items_under(self, path: Sequence[str], select: str) -> Iterator[tuple[int, Any, bool]]:
        if path and self.peek() == "{":
            others = {}
            found = False
            for _ in self._members("}"):
                key = self._value() if self.peek() == '"' else self._expect('"')
                self._expect(":")
                if key == path[0] and not found:
                    found = True
                    yield from self._items_under(path[1:], select)
                elif key == path[0]:
                    line = self._line_now()
                    raise RunError(f"{self._name}, line {line}: the key {shown(key)} is there twice.")
                else:
                    others[key] = self._value()
            if not found:
                raise nothing_selected(self._name, select, others)
        elif path:
            if (value := self._value()) not in (None, []):
                raise nothing_selected(self._name, select, value)
        elif self.peek() == "[":
            for _ in self._members("]"):
                yield from self._whole_items()
                self.peek()
                yield self._line_now(), self._value(is_record=True), True
        else:
            yield self._line_now(), self._value(is_record=True), False

    def _whole_items(self) -> Iterator[tuple[int, Any, bool]]:
        """A fast path for array items that a comma follows. It stops at anything else, which `_value` handles."""
        self.peek()
        text, decode = self._text, self._decoder.raw_decode
        while len(text) - self._at <= limits.MAX_RECORD_VALUES:  # so no item here can be over that limit
            try:
                value, end = decode(text, self._at)
            except (ValueError, ArithmeticError, RecursionError):
                return
            if not (comma := _COMMA.match(text, end)):
                return
            yield self._line_now(), value, True
            self._at = comma.end()

    def _value(self, is_record: bool = False) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = self._may_be_cut_off(error)
                offset = error.pos - self._at
                if is_record:
                    check_record_size(self._text[self._at : error.pos], self._name, self._line_now())
                if not (may_go_on and self._read_more()):
                    self._at += offset
                    raise self._invalid(error.msg.lower().removesuffix(" at")) from None
            except RecursionError:
                raise limits.too_deep(self._name) from None
            except (ValueError, ArithmeticError):
                raise self._invalid("a number is too large") from None
            else:
                if not (self._is_near_end(end) and self._read_more()):
                    if is_record:
                        check_record_size(self._text[self._at : end], self._name, self._line_now())
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        line = self._line_now()
        if len(self._text) - self._at > limits.MAX_JSON_VALUE_BYTES:
            size = limits.MAX_JSON_VALUE_BYTES // limits.MB
            raise RunError(f"{self._name}, line {line}: one JSON value is over the limit of {size} MB.")
        try:
            has_more = super()._read_more()
        except UnicodeDecodeError:
            raise wrong_encoding(self._name) from None
        self._counted = self._at
        return has_more

    def _line_now(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _invalid(self, problem: str) -> RunError:
        rest = self._text[self._at : self._at + 200]
        found = f"at {shown(rest, 80)}" if rest else "at the end of the file, which may be cut short"
        return RunError(f"{self._name}, line {self._line_now()}: this is not valid JSON ({problem}) {found}.")


def nothing_selected(file: str, select: str, content: Any) -> RunError:
    preview = shown(json.dumps(content, default=str, ensure_ascii=False).replace('"', "'"), 200)
    return RunError(f"{file} has nothing under  select: {select}. It holds {preview}.")
