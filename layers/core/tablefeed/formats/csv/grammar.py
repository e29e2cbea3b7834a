"""Recognises regular rows: those that DuckDB's reader is sure to split exactly as the tokenizer does."""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import groupby

import duckdb

from tablefeed.duck import Engine
from tablefeed.formats.csv.dialect import Dialect
from tablefeed.formats.csv.tokenizer import escapes_unquoted

_WORTH_A_QUERY = 256 * 1024
_NOT_ASCII = bytes(range(128, 256))
_LINE_BREAKS = "\r\n"


class RowGrammar:
    """A regular row has the usual number of fields and the usual line end, and no padding inside its quotes."""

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

    def count_regular_lines(self, block: bytes, engine: Engine) -> int | None:
        """Counts the lines if all are regular rows in UTF-8. Much faster than `lines`, but cannot locate a bad one."""
        try:
            if b'"' not in block and 1 < len(self._used) == self._width:
                return self._count_unquoted(block)
            if len(block) < _WORTH_A_QUERY:
                return None
            with engine.connection.cursor() as cursor:
                pattern = f"(?:{self._row(banned=_LINE_BREAKS, possessive='')})*"
                is_regular = cursor.execute(
                    "select regexp_full_match(decode(?), ?)", [block, pattern]
                ).fetchall()[0][0]
        except (UnicodeDecodeError, duckdb.ConversionException):
            return None
        return block.count(self._line_end[-1].encode()) if is_regular else None

    def _count_unquoted(self, block: bytes) -> int | None:
        skeleton = block.translate(None, self._ascii_content)
        if not skeleton.isascii():
            skeleton.decode()  # a cheap UTF-8 check; DuckDB refuses any bad bytes that it misses
            skeleton = skeleton.translate(None, _NOT_ASCII)
        count = len(skeleton) // len(self._skeleton)
        ends_are_whole = self._line_end != "\r\n" or block.count(b"\r\n") == count
        return count if skeleton == self._skeleton * count and ends_are_whole else None

    @cached_property
    def lines(self) -> re.Pattern[bytes]:
        """Matches a run of regular rows that take one line each."""
        return re.compile(f"(?:{self._row(banned=_LINE_BREAKS, possessive='+')})*+".encode())

    @cached_property
    def long_row(self) -> re.Pattern[bytes]:
        """Matches one regular row, which may have line breaks inside quotes."""
        return re.compile(self._row(banned="", possessive="+").encode())

    def _row(self, banned: str, possessive: str) -> str:
        """`banned` may not occur inside quotes. `possessive` is "+" for Python, to save it from backtracking."""
        separator = f"\\x{ord(self._delimiter):02x}"
        padding = " \t".replace(self._delimiter, "")
        banned += r"\\" if self._escape == "backslash" else ""
        ends = rf"{separator}\r\n\x00{self._unquoted_escape * 2}"
        edge = rf'(?:[^" \t\x00{banned}]|"")'
        run = rf'(?:[^" \t\x00{banned}]+{possessive}|""|[ \t]+{possessive}{edge})*{possessive}'
        quoted = f'{" ?" if " " in padding else ""}"(?:{edge}{run})?"'
        unquoted = rf'[{padding}]*{possessive}(?:[^"{padding}{ends}][^{ends}]*{possessive})?{possessive}'
        if self._width == 1:  # DuckDB and the tokenizer differ on whether a blank line is a row
            unquoted = unquoted.removesuffix(f"?{possessive}")
        cell = f"(?:{unquoted})" if self._escape == "none" else f"(?:{quoted}|{unquoted})"
        # `(field){n}` compiles faster than n copies, so a wide row is written as runs of used and unused fields.
        row = cell if 0 in self._used else ""
        for is_used, positions in groupby(range(1, self._width), self._used.__contains__):
            for left in range(len(list(positions)), 0, -500):
                row += f"(?:{separator}{cell if is_used else ''}){{{min(left, 500)}}}"
        return row + self._line_end
