"""Hands sources to a Python function, and takes its outputs back as cells."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, getcontext, localcontext
from functools import partial
from itertools import chain, repeat
from typing import Any

import duckdb
from arro3.core import DataType, RecordBatchReader, Table

from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_duckdb import native_cells
from tablefeed.cells.model import Cells
from tablefeed.cells.table import RecordTable
from tablefeed.coerce.typed import Typed
from tablefeed.duck import Engine
from tablefeed.errors import RunError, UsageError
from tablefeed.pgtype import JSON_TYPES
from tablefeed.sql import quoted
from tablefeed.transform.function import Function
from tablefeed.transform.intervals import Interval, with_length
from tablefeed.transform.json_numbers import define_exact_extraction
from tablefeed.transform.sql import Query
from tablefeed.transform.views import View, run_exactly

_ROWS_AT_ONCE = 512
_SHORT_DIGITS = 20  # a hundred million such numbers add up within 28 digits


def as_python(typed: Typed) -> tuple[str, dict[str, Callable[[str], Any]]]:
    """A query for the rows, and readers for the columns that it gives as text.

    DuckDB's own decimals are slow to make, and become floats in a DataFrame.
    """
    by_type: dict[str, Callable[[str], Any]] = {
        "numeric": Decimal,
        "interval": Interval.read,
        **dict.fromkeys(JSON_TYPES, partial(json.loads, parse_float=Decimal)),
    }
    readers = {
        c.name: by_type[c.type.name] for c in typed.columns if c.type.name in by_type and not c.type.array
    }
    values = {c.name: quoted(c.name) + "::varchar" * (c.name in readers) for c in typed.columns}
    values |= {name: with_length(values[name]) for name, read in readers.items() if read == Interval.read}
    columns = (f"{value} as {quoted(name)}" for name, value in values.items())
    return f"select {', '.join(columns)} from {typed.relation}", readers


class Rows:
    """A source as dicts. It can be iterated more than once, and keeps few rows in memory at a time."""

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
    context: ReadContext,
) -> dict[str, Cells]:
    """Calls the function and collects the outputs named in `used`, or all of them if that is None."""
    engine = context.engine
    views: list[View] = []
    with function.reporting_errors(), localcontext(prec=_precision(sources.values(), engine)):
        arguments = {
            name: _argument(sources[name], function.annotation(name), views, engine)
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
            str(name): _cells(str(name), output, dates, views, context)
            for name, output in outputs.items()
            if used is None or str(name).lower() in used
        }


def _precision(sources: Iterable[Typed], engine: Engine) -> int:
    """The Decimal precision to use. Python's 28 digits are raised if long numbers would be rounded."""
    usual, longest = getcontext().prec, 0
    for typed in sources:
        numbers = [quoted(c.name) for c in typed.columns if c.type.name == "numeric" and not c.type.array]
        query = f"select {', '.join(numbers)} from {typed.relation}"
        for number, kind in zip(numbers, engine.connection.sql(query).types if numbers else [], strict=True):
            if kind.id != "decimal" or dict(kind.children)["precision"] > _SHORT_DIGITS:  # type: ignore[operator]
                digits = f"select max(length(trim({number}::varchar, '-0'))) from {typed.relation}"
                longest = max(longest, engine.value(digits) or 0)
    return usual if longest <= _SHORT_DIGITS else usual + 2 * longest


def _argument(typed: Typed, annotation: str, views: list[View], engine: Engine) -> object:
    if annotation.endswith("DataFrame"):
        from tablefeed.transform.frames import to_frame

        query, readers = as_python(typed)
        return to_frame(query if typed.columns else None, readers, engine)
    if annotation.endswith("Relation"):
        define_exact_extraction(engine)
        views.append(View(engine.new_name(), typed, engine))
        return engine.connection.sql(f"from {views[-1].name}")
    return Rows(typed, engine)


def _cells(name: str, output: Any, dates: set[str], views: list[View], context: ReadContext) -> Cells:
    engine = context.engine
    if isinstance(output, Rows) and output.was_read:
        raise RunError(
            f"The output {name} is a source that the function has looped over. Each loop gets new dicts, so any "
            "changes would be lost. Return the changed rows, or iter(SOURCE) for the rows as they were."
        )
    if type(output).__module__.startswith("pandas") and hasattr(output, "columns"):
        from tablefeed.transform.frames import from_frame

        cells = from_frame(name, output, dates, context)
    elif isinstance(output, duckdb.DuckDBPyRelation) and (query := _query_over(views, output, name, engine)):
        cells = run_exactly(query, name, views, engine)
        cells.relation, cells.rows = engine.store(f"from {cells.relation}")
    elif hasattr(output, "__arrow_c_stream__"):
        if not isinstance(output, duckdb.DuckDBPyRelation):
            output = _without_lost_nanoseconds(name, RecordBatchReader.from_arrow(output))
        try:
            engine.connection.register("_output", output)
        except duckdb.InvalidInputException:  # a relation of the user's own connection
            engine.connection.register("_output", RecordBatchReader.from_arrow(output))
        table, rows = engine.store("from _output")
        cells = replace(native_cells(name, f"from {table}", engine, reserved=()), rows=rows)
    elif isinstance(output, Iterable) and not isinstance(output, Mapping | str):
        records = RecordTable(name, context)
        records.extend(_copies(name, output))
        cells = records.cells(reserved=())
    else:
        raise RunError(
            f"The output {name} is a {type(output).__name__}. Return dicts, a DataFrame or a relation."
        )
    # A str from Python stays text, even if it looks like a date, unless its column declares a type.
    cells.fields = [replace(f, infers=(), json=None) if f.infers == ("moment",) else f for f in cells.fields]
    return cells


def _without_lost_nanoseconds(name: str, stream: RecordBatchReader) -> RecordBatchReader | Table:
    """Raises if a duration has nanoseconds, which DuckDB would silently cut to microseconds."""
    fine = [n for n, kind in enumerate(stream.schema.types) if kind == DataType.duration("ns")]
    if not fine:
        return stream
    table = stream.read_all()
    for number in fine:
        if any(ticks and ticks % 1000 for ticks in table[number].cast(DataType.int64()).to_pylist()):
            raise RunError(
                f"The output {name} has nanoseconds in {table.column_names[number]}, which an interval "
                "cannot hold. Round the column to microseconds, or return it as a number."
            )
    return table


def _query_over(
    views: list[View], relation: duckdb.DuckDBPyRelation, name: str, engine: Engine
) -> Query | None:
    """The relation as SQL, if it reads the function's arguments and nothing else."""
    with suppress(UsageError):
        query = Query(relation.sql_query(), name, engine)
        if query.inputs and query.inputs <= {view.name for view in views}:
            return query
    return None


def _copies(name: str, rows: Iterable[Any]) -> Iterator[dict[Any, Any]]:
    """Copies each row, since rows are written in chunks and a generator may change a dict that it yielded."""
    for row in rows:
        try:
            yield {**row}
        except TypeError:
            raise RunError(
                f"The output {name} holds a {type(row).__name__} where a dict is expected."
            ) from None
