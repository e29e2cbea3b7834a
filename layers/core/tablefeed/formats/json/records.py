"""Reads JSON and JSON Lines files into cells, one record a row."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from tablefeed import limits
from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_python import ValueColumn
from tablefeed.cells.model import Cells
from tablefeed.cells.places import Origin, texts_at
from tablefeed.cells.table import RecordTable
from tablefeed.decode.json_text import Document, Exact, check_record_size, nothing_selected
from tablefeed.decode.text import wrong_encoding
from tablefeed.errors import RunError
from tablefeed.formats.file import File
from tablefeed.formats.json.arrays import Header
from tablefeed.messages import shown
from tablefeed.names import NameIndex, column_names, match_key
from tablefeed.selection import search, to_json

_HELD_CHARACTERS = 4 * limits.MB  # as Python's objects, records take up to thirty times their text


def lines_origin(file: File) -> Origin:
    return Origin(file.name, partial(texts_at, file.path, bool))


class JsonRecords:
    """Gathers the records of any number of files in one table."""

    def __init__(self, name: str, context: ReadContext) -> None:
        self._context = context
        self._table = RecordTable(name, context)
        self._exact = Exact()
        self._faulty_rows = 0
        self._has_objects = False
        self._headers: list[Header] = []
        self._outcomes: set[tuple[str, str]] = set()
        self._paths = {path: steps for path in context.paths if (steps := _steps(path))}

    def add_lines(self, file: File) -> None:
        origin, held, self._has_objects = lines_origin(file), 0, True
        with file.path.open(encoding="utf-8-sig") as text:
            try:
                for line, record in enumerate(iter(partial(text.readline, limits.MAX_ROW_BYTES), ""), 1):
                    if len(record) == limits.MAX_ROW_BYTES:
                        raise limits.row_too_long(file.name, line)
                    if not record.isspace() or record.strip(" \t\n"):
                        self._add_line(record, origin, line)
                    if (held := held + len(record)) > _HELD_CHARACTERS:
                        self._table.flush()
                        held = 0
            except UnicodeDecodeError:
                raise wrong_encoding(file.name) from None

    def _add_line(self, text: str, origin: Origin, line: int) -> None:
        check_record_size(text, origin.name or "", line)
        try:
            record = self._exact.decoder.decode(text)
        except (ValueError, ArithmeticError):
            self._reject(origin, line, "not valid JSON", text.rstrip("\n"))
        except RecursionError:
            raise limits.too_deep(f"{origin.name}, line {line}") from None
        else:
            self._add(record, origin, line)

    def add_document(self, file: File, select: str | None) -> Iterator[str]:
        """Adds the records. Where `select` finds a string instead, such as CSV text, it yields that."""
        origin, header, is_first = Origin(file.name), None, True
        with file.path.open(encoding="utf-8-sig") as text:
            document, flushed_at = Document(text, file.name, self._exact), 0
            for line, item, in_array in _selected(document, select, file.name):
                if in_array and is_first and isinstance(item, list):
                    header = Header(item, self._context.settings.header, file.name)
                    self._headers.append(header)
                    self._table.add_keys(header.keys)
                if header and in_array:
                    self._add_array(item, header, is_first, origin, line)
                elif in_array or isinstance(item, dict):
                    self._has_objects = True
                    self._add(item, origin, line)
                    if not in_array and not select:
                        self._suggest_select(item, file.name)
                elif select and isinstance(item, str):
                    yield item
                elif item is not None:
                    raise RunError(f"{file.name} holds {shown(str(item), 200)}, and no records.")
                is_first = False
                if document.characters_read - flushed_at > _HELD_CHARACTERS:
                    self._table.flush()
                    flushed_at = document.characters_read
        if header:
            self._context.note_skipped(file.name, "repeated headers", header.repeats)

    def _add_array(self, row: Any, header: Header, is_first: bool, origin: Origin, line: int) -> None:
        if row == header.row:
            header.repeats += [] if is_first else [line]
        elif problem := header.misfit(row):
            self._reject(origin, line, problem, to_json(row))
        else:
            self._add(dict(zip(header.keys, row, strict=True)), origin, line)

    @property
    def has_rows(self) -> bool:
        return bool(self._faulty_rows or self._table.places.origins)

    def cells(self) -> Cells:
        cells = self._table.cells()
        cells.faulty_rows = self._faulty_rows
        cells.has_optional_keys = self._has_objects or not self._headers
        cells.positional = any(header.row is None for header in self._headers)
        for path in self._paths:
            if (path, "absent") in self._outcomes and (path, "found") not in self._outcomes:
                self._add_null_column(path, cells)
        return cells

    def _add_null_column(self, path: str, cells: Cells) -> None:
        """Adds a NULL column for a path that no record has, since JSON writers often omit keys with no value."""
        cells.fields = [field for field in cells.fields if field.header != path]
        if not NameIndex(f.name for f in cells.fields).find(path):  # a top-level key may have this name
            name = column_names([*(field.name for field in cells.fields), path])[-1]
            empty = ValueColumn(cells.name).as_field(name, path, "null::varchar", self._context)
            cells.fields.append(replace(empty, is_sparse=True))
            self._context.notes.append(
                f"{cells.name}: no record has {path}, so it is read as NULL. If some should, check its spelling."
            )

    def _add(self, record: Any, origin: Origin, line: int) -> None:
        repeated = self._exact.repeated_key
        if repeated is not None or not isinstance(record, dict):
            reason = "not a JSON object" if repeated is None else f"the key {shown(repeated)} has two values"
            self._reject(origin, line, reason, json.dumps(record, default=str, ensure_ascii=False))
            return
        for path, steps in self._paths.items():
            outcome = "found"
            if path not in record:
                value, outcome = _follow_path(record, steps)
                if outcome != "absent":
                    record[path] = value
            self._outcomes.add((path, outcome))
        self._table.add(record, origin, line)

    def _reject(self, origin: Origin, line: int, reason: str, text: str) -> None:
        self._context.reject_row(origin.name or "", line or None, reason, text)
        self._faulty_rows += 1
        self._exact.repeated_key = None  # it was about this record

    def _suggest_select(self, record: dict[str, Any], file: str) -> None:
        lists = [key for key, value in record.items() if value and isinstance(value, list)]
        if (key := next((key for key in lists if isinstance(record[key][0], dict)), None)) is not None:
            note = f"{file} is read as one row. For a row from each item of {shown(key)}, set select to that key."
            if note not in self._context.notes:
                self._context.notes.append(note)


def _selected(document: Document, select: str | None, file: str) -> Iterator[tuple[int, Any, bool]]:
    if select is None or re.fullmatch(r"\w+(\.\w+)*", select):
        yield from document.items(select.split(".") if select else [])
        return
    for value in (value for value in document.values() if value not in (None, [])):
        try:
            found = search(select, value)
        except RunError as error:
            raise RunError(f"{file}: select failed: {error}") from None
        if found is None:
            raise nothing_selected(file, select, value)
        # An expression builds new values, so their lines are unknown.
        yield from ((0, item, True) for item in found) if isinstance(found, list) else [(0, found, False)]


def _steps(path: str) -> list[str | int]:
    """The keys and indexes of `address.lines[0]`; none for a top-level key."""
    steps = [int(index) if index else key for index, key in re.findall(r"\[([0-9]+)\]|([^.\[\]]+)", path)]
    return steps if len(steps) > 1 else []


def _follow_path(value: Any, steps: list[str | int]) -> tuple[Any, str]:
    """The value at the path, and "found", "empty" (a null or a short array is on the way) or "absent"."""
    for step in steps:
        if value is None or (isinstance(value, list) and isinstance(step, int) and step >= len(value)):
            return None, "empty"
        if isinstance(value, dict) and isinstance(step, str):
            key = step if step in value else next((k for k in value if match_key(k) == match_key(step)), None)
            if key is None:
                return None, "absent"
            value = value[key]
        elif isinstance(value, list) and isinstance(step, int):
            value = value[step]
        else:
            return None, "absent"
    return value, "found"
