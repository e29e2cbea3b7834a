"""Gathers rows that Python has parsed in a DuckDB table, a chunk at a time."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from arro3.core import Array, DataType, Table

from tablefeed.read import limits
from tablefeed.read.cells import Cells, Origin, Places, Reader
from tablefeed.read.engine import Engine
from tablefeed.read.names import HIDDEN_COLUMNS, column_names
from tablefeed.read.values import ValueColumn

CHUNK_CELLS = 200_000
CHUNK_ROWS = 20_000


def text_columns(columns: Mapping[str, Sequence[str | None]]) -> Table:
    return Table.from_pydict({name: Array(cells, DataType.large_string()) for name, cells in columns.items()})


class CellTable:
    """Text columns named c0, c1 and so on, which grow in number as the chunks do."""

    def __init__(self, engine: Engine) -> None:
        self.name = engine.new_name()
        self.rows = 0
        self._engine = engine
        self._width = 0

    def widen(self, width: int) -> None:
        if width > self._width:
            self._engine.make_room(width)
            added = [f"c{position} varchar" for position in range(self._width, width)]
            statements = [f"alter table {self.name} add column {column}" for column in added]
            self._engine.run(
                ";".join(statements) if self._width else f"create table {self.name} ({', '.join(added)})"
            )
            self._width = width

    def append(self, columns: Sequence[Sequence[str | None]]) -> None:
        self.widen(len(columns))
        self._engine.connection.register("_chunk", text_columns({f"c{i}": c for i, c in enumerate(columns)}))
        self._engine.run(f"insert into {self.name} by name from _chunk")
        self._engine.connection.unregister("_chunk")
        self.rows += len(columns[0])


class RecordTable:
    """Takes dicts, whose keys become columns."""

    def __init__(self, name: str, reader: Reader) -> None:
        self.places = Places()
        self._name = name
        self._reader = reader
        self._table = CellTable(reader.engine)
        self._columns: dict[Any, ValueColumn] = {}
        self._chunk: list[Mapping[Any, Any]] = []
        self._chunk_rows = 100  # until the rows' size is known

    def add(self, record: Mapping[Any, Any], origin: Origin, line: int) -> None:
        self.places.mark(self._table.rows + len(self._chunk), origin, line)
        self.extend((record,))

    def extend(self, records: Iterable[Mapping[Any, Any]]) -> None:
        for record in records:
            self._chunk.append(record)
            if len(self._chunk) >= self._chunk_rows:
                self._flush()

    def _flush(self) -> None:
        chunk, self._chunk = self._chunk, []
        for key in dict.fromkeys(chain.from_iterable(chunk)):
            self._columns.setdefault(key, ValueColumn(self._name))
        limits.check_columns(len(self._columns), self._name)
        columns = [column.cells([row.get(key) for row in chunk]) for key, column in self._columns.items()]
        self._table.append(columns or [[None] * len(chunk)])
        row_bytes = sum(len(cell) + 50 for cells in columns for cell in cells[:50] if cell) // 50
        self._chunk_rows = min(
            CHUNK_ROWS, CHUNK_CELLS // (len(columns) or 1), 16 * limits.MB // (row_bytes or 1) + 1
        )

    def cells(self, reserved: Sequence[str] = HIDDEN_COLUMNS) -> Cells:
        if self._chunk:
            self._flush()
        self._table.widen(1)
        headers = list(map(str, self._columns))
        names = column_names(headers, reserved)
        fields = [
            column.as_field(names[position], headers[position], f"c{position}", self._reader)
            for position, column in enumerate(self._columns.values())
        ]
        return Cells(self._name, fields, self._table.name, self._table.rows, places=self.places)
