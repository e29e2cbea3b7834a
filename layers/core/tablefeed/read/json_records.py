"""Reads JSON and JSON Lines files into cells, one record a row."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from tablefeed.errors import RunError
from tablefeed.read import limits
from tablefeed.read.cell_table import RecordTable
from tablefeed.read.cells import Cells, Origin, Reader
from tablefeed.read.delimited import texts_at
from tablefeed.read.json_text import Document, Exact, nothing_selected
from tablefeed.read.names import match_key
from tablefeed.read.rejects import shown
from tablefeed.read.unwrap import File, wrong_encoding


def lines_origin(file: File) -> Origin:
    return Origin(file.name, partial(texts_at, file.path, bool))


class JsonRecords:
    """All of a source's JSON files go into one table, since a paged API brings thousands."""

    def __init__(self, name: str, reader: Reader) -> None:
        self._reader = reader
        self._table = RecordTable(name, reader)
        self._exact = Exact()
        self._faulty_rows = 0
        self._outcomes: set[tuple[str, str]] = set()
        self._paths = {path: steps for path in reader.paths if (steps := _steps(path))}

    def add_lines(self, file: File) -> None:
        origin = lines_origin(file)
        with file.path.open(encoding="utf-8-sig") as text:
            try:
                for line, record in enumerate(iter(partial(text.readline, limits.MAX_ROW_BYTES), ""), 1):
                    if len(record) == limits.MAX_ROW_BYTES:
                        raise limits.row_too_long(file.name, line)
                    if not record.isspace() or record.strip(" \t\n"):
                        self._add_line(record, origin, line)
            except UnicodeDecodeError:
                raise wrong_encoding(file.name) from None

    def _add_line(self, text: str, origin: Origin, line: int) -> None:
        try:
            record = self._exact.decoder.decode(text)
        except (ValueError, ArithmeticError):
            self._exact.repeated_key = None
            self._reject(origin, line, "not valid JSON", text.rstrip("\n"))
        except RecursionError:
            raise limits.too_deep(f"{origin.name}, line {line}") from None
        else:
            self._add(record, origin, line)

    def add_document(self, file: File, select: str | None) -> Iterator[str]:
        """Adds the records, and yields any text that `select` finds in their place."""
        origin = Origin(file.name)
        with file.path.open(encoding="utf-8-sig") as text:
            for line, item, in_array in _selected(Document(text, file.name, self._exact), select, file.name):
                if in_array or isinstance(item, dict):
                    self._add(item, origin, line)
                    if not in_array and not select:
                        self._suggest_select(item, file.name)
                elif select and isinstance(item, str):
                    yield item
                elif item is not None:
                    raise RunError(f"{file.name} holds {shown(str(item), 200)}, and no records.")

    @property
    def has_rows(self) -> bool:
        return bool(self._faulty_rows or self._table.places.origins)

    def cells(self) -> Cells:
        cells = self._table.cells()
        cells.faulty_rows, cells.has_optional_keys = self._faulty_rows, True
        mistaken = {
            p for p in self._paths if (p, "absent") in self._outcomes and (p, "found") not in self._outcomes
        }
        cells.fields = [field for field in cells.fields if field.header not in mistaken]
        return cells

    def _add(self, record: Any, origin: Origin, line: int) -> None:
        repeated, self._exact.repeated_key = self._exact.repeated_key, None
        if repeated is not None or not isinstance(record, dict):
            reason = "not a JSON object" if repeated is None else f"the key {shown(repeated)} has two values"
            self._reject(origin, line, reason, json.dumps(record, default=str, ensure_ascii=False))
            return
        for path, steps in self._paths.items():
            if path not in record:
                value, outcome = _reach(record, steps)
                if outcome != "absent":
                    record[path] = value
                self._outcomes.add((path, outcome))
        self._table.add(record, origin, line)

    def _reject(self, origin: Origin, line: int, reason: str, text: str) -> None:
        self._reader.reject_row(origin.name or "", line or None, reason, text)
        self._faulty_rows += 1

    def _suggest_select(self, record: dict[str, Any], file: str) -> None:
        lists = [key for key, value in record.items() if value and isinstance(value, list)]
        if (key := next((key for key in lists if isinstance(record[key][0], dict)), None)) is not None:
            note = f"{file} is read as one row. For a row from each item of {shown(key)}, set select to that key."
            if note not in self._reader.notes:
                self._reader.notes.append(note)


def _selected(document: Document, select: str | None, file: str) -> Iterator[tuple[int, Any, bool]]:
    if select is None or re.fullmatch(r"\w+(\.\w+)*", select):
        yield from document.items(select.split(".") if select else [])
        return
    import jmespath

    for value in (value for value in document.values() if value not in (None, [])):
        try:
            found = jmespath.search(select, value)
        except jmespath.exceptions.JMESPathError as error:
            raise RunError(f"{file}: select failed: {shown(str(error), 200)}.") from None
        if found is None:
            raise nothing_selected(file, select, value)
        # An expression builds new values, so their lines are unknown.
        yield from ((0, item, True) for item in found) if isinstance(found, list) else [(0, found, False)]


def _steps(path: str) -> list[str | int]:
    """The keys and indexes of `address.lines[0]`; none for a plain key."""
    steps = [int(index) if index else key for index, key in re.findall(r"\[([0-9]+)\]|([^.\[\]]+)", path)]
    return steps if len(steps) > 1 else []


def _reach(value: Any, steps: list[str | int]) -> tuple[Any, str]:
    """The value at the path, and whether it was found, lay under something empty, or is absent."""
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
