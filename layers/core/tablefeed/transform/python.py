"""Hands sources to a Python function, and takes its outputs back as cells."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain, repeat
from typing import Any

import duckdb
from arro3.core import RecordBatchReader

from tablefeed.coerce.others import JSON_TYPES
from tablefeed.errors import RunError
from tablefeed.read.cell_table import RecordTable
from tablefeed.read.cells import Cells, Reader
from tablefeed.read.engine import Engine, quoted
from tablefeed.read.native import native_cells
from tablefeed.read.typed import Typed
from tablefeed.transform.function import Function

_ROWS_AT_ONCE = 512


def as_python(typed: Typed) -> tuple[str, dict[str, Callable[[str], Any]]]:
    """A query for the rows, and readers for the columns that it gives as text.

    DuckDB's own decimals are slow to make, and become floats in a DataFrame.
    """
    by_type: dict[str, Callable[[str], Any]] = {
        "numeric": Decimal,
        **dict.fromkeys(JSON_TYPES, partial(json.loads, parse_float=Decimal)),
    }
    readers = {
        c.name: by_type[c.type.name] for c in typed.columns if c.type.name in by_type and not c.type.array
    }
    columns = (
        f"{quoted(c.name)}{'::varchar' * (c.name in readers)} as {quoted(c.name)}" for c in typed.columns
    )
    return f"select {', '.join(columns)} from {typed.relation}", readers


class Rows:
    """A source as dicts. It can be gone through more than once, and holds few rows at a time."""

    def __init__(self, typed: Typed, engine: Engine) -> None:
        self._typed = typed
        self._engine = engine
        self.was_read = False

    def __len__(self) -> int:
        return self._typed.rows or 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.was_read = True
        return chain.from_iterable(self._chunks())

    def _chunks(self) -> Iterator[list[dict[str, Any]]]:
        names = [column.name for column in self._typed.columns]
        if not names:
            return
        query, readers = as_python(self._typed)
        with self._engine.cursor() as cursor:
            cursor.execute(query)
            while chunk := cursor.fetchmany(_ROWS_AT_ONCE):
                rows: list[dict[str, Any]] = list(map(dict, map(zip, repeat(names), chunk)))
                for name, read in readers.items():
                    for row in rows:
                        row[name] = row[name] and read(row[name])
                yield rows


def call(
    function: Function,
    sources: Mapping[str, Typed],
    variables: Mapping[str, object],
    used: Collection[str] | None,
    reader: Reader,
) -> dict[str, Cells]:
    """`used` names the outputs to collect; None is all of them."""
    engine = reader.engine
    with function.blamed():
        arguments = {
            name: _argument(sources[name], function.annotation(name), engine)
            if name in sources
            else variables[name]
            for name in function.arguments(list(sources), list(variables))
        }
        outputs = function.call(**arguments)
        if not isinstance(outputs, Mapping):
            raise RunError(
                f"{function.name} returned a {type(outputs).__name__}. "
                'It must return a dict of named outputs, such as {"customers": rows}.'
            )
        dates = {c.name for typed in sources.values() for c in typed.columns if c.type.name == "date"}
        return {
            str(name): _cells(str(name), output, dates, reader)
            for name, output in outputs.items()
            if used is None or str(name).lower() in used
        }


def _argument(typed: Typed, annotation: str, engine: Engine) -> object:
    if annotation.endswith("DataFrame"):
        from tablefeed.transform.frames import to_frame

        query, readers = as_python(typed)
        return to_frame(query if typed.columns else None, readers, engine)
    return engine.connection.sql(typed.query) if annotation.endswith("Relation") else Rows(typed, engine)


def _cells(name: str, output: Any, dates: set[str], reader: Reader) -> Cells:
    engine = reader.engine
    if isinstance(output, Rows) and output.was_read:
        raise RunError(
            f"The output {name} is a source that the function has looped over. Each loop gets new dicts, so any "
            "changes would be lost. Return the changed rows, or iter(SOURCE) for the rows as they were."
        )
    if type(output).__module__.startswith("pandas") and hasattr(output, "columns"):
        from tablefeed.transform.frames import from_frame

        cells = from_frame(name, output, dates, reader)
    elif hasattr(output, "__arrow_c_stream__"):
        table = engine.new_name()
        try:
            engine.connection.register("_output", output)
        except duckdb.InvalidInputException:  # a relation of the user's own connection
            engine.connection.register("_output", RecordBatchReader.from_arrow(output))
        rows = engine.value(f"create table {table} as from _output")
        cells = replace(native_cells(name, f"from {table}", engine, reserved=()), rows=rows)
    elif isinstance(output, Iterable) and not isinstance(output, Mapping | str):
        records = RecordTable(name, reader)
        records.extend(_copies(name, output))
        cells = records.cells(reserved=())
    else:
        raise RunError(
            f"The output {name} is a {type(output).__name__}. Return dicts, a DataFrame or a relation."
        )
    # Code says what it means: a str is text, unless its column is declared otherwise.
    cells.fields = [replace(f, infers=(), json=None) if f.infers == ("moment",) else f for f in cells.fields]
    return cells


def _copies(name: str, rows: Iterable[Any]) -> Iterator[dict[Any, Any]]:
    """Rows are written in chunks, and a generator may change a dict after yielding it."""
    for row in rows:
        try:
            yield {**row}
        except TypeError:
            raise RunError(
                f"The output {name} holds a {type(row).__name__} where a dict is expected."
            ) from None
