"""Sends typed rows to Postgres: DuckDB → Arrow → binary COPY."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from pgpq import ArrowToPostgresBinaryEncoder

from tablefeed.coerce.numbers import FLOATS
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine, explained
from tablefeed.errors import RunError
from tablefeed.pgtype import INTEGERS, MOMENT_TYPES, TEXT_TYPES, PgType
from tablefeed.postgres.session import Session
from tablefeed.sql import quoted

_SAME_ON_THE_WIRE = (*TEXT_TYPES, *INTEGERS, *FLOATS, *MOMENT_TYPES, "boolean", "time", "bytea")

BATCH_CELLS = 160_000

Progress = Callable[[int, int | None], None]  # rows sent, and of how many


@dataclass(frozen=True)
class Wire:
    """How one column is sent in COPY."""

    name: str
    sql: str
    as_text: bool  # Postgres must cast it, so it cannot be copied straight into the table


def wires(rows: Typed, engine: Engine) -> list[Wire]:
    has_numeric = any(column.type.name == "numeric" for column in rows.columns)
    duck_types = (
        map(str, engine.connection.sql(rows.query).types) if has_numeric else [""] * len(rows.columns)
    )
    found = []
    for column, duck_type in zip(rows.columns, duck_types, strict=True):
        binary = _binary(quoted(column.name), column.type, duck_type)
        found.append(Wire(column.name, binary or f"{quoted(column.name)}::varchar", as_text=not binary))
    return found


def _binary(value: str, target: PgType, duck_type: str) -> str | None:
    if target.array:
        return None
    if target.labels is not None or target.name == "json":
        return f"{value}::varchar"
    if target.name == "jsonb":
        return f"chr(1) || {value}::varchar"  # its binary form is a version byte and the text
    if target.name == "uuid":
        return f"unhex(replace({value}::varchar, '-', ''))"
    return value if target.name in _SAME_ON_THE_WIRE or duck_type.startswith("DECIMAL") else None


class Copied(NamedTuple):
    sent: int
    kept: int  # fewer, if a trigger dropped some


class Copy:
    def __init__(self, rows: Typed, engine: Engine, progress: Progress | None) -> None:
        self.wires = wires(rows, engine)
        self.needs_casts = any(wire.as_text for wire in self.wires)
        self.rows, self.engine, self._progress = rows, engine, progress
        self._sent = 0
        self._failure: Exception | None = None

    def into(self, session: Session, table: str, shown_as: str, freeze: bool = False) -> Copied:
        """Fails unless every row that was read and not rejected reaches Postgres."""
        self._sent, self._failure = 0, None
        names = ", ".join(quoted(wire.name) for wire in self.wires)
        with ThreadPoolExecutor(1) as encoder:
            try:
                kept = session.count(
                    f"copy {table} ({names}) from stdin (format binary, freeze {freeze})",
                    self._ahead(encoder),
                )
            except BaseException:
                self.engine.connection.interrupt()
                raise
        if self._failure:
            raise RunError(f"{self.rows.name}: {explained(self._failure)}") from self._failure
        if self.rows.rows not in (None, self._sent):
            raise RunError(
                f"{self.rows.name} has {self.rows.rows:,} rows for {shown_as}, and {self._sent:,} reached it. "
                "This is a fault in tablefeed; please report it."
            )
        return Copied(self._sent, kept)

    def _ahead(self, encoder: ThreadPoolExecutor) -> Iterator[bytes]:
        """Encodes the next block while Postgres takes this one."""
        blocks = self._blocks()
        upcoming = encoder.submit(next, blocks, b"")
        while block := upcoming.result():
            upcoming = encoder.submit(next, blocks, b"")
            yield block
            if self._progress:
                self._progress(self._sent, self.rows.rows)

    def _blocks(self) -> Iterator[bytes]:
        columns = ", ".join(f"{wire.sql} as c{number}" for number, wire in enumerate(self.wires))
        header = b""
        try:
            rows_at_once = max(BATCH_CELLS // len(self.wires), 1)
            batches = self.engine.arrow(f"select {columns} from {self.rows.relation}", rows_at_once)
            encoder = ArrowToPostgresBinaryEncoder(batches.schema)
            yield (header := encoder.write_header())
            for batch in batches:
                self._sent += batch.num_rows
                if block := encoder.write_batch(batch) if batch.num_rows else b"":
                    yield block
            if block := encoder.finish():
                yield block
        except Exception as error:
            # An error raised into pg8000 would leave the server waiting in COPY, so the stream ends properly.
            self._failure = error
            yield b"" if header else b"PGCOPY\n\xff\r\n\0" + bytes(8)
