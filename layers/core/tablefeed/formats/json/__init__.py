"""JSON documents and JSON Lines. All of a source's files go into one table, since a paged API brings thousands."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from tablefeed.cells.model import Cells
from tablefeed.formats.base import Format
from tablefeed.formats.file import File

if TYPE_CHECKING:
    from tablefeed.formats.json.records import JsonRecords

_START = re.compile(rb'\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*:|\})|\[\s*(?:[{\[]|\]\s*$)')
_LINES_SUFFIXES = (".jsonl", ".ndjson")


class Json(Format):
    def sniff(self, head: bytes, name: str) -> int:
        return 2 if _START.match(head) or PurePosixPath(name).suffix in (".json", *_LINES_SUFFIXES) else 0

    def read(self, file: File) -> Iterator[Cells]:
        stated = self.context.settings.format
        if not (stated == "jsonl" if stated else _is_json_lines(file)):
            list(self._records.add_document(file, None))
            return
        from tablefeed.formats.json.flat_lines import read_flat_json_lines

        if len(self.file_names) == 1 and (cells := read_flat_json_lines(file, self.context)):
            yield cells
        else:
            self._records.add_lines(file)

    def select(self, file: File, expression: str) -> Iterator[str]:
        return self._records.add_document(file, expression)

    def finish(self, has_other_cells: bool) -> list[Cells]:
        """If no format found any cells, this gives the source its empty table."""
        has_rows = "_records" in vars(self) and self._records.has_rows  # without importing the reader
        return [self._records.cells()] if has_rows or not has_other_cells else []

    @cached_property
    def _records(self) -> "JsonRecords":
        from tablefeed.formats.json.records import JsonRecords

        name = self.file_names[0] if len(self.file_names) == 1 else self.context.source
        return JsonRecords(name, self.context)


def _is_json_lines(file: File) -> bool:
    first_line, _, rest = file.text_head().partition(b"\n")
    is_named = PurePosixPath(file.format_hint).suffix in _LINES_SUFFIXES
    if is_named and not first_line.startswith(b"[") and first_line.strip() != b"{":
        return True
    return first_line.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{")
