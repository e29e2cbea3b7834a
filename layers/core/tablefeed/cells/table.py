"""Gathers rows that Python has parsed in a DuckDB table, a chunk at a time."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from arro3.core import Table

from tablefeed import limits
from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_python import Chunk, ValueColumn
from tablefeed.cells.model import Cells, Field
from tablefeed.cells.places import Origin, Places
from tablefeed.duck import Engine
from tablefeed.names import HIDDEN_COLUMNS, column_names

CHUNK_CELLS = 20_000  # Python is fastest on what fits the processor's cache
INSERT_BYTES = 8 * limits.MB


class CellTable:
    """A table of text columns named c0, c1 and so on. Columns are added when a wider chunk arrives."""

    def __init__(self, engine: Engine) -> None:
        self.rows = 0
        self._engine, self._name = engine, engine.new_name()
        self._width = 0
        self._waiting: list[Table] = []
        self._waiting_bytes = 0
        self._values: list[str] = []

    def append(self, columns: Sequence[Chunk]) -> None:
        values = [sql.format(f"c{position}") for position, (_, sql) in enumerate(columns)]
        chunk = Table.from_pydict({f"c{position}": array for position, (array, _) in enumerate(columns)})
        if self._waiting and (values != self._values or chunk.schema != self._waiting[0].schema):
            self._insert()
        self._waiting.append(chunk)
        self._values, self.rows = values, self.rows + chunk.num_rows
        self._waiting_bytes += chunk.nbytes
        if self._waiting_bytes > INSERT_BYTES:
            self._insert()

    def finish(self) -> str:
        """Inserts the remaining rows, and returns the table's name."""
        self._insert()
        self._engine.wait()
        return self._name

    def _insert(self) -> None:
        engine, width = self._engine, max(len(self._values), 1)
        added = [f"c{position} varchar" for position in range(self._width, width)]
        statements = [f"alter table {self._name} add column {column}" for column in added]
        if not self._width:
            statements = [f"create table {self._name} ({', '.join(added)})"]
        if added:
            engine.wait()
            engine.make_room(width)
            engine.run(";".join(statements))
            self._width = width
        if self._waiting:
            batches = [batch for chunk in self._waiting for batch in chunk.to_batches()]
            insert = f"insert into {self._name} select {', '.join(self._values)} from _rows"
            engine.run_meanwhile(insert, Table.from_batches(batches))
        self._waiting, self._waiting_bytes = [], 0


class RecordTable:
    """Builds a table from dicts, with a column for each key."""

    def __init__(self, name: str, context: ReadContext) -> None:
        self.places = Places()
        self._name = name
        self._context = context
        self._table = CellTable(context.engine)
        self._columns: dict[Any, ValueColumn] = {}
        self._records_with: Counter[Any] = Counter()  # by key
        self._spellings: dict[str, list[Any]] = {}  # userId and user_id are one column
        self._kept_apart: set[str] = set()  # spellings that stay separate columns, since a record has both
        self._chunk: list[Mapping[Any, Any]] = []
        self._chunk_rows = 10  # until the rows' size is known

    def add(self, record: Mapping[Any, Any], origin: Origin, line: int) -> None:
        self.places.mark(self._table.rows + len(self._chunk), origin, line)
        self._chunk.append(record)
        if len(self._chunk) >= self._chunk_rows:
            self.flush()

    def extend(self, records: Iterable[Mapping[Any, Any]]) -> None:
        """Adds records that have no file or line, such as a transform's output."""
        records = iter(records)
        while chunk := list(islice(records, self._chunk_rows)):
            self._chunk = chunk
            self.flush()

    def add_keys(self, keys: Iterable[Any]) -> None:
        for key in keys:
            if key not in self._columns:
                self._columns[key] = ValueColumn(self._name)
                spelling = re.sub(r"(?<=.)[-_ ]", "", str(key).strip().lower())
                self._spellings.setdefault(spelling, []).append(key)
                limits.check_columns(len(self._columns), self._name)

    def flush(self) -> None:
        chunk, self._chunk = self._chunk, []
        if not chunk:
            return
        values = self._by_column(chunk)
        for spelling, keys in self._spellings.items():
            is_open = len(keys) > 1 and spelling not in self._kept_apart
            if is_open and any(sum(key in record for key in keys) > 1 for record in chunk):
                self._kept_apart.add(spelling)
        columns = [column.chunk(each) for column, each in zip(self._columns.values(), values, strict=True)]
        self._table.append(columns or [ValueColumn(self._name).chunk([None] * len(chunk))])
        row_bytes = sum(array.nbytes for array, _ in columns) // len(chunk) + 1
        by_cells = max(CHUNK_CELLS // (len(columns) or 1), 1000)  # each wide chunk is slow to insert
        self._chunk_rows = max(min(by_cells, INSERT_BYTES // row_bytes), 1)

    def _by_column(self, chunk: list[Mapping[Any, Any]]) -> Sequence[Sequence[Any]]:
        if len(self._columns) > 1 and set(map(len, chunk)) == {len(self._columns)}:
            with suppress(KeyError):  # fast path: usually every record has exactly the known keys
                columns = list(zip(*map(itemgetter(*self._columns), chunk), strict=True))
                self._records_with.update(dict.fromkeys(self._columns, len(chunk)))
                return columns
        self._records_with.update(chain.from_iterable(chunk))
        self.add_keys(self._records_with)
        return [[row.get(key) for row in chunk] for key in self._columns]

    def cells(self, reserved: Sequence[str] = HIDDEN_COLUMNS) -> Cells:
        self.flush()
        table = self._table.finish()
        positions = {key: position for position, key in enumerate(self._columns)}
        groups = [
            group
            for spelling, keys in self._spellings.items()
            for group in ([[key] for key in keys] if spelling in self._kept_apart else [keys])
        ]
        groups.sort(key=lambda keys: positions[keys[0]])
        names = column_names([str(keys[0]) for keys in groups], reserved)
        fields = [self._field(name, keys, positions) for name, keys in zip(names, groups, strict=True)]
        return Cells(self._name, fields, table, self._table.rows, places=self.places)

    def _field(self, name: str, keys: list[Any], positions: Mapping[Any, int]) -> Field:
        cells = [f"c{positions[key]}" for key in keys if self._records_with[key]] or ["null::varchar"]
        cell = cells[0] if len(cells) == 1 else f"coalesce({', '.join(cells)})"
        column = ValueColumn(self._name, {kind for key in keys for kind in self._columns[key].kinds})
        is_sparse = sum(self._records_with[key] for key in keys) < self._table.rows
        return replace(column.as_field(name, str(keys[0]), cell, self._context), is_sparse=is_sparse)
