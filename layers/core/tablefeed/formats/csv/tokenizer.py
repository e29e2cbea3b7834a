"""Splits delimited text into rows. This defines the format: DuckDB gets only rows that it splits the same way."""

import mmap
import re
from collections.abc import Iterator

from tablefeed import limits
from tablefeed.decode.text import wrong_encoding
from tablefeed.table_detection.row_shape import Row

Bytes = bytes | mmap.mmap

LINE = re.compile(rb"([^\r\n]*+)(\r\n|\n|\r|\Z)")

_ESCAPE = re.compile(r'\\(["\\\t\r\nntr])')
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}


def escapes_unquoted(delimiter: str, escape: str) -> bool:
    """Whether a backslash escapes outside quotes: so in MySQL's and Postgres's tab files, but not in Spark's CSV."""
    return delimiter == "\t" and escape == "backslash"


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


class Tokenizer:
    def __init__(self, delimiter: str, file: str, escape: str) -> None:
        self._escape = escape
        self._delimiter = delimiter
        self._file = file
        separator = re.escape(delimiter)
        padding = "[{}]*+".format(" \t".replace(delimiter, ""))
        inside = r'[^"\\]++|\\[\s\S]|""' if escape == "backslash" else '[^"]++|""'
        self._escapes_unquoted = escapes_unquoted(delimiter, escape)
        outside = rf"[^{separator}\r\n]*+"
        if self._escapes_unquoted:
            outside = rf"(?:[^{separator}\r\n\\]++|\\(?:\r\n|[\s\S]|\Z))*+"
        self._field = re.compile(
            rf'{padding}(?:"((?:{inside})*+)"{padding}|(?!")({outside}))({separator}|\r\n|\n|\r|\Z)'.encode()
        )
        self._blank_lines = re.compile(rf"[ \t\r\n{separator}]*(?:\n|\r(?!\n))".encode())

    def rows(self, data: Bytes, start: int, line: int) -> Iterator[Row]:
        while start < len(data):
            row = self.row_at(data, start, line)
            yield row
            start, line = row.end, line + row.lines

    def is_whole_row(self, text: str) -> bool:
        """Whether the line break that ends the text also ends a row."""
        row = self.row_at(f"{text}.".encode(), 0, 1)
        return not row.broken and (row.end <= len(text.encode()) or not text.endswith(("\n", "\r")))

    def row_at(self, data: Bytes, start: int, line: int) -> Row:
        stop = start + limits.MAX_ROW_BYTES
        first = LINE.match(data, start, stop)
        assert first
        try:
            has_quotes = b'"' in first[1] and self._escape != "none"
            has_escapes = self._escapes_unquoted and b"\\" in first[1]
            row = self._quoted_row(data, start, stop, line) if has_quotes or has_escapes else None
            if row is None:
                text = first[1].decode()
                cells = [cell.strip(" \t") for cell in text.split(self._delimiter, limits.MAX_COLUMNS * 20)]
                row = Row(line, cells, set(), text, start, first.end(), broken=has_quotes)
        except UnicodeDecodeError:
            raise wrong_encoding(f"{self._file}, line {line}") from None
        if row.end == stop:
            raise limits.row_too_long(self._file, line)
        if not row.filled and not row.quoted:
            self._take_blank_lines(data, row)
        return row

    def _take_blank_lines(self, data: Bytes, row: Row) -> None:
        """A run of blank lines is one row, since a small gzip can hold millions."""
        run = self._blank_lines.match(data, row.end, row.end + limits.MB)
        if run and data[run.end() - 1 : run.end() + 1] != b"\r\n":
            row.end, row.lines = run.end(), row.lines + count_lines(run[0])

    def _quoted_row(self, data: Bytes, start: int, stop: int, line: int) -> Row | None:
        row = Row(line, [], start=start, end=start)
        separator = self._delimiter.encode()
        while match := self._field.match(data, row.end, stop):
            inside, outside, ending = match.groups()
            if inside is None:
                cell = outside.decode()
                if self._escapes_unquoted and "\\" in cell:
                    row.quoted.add(len(row.cells))  # so that it is quoted when it is written again
                    row.cells.append(_ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), cell))
                else:
                    row.cells.append(cell.rstrip(" \t"))
            else:
                row.quoted.add(len(row.cells))
                row.cells.append(self._unescaped(inside.decode()))
            row.end = match.end()
            if ending != separator:
                text = data[start : match.start(3)]
                row.text, row.lines = text.decode(), count_lines(text) + 1
                return row
        return None

    def _unescaped(self, text: str) -> str:
        return (
            re.sub(r'\\(["\\\r\n])|"(")', r"\1\2", text)
            if self._escape == "backslash"
            else text.replace('""', '"')
        )
