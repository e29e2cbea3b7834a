"""The header of a table that is written as a JSON array of arrays."""

from collections import Counter
from typing import Any

from tablefeed import limits
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.names import column_names
from tablefeed.selection import to_json


class Header:
    def __init__(self, first_row: list[Any], has_header: bool | None, file: str) -> None:
        limits.check_columns(len(first_row), file)
        if has_header is None and set(map(type, first_row)) != {str}:
            raise RunError(
                f"{file} holds an array of arrays, and the first, {shown(to_json(first_row), 100)}, is not "
                "all strings. Set read.header to true if it names the columns, or to false if it is data."
            )
        self.row = None if has_header is False else first_row
        self.repeats: list[int] = []  # the lines that repeat the header
        texts = list(map(_text, self.row)) if self.row else [""] * len(first_row)
        uses = Counter(texts)
        self.keys = [
            text if text.strip() and uses[text] == 1 else name
            for text, name in zip(texts, column_names(texts), strict=True)
        ]

    def misfit(self, row: Any) -> str | None:
        """Why the row is a reject, if it is."""
        if not isinstance(row, list):
            return "not a JSON array"
        if len(row) != len(self.keys):
            return f"too {'many' if len(row) > len(self.keys) else 'few'} fields"
        return None


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else to_json(cell)
