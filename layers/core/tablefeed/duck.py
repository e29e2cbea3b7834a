"""One run's DuckDB database and scratch folder."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb
from arro3.core import RecordBatchReader, Table

from tablefeed.errors import RunError
from tablefeed.sql import literal

CATALOG = "_run"
MEMORY_PER_THREAD_MB = 128
MAX_THREADS = 2  # more threads would only wait for the single COPY, and each one uses memory


def _memory_limit_mb() -> int:
    """DuckDB spills to disk past this. A function with more memory spills less."""
    granted = os.environ.get("TABLEFEED_MEMORY_MB") or os.environ.get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "0")
    return max(int(granted) // 2, MEMORY_PER_THREAD_MB * MAX_THREADS)


class Engine:
    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.connection = connection
        self.folder = folder
        self._serial = itertools.count()
        self.background = ThreadPoolExecutor(1)
        self._running: Future[None] | None = None

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        return self.run(sql, *parameters)[0][0]

    def store(self, query: str) -> tuple[str, int]:
        """Saves the query's rows in a new table, and returns its name and their count."""
        table = self.new_name()
        return table, self.value(f"create table {table} as {query}")

    def run_meanwhile(self, sql: str, rows: Table) -> None:
        """Runs SQL in the background, with `rows` as the table `_rows`. `wait` raises any error."""

        def run() -> None:
            with self.cursor() as cursor:
                cursor.register("_rows", rows).execute(sql)

        self.wait()
        self._running = self.background.submit(run)

    def wait(self) -> None:
        running, self._running = self._running, None
        if running:
            running.result()

    def arrow(self, query: str, rows_at_once: int) -> RecordBatchReader:
        """Uses a private API, as the public ones need pyarrow or give 131,072 rows at once, however wide."""
        relation: Any = self.connection.sql(query)
        capsule = relation._submit("stream", rows_at_once).arrow_capsule()
        return RecordBatchReader.from_arrow_pycapsule(capsule)

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """Another connection to this run's database, for a second open result or another thread."""
        return self.connection.cursor().execute(f"use {CATALOG}")

    def new_name(self) -> str:
        """A table name that no source can have."""
        return f"_t{next(self._serial)}"

    def new_path(self) -> Path:
        return self.folder / f"f{next(self._serial)}"

    def make_room(self, columns: int) -> None:
        """Raises the memory limit for a wide table, as DuckDB pins a block for each column that it writes."""
        if 2 * columns > _memory_limit_mb():
            self.run(f"set memory_limit = '{_memory_limit_mb() + 2 * columns}MB'")


# Starting DuckDB takes longer than a small load, so a warm function keeps an emptied one.
_idle: list[duckdb.DuckDBPyConnection] = []


@contextmanager
def open_engine() -> Iterator[Engine]:
    try:
        instance = _idle.pop()
    except IndexError:
        instance = _start_duckdb()
    with tempfile.TemporaryDirectory(prefix="tablefeed-") as folder, ExitStack() as closing:
        closing.callback(instance.close)
        spill = Path(folder, "spill")
        with instance.cursor() as connection:
            connection.execute(
                f"set temp_directory = {literal(str(spill))}; set memory_limit = '{_memory_limit_mb()}MB'; "
                f"attach ':memory:' as {CATALOG}; use {CATALOG}; set enable_progress_bar = false"
            )
            engine = Engine(connection, Path(folder))
            with engine.background:
                yield engine
        if not spill.exists():  # DuckDB cannot move a spill folder once used, so such an instance is closed
            instance.execute(f"detach {CATALOG}")
            closing.pop_all()
            _idle.append(instance)


def _start_duckdb() -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {
        "threads": MAX_THREADS,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_file_cache": False,  # each file is read once or twice, and then deleted
    }
    instance = duckdb.connect(config=settings)
    instance.execute("set global TimeZone = 'UTC'; set global Calendar = 'gregorian'")
    return instance


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Reports DuckDB's errors as failures of the file or SQL that caused them."""
    try:
        yield
    except duckdb.Error as error:
        raise RunError(f"{subject}: {explained(error)}") from error


def explained(error: Exception) -> str:
    message = str(error).split("\n\nLINE ")[0].strip()[:1000]
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"{message.splitlines()[0]} Give the function more memory, or set TABLEFEED_MEMORY_MB."
    return message
