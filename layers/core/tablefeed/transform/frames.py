"""Moves rows to and from pandas without letting a value pass through a float."""

from collections.abc import Callable, Mapping
from typing import Any

from arro3.core import DataType

from tablefeed.cells.context import ReadContext
from tablefeed.cells.from_duckdb import native_field
from tablefeed.cells.from_python import ValueColumn
from tablefeed.cells.model import Cells
from tablefeed.duck import Engine
from tablefeed.names import column_names


def to_frame(query: str | None, readers: Mapping[str, Callable[[str], Any]], engine: Engine) -> Any:
    import pandas

    frame = engine.connection.sql(query).df() if query else pandas.DataFrame()
    for name, read in readers.items():
        values = [read(text) if isinstance(text, str) else None for text in frame[name].tolist()]
        frame[name] = pandas.Series(values, dtype=object)
    # With numpy's integers, a gap left by a join would turn the whole column into floats.
    return frame.astype({name: "Int64" for name, dtype in frame.dtypes.items() if dtype.kind == "i"})


def from_frame(name: str, frame: Any, dates: set[str], context: ReadContext) -> Cells:
    """Converts columns of Python objects itself: DuckDB would type them from a sample, and round the rest."""
    import pandas

    engine = context.engine
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    headers = [" ".join(map(str, h)) if isinstance(h, tuple) else str(h) for h in frame.columns]
    columns, objects, cells = {}, {}, {}
    for position in range(len(headers)):
        cell, series = f"c{position}", frame.iloc[:, position]
        cells[cell] = cell
        is_objects = series.dtype.kind == "O" and not isinstance(series.dtype, pandas.StringDtype)
        if is_objects or _has_nanoseconds(series):
            objects[cell] = ValueColumn(name)
            array, sql = objects[cell].chunk(series.astype(object).where(series.notna(), None).tolist())
            series = pandas.Series(array.cast(DataType.string()).to_pylist(), dtype="string")
            cells[cell] = sql.format(cell)
        columns[cell] = series
    engine.connection.register("_output", pandas.DataFrame(columns or {"c0": []}))
    selected = ", ".join(f"{sql} as {cell}" for cell, sql in cells.items()) or "*"
    table, rows = engine.store(f"select {selected} from _output")
    engine.connection.unregister("_output")
    types = map(str, engine.connection.table(table).types)
    names, fields = column_names(headers, ()), []
    for column, header, cell, duck_type in zip(names, headers, columns, types, strict=False):
        if cell in objects:
            fields.append(objects[cell].as_field(column, header, cell, context))
        elif header in dates and _holds_dates(columns[cell]):
            fields.append(native_field(column, header, f"{cell}::date", "DATE"))
        else:
            fields.append(native_field(column, header, cell, duck_type))
    return Cells(name, fields, table, rows)


def _has_nanoseconds(series: Any) -> bool:
    """Whether a duration or timestamp has nanoseconds. DuckDB cuts them from durations and zoned times."""
    if series.dtype.kind not in "mM":
        return False
    return bool((series.dt.nanoseconds if series.dtype.kind == "m" else series.dt.nanosecond).any())


def _holds_dates(series: Any) -> bool:
    """Whether every value is a midnight with no zone, which is how pandas returns a date column."""
    return series.dtype.kind == "M" and series.dt.tz is None and series.equals(series.dt.normalize())
