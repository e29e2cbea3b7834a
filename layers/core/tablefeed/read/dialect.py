"""Works out a delimited file's separator and line ends."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from tablefeed.read.cells import Reader
from tablefeed.read.layout import HEAD_ROWS, usual_width
from tablefeed.read.names import match_key
from tablefeed.read.tokens import LINE, Bytes, Row, Tokenizer

# Of two that fit equally the earlier wins, because commas are also found in numbers and names.
DELIMITERS = "\t;|,"
_HEAD_BYTES = 2**20
_ROWS_COMPARED = 100


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    line_end: str
    backslashes: bool  # escape quotes, as Spark and MySQL write them
    head: list[Row]  # the first rows, below any `sep=` line and the lines that `skip` names

    def tokenizer(self, file: str) -> Tokenizer:
        return Tokenizer(self.delimiter, file, self.backslashes)


def find_dialect(data: Bytes, reader: Reader, file: str) -> Dialect:
    start = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
    announced = re.compile(rb'"?sep=([^\w\r\n"\x80-\xff])"?[,;\t ]*[\r\n]', re.I).match(data, start)
    skip = max(reader.settings.skip or 0, bool(announced))
    for skipped in islice(LINE.finditer(data, start), skip):
        start = skipped.end()

    backslashes = reader.settings.escape == "backslash"

    def head(delimiter: str, count: int) -> list[Row]:
        rows: list[Row] = []
        for row in Tokenizer(delimiter, file, backslashes).rows(data, start, skip + 1):
            rows.append(row)
            count -= bool(row.filled) or len(rows) > 10 * HEAD_ROWS
            if count <= 0 or (row.end > start + _HEAD_BYTES and len(rows) > 10):
                break
        return rows

    delimiter = reader.settings.delimiter or (announced[1].decode() if announced else None)
    if delimiter is None:
        beginning = data[start : start + _HEAD_BYTES]
        present = [candidate for candidate in DELIMITERS if candidate.encode() in beginning] or [","]
        delimiter = present[0]
        if len(present) > 1 or reader.expected:
            fit = {d: _fit(head(d, _ROWS_COMPARED), reader.expected) for d in dict.fromkeys([*present, ","])}
            delimiter = max(fit, key=fit.__getitem__)
    rows = head(delimiter, HEAD_ROWS)
    filled = [row for row in rows if row.filled]
    is_guessed = not reader.settings.delimiter and not announced
    if is_guessed and delimiter != "," and filled and len(filled[0].cells) == 1 == usual_width(filled):
        delimiter = ","  # a stray semicolon in a one-column file is part of its value
        rows = head(delimiter, HEAD_ROWS)
    if not reader.settings.escape and any(row.broken and r"\"" in row.text for row in rows):
        backslashes = True
        escaped = head(delimiter, HEAD_ROWS)
        backslashes = sum(row.broken for row in escaped) < sum(row.broken for row in rows)
        rows = escaped if backslashes else rows
    ending = data[rows[len(rows) // 2].start : rows[len(rows) // 2].end][-2:] if rows else b""
    line_end = "\r\n" if ending == b"\r\n" else "\r" if ending.endswith(b"\r") else "\n"
    return Dialect(delimiter, line_end, backslashes, rows)


def _fit(rows: list[Row], expected: Sequence[str]) -> tuple[int, float, bool]:
    """Higher for a separator that finds the expected names, and cuts most rows alike."""
    rows = [row for row in rows if row.filled]
    if not rows:
        return 0, 0, False
    keys = set(map(match_key, expected))
    named = max(len(keys & set(map(match_key, row.cells[:20]))) for row in rows[:10]) if keys else 0
    width = usual_width(rows)
    # A header may lack the separator that ends each row, or have one that the rows lack.
    alike = [r for r in rows if not r.broken and len(r.cells) > 1 and _about(r, width, rows[0])]
    share = len(alike) / len(rows) if width > 1 else 0
    has_names = bool(alike) and not any(re.search(r"[\t;|,]", cell) for cell in alike[0].cells)
    return min(named, 2), round(share, 1), has_names and not any(c[:1].isdigit() for c in alike[0].cells)


def _about(row: Row, width: int, first: Row) -> bool:
    return len(row.cells) == width or (row is first and abs(len(row.cells) - width) == 1)
