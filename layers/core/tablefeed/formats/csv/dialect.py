"""Works out a delimited file's separator and line ends."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from tablefeed.cells.context import ReadContext
from tablefeed.errors import RunError
from tablefeed.formats.csv.tokenizer import LINE, Bytes, Tokenizer
from tablefeed.messages import shown
from tablefeed.names import match_key
from tablefeed.table_detection.layout import HEAD_ROWS
from tablefeed.table_detection.row_shape import Row, usual_width

DELIMITERS = "\t;|,"
_HEAD_BYTES = 2**20
_ROWS_COMPARED = 100
_SEP_LINE = re.compile(rb'"?sep=([^\w\r\n"\x80-\xff])"?[,;\t ]*[\r\n]', re.I)
_DECIMAL_COMMA = re.compile(r"-?[\d.]+(?:,\d+)?")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    line_end: str
    escape: str
    head: list[Row]  # the first rows, below any `sep=` line and the lines that `skip` names

    def tokenizer(self, file: str) -> Tokenizer:
        return Tokenizer(self.delimiter, file, self.escape)


def find_dialect(data: Bytes, context: ReadContext, file: str) -> Dialect:
    settings = context.settings
    start = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
    announced = _SEP_LINE.match(data, start)
    skip = max(settings.skip or 0, bool(announced))
    for skipped in islice(LINE.finditer(data, start), skip):
        start = skipped.end()

    def head(delimiter: str, count: int = HEAD_ROWS, escape: str = settings.escape or "double") -> list[Row]:
        rows: list[Row] = []
        for row in Tokenizer(delimiter, file, escape).rows(data, start, skip + 1):
            rows.append(row)
            count -= bool(row.filled) or len(rows) > 10 * HEAD_ROWS
            if count <= 0 or (row.end > start + _HEAD_BYTES and len(rows) > 10):
                break
        return rows

    delimiter = settings.delimiter or (announced[1].decode() if announced else None)
    if delimiter is None:
        beginning = data[start : start + _HEAD_BYTES]
        present = [d for d in DELIMITERS if d == "," or d.encode() in beginning]
        delimiter = _likeliest({d: head(d, _ROWS_COMPARED) for d in present}, context.expected)
        _refuse_long_separator(head(delimiter, _ROWS_COMPARED) if delimiter == "," else [], file)
    escape, rows = settings.escape or "double", head(delimiter)
    if not settings.escape and any(row.broken and r"\"" in row.text for row in rows):
        escaped = head(delimiter, escape="backslash")  # as Spark and MySQL write quotes
        if sum(row.broken for row in escaped) < sum(row.broken for row in rows):
            escape, rows = "backslash", escaped
    ending = data[rows[len(rows) // 2].start : rows[len(rows) // 2].end][-2:] if rows else b""
    line_end = "\r\n" if ending == b"\r\n" else "\r" if ending.endswith(b"\r") else "\n"
    return Dialect(delimiter, line_end, escape, rows)


def _refuse_long_separator(rows: list[Row], file: str) -> None:
    filled = [row for row in rows if row.filled]
    found = re.search(r"([:~^#@!$%&*])\1+", filled[0].text) if len(filled) > 1 else None
    if found and len(filled[0].cells) == 1 and len({row.text.count(found[0]) for row in filled}) == 1:
        raise RunError(
            f"{file}: the fields seem to be separated by {shown(found[0])}, and a separator must be one character. "
            f"If no value holds {shown(found[1])}, set read.delimiter to that. For one column, set it to a comma."
        )


def _likeliest(heads: dict[str, list[Row]], expected: Sequence[str]) -> str:
    heads = {delimiter: [row for row in rows if row.filled] for delimiter, rows in heads.items()}
    if not all(heads.values()):
        return next(delimiter for delimiter, rows in heads.items() if not rows)  # nothing but separators
    first, *others = heads[","]
    if len(first.cells) == 1 and others and all(_DECIMAL_COMMA.fullmatch(row.text) for row in others):
        return ";" if any(len(row.cells) > 1 for row in others) else ","  # one column of numbers
    scores = (
        {delimiter: _score(rows, expected) for delimiter, rows in heads.items()} if len(heads) > 1 else {}
    )
    best = [delimiter for delimiter in scores if scores[delimiter] == max(scores.values())] or [","]
    # Commas also occur in "1,5" and "Doe, Jo", so the comma wins a tie only if some comma looks like neither.
    if "," in best and any(re.search(r"\D,\S|,[^\d\s]", row.text) for row in heads[","]):
        return ","
    rows = heads[best[0]]
    # A stray semicolon in a one-column file is part of its value.
    return "," if len(rows[0].cells) == 1 == usual_width(rows) else best[0]


def _score(rows: list[Row], expected: Sequence[str]) -> tuple[int, float, bool]:
    """Scores a separator: higher if it finds the expected names, and splits most rows to the same width."""
    keys = set(map(match_key, expected))
    named = max(len(keys & set(map(match_key, row.cells[:20]))) for row in rows[:10]) if keys else 0
    width = usual_width(rows)
    regular = [r for r in rows if not r.broken and len(r.cells) > 1 and _has_width(r, width, rows[0])]
    share = len(regular) / len(rows) if width > 1 else 0
    has_names = bool(regular) and not any(re.search(r"[\t;|,]", cell) for cell in regular[0].cells)
    return min(named, 2), round(share, 1), has_names and not any(c[:1].isdigit() for c in regular[0].cells)


def _has_width(row: Row, width: int, first: Row) -> bool:
    """The header may be off by one, when only it or only the other rows end with a separator."""
    return len(row.cells) == width or (row is first and abs(len(row.cells) - width) == 1)
