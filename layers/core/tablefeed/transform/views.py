"""Runs a destination's SQL over views of the sources and outputs that it names."""

from collections.abc import Mapping

from arro3.core import Table

from tablefeed.errors import RunError
from tablefeed.read.cells import Cells
from tablefeed.read.engine import Engine, quoted
from tablefeed.read.native import native_cells
from tablefeed.read.typed import ROW, Typed
from tablefeed.read.values import text_chunk
from tablefeed.transform.sql import Query


def query_cells(
    query: Query, name: str, available: Mapping[str, Typed], variables: Mapping[str, object], engine: Engine
) -> Cells:
    inputs = {view.lower(): typed for view, typed in available.items() if view.lower() in query.tables}
    if not any(typed.rows for typed in inputs.values()) and not all(
        typed.columns for typed in inputs.values()
    ):
        return Cells(name, [], "(select 1 where false)", rows=0)  # no records, so no columns to query
    for variable, value in variables.items():
        if variable.lower() in map(str.lower, query.variables):
            engine.run(f"set variable {quoted(variable)} = ?", value)
    for view, typed in inputs.items():
        if not typed.columns:
            raise RunError(
                f"The sql of {name} reads {view}, which has no records this time. Declare its columns."
            )
        rows = _with_hidden_columns(typed, engine) if query.names_hidden_columns else typed.query
        engine.run(f"create or replace view {quoted(view)} as {rows}")
    text = query.hiding_columns_of(set(inputs)) if query.names_hidden_columns else query.text
    result = engine.new_name()
    engine.run(f"create view {result} as {text}\n")  # in a view, $name is the variable that was set
    return native_cells(name, f"from {result}", engine, reserved=())


def _with_hidden_columns(typed: Typed, engine: Engine) -> str:
    places, jumps = typed.places, engine.new_name()
    columns: dict[str, list[str | None]] = {
        "ordinal": list(map(str, places.ordinals)),
        "line": list(map(str, places.lines)),
        "file": [origin.name for origin in places.origins],
    }
    engine.connection.register(
        "_places", Table.from_pydict({name: text_chunk(cells)[0] for name, cells in columns.items()})
    )
    engine.run(
        f"create table {jumps} as select ordinal::bigint as ordinal, line::bigint as line, file from _places"
    )
    names = "".join(f"t.{quoted(column.name)}, " for column in typed.columns)
    return (
        f"select {names}p.file as _file, nullif(p.line, 0) + t.{ROW} - p.ordinal as _line "
        f"from {typed.relation} as t asof left join {jumps} as p on t.{ROW} >= p.ordinal order by t.{ROW}"
    )
