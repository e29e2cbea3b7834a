"""Proves that bytes are rows which DuckDB's reader splits exactly as the tokenizer would."""

import re
from collections.abc import Collection
from functools import cached_property

import duckdb

from tablefeed.duck import Engine
from tablefeed.formats.csv.dialect import Dialect
from tablefeed.formats.csv.tokenizer import escapes_unquoted

_WORTH_A_QUERY = 256 * 1024
_NOT_ASCII = bytes(range(128, 256))
_LINE_BREAKS = "\r\n"


class RowGrammar:
    """A plain row has the usual number of fields and the usual line end, and no padding inside its quotes."""

    def __init__(self, dialect: Dialect, width: int, used: Collection[int]) -> None:
        delimiter, line_end = dialect.delimiter, dialect.line_end
        self._escape = dialect.escape
        self._delimiter = delimiter
        self._line_end = line_end
        self._width = width
        self._used = used
        self._skeleton = (delimiter * (width - 1) + line_end).encode()
        self._unquoted_escape = "\\" * escapes_unquoted(delimiter, dialect.escape)
        self._ascii_content = bytes(
            set(range(128)) - set(f'{delimiter}"\r\n\0{self._unquoted_escape}'.encode())
        )

    def count_plain_lines(self, block: bytes, engine: Engine) -> int | None:
        """The block's lines, if each is a plain row in UTF-8. Much faster than `lines`, but never says where."""
        try:
            if b'"' not in block and 1 < len(self._used) == self._width:
                return self._count_unquoted(block)
            if len(block) < _WORTH_A_QUERY:
                return None
            with engine.connection.cursor() as cursor:
                pattern = f"(?:{self._row(in_quotes=_LINE_BREAKS, greedy='')})*"
                is_plain = cursor.execute(
                    "select regexp_full_match(decode(?), ?)", [block, pattern]
                ).fetchall()[0][0]
        except (UnicodeDecodeError, duckdb.ConversionException):
            return None
        return block.count(self._line_end[-1].encode()) if is_plain else None

    def _count_unquoted(self, block: bytes) -> int | None:
        skeleton = block.translate(None, self._ascii_content)
        if not skeleton.isascii():
            skeleton.decode()  # far shorter than the block; DuckDB still refuses what passes here by chance
            skeleton = skeleton.translate(None, _NOT_ASCII)
        count = len(skeleton) // len(self._skeleton)
        ends_are_whole = self._line_end != "\r\n" or block.count(b"\r\n") == count
        return count if skeleton == self._skeleton * count and ends_are_whole else None

    @cached_property
    def lines(self) -> re.Pattern[bytes]:
        """As many plain rows of one line each as there are."""
        return re.compile(f"(?:{self._row(in_quotes=_LINE_BREAKS, greedy='+')})*+".encode())

    @cached_property
    def long_row(self) -> re.Pattern[bytes]:
        """One plain row, with line breaks in its quotes."""
        return re.compile(self._row(in_quotes="", greedy="+").encode())

    def _row(self, in_quotes: str, greedy: str) -> str:
        """`greedy` is "+" for Python, which would otherwise keep a way back for each field."""
        separator = f"\\x{ord(self._delimiter):02x}"
        padding = " \t".replace(self._delimiter, "")
        in_quotes += r"\\" if self._escape == "backslash" else ""
        ends = rf"{separator}\r\n\x00{self._unquoted_escape * 2}"
        edge = rf'(?:[^" \t\x00{in_quotes}]|"")'
        run = rf'(?:[^" \t\x00{in_quotes}]+{greedy}|""|[ \t]+{greedy}{edge})*{greedy}'
        quoted = f'{" ?" if " " in padding else ""}"(?:{edge}{run})?"'
        unquoted = rf'[{padding}]*{greedy}(?:[^"{padding}{ends}][^{ends}]*{greedy})?{greedy}'
        if self._width == 1:  # DuckDB and the tokenizer differ on whether a blank line is a row
            unquoted = unquoted.removesuffix(f"?{greedy}")
        cell = f"(?:{unquoted})" if self._escape == "none" else f"(?:{quoted}|{unquoted})"
        # Python compiles a repeat once, so a wide row is written as runs of used and unused fields.
        row, position = cell if 0 in self._used else "", 1
        while position < self._width:
            is_used, count = position in self._used, 1
            while (
                count < 500 and position + count < self._width and (position + count in self._used) == is_used
            ):
                count += 1
            row += f"(?:{separator}{cell if is_used else ''}){{{count}}}"
            position += count
        return row + self._line_end
