"""Runs a destination's SQL over views of the sources and outputs that it names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import duckdb
from arro3.core import Table

from tablefeed.cells.from_duckdb import native_cells
from tablefeed.cells.from_python import text_chunk
from tablefeed.cells.model import Cells
from tablefeed.coerce.numbers import WIDEST_DECIMAL
from tablefeed.coerce.others import json_cast
from tablefeed.coerce.typed import ROW, Typed
from tablefeed.duck import Engine, explained
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.pgtype import NUMERIC, TEXT, PgType
from tablefeed.sql import quoted
from tablefeed.transform.intervals import as_interval
from tablefeed.transform.json_numbers import define_exact_extraction, number_that_rounds
from tablefeed.transform.plan import TRACED, Plan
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
    views = [View(view, typed, engine, query.names_hidden_columns) for view, typed in inputs.items()]
    return run_exactly(query, name, views, engine)


class View:
    """A source as a query sees it. Values that travel as text get a type that compares as they do."""

    def __init__(self, name: str, typed: Typed, engine: Engine, with_hidden_columns: bool = False) -> None:
        self.name, self.typed, self._engine = name, typed, engine
        self.wide: list[str] = []  # numbers that no DuckDB type holds, which stay text
        rows = _with_hidden_columns(typed, engine) if with_hidden_columns else typed.query
        kinds = {column.name: column.type for column in typed.columns}
        given = engine.connection.sql(rows)
        as_text = {c for c, kind in zip(given.columns, given.types, strict=True) if str(kind) == "VARCHAR"}
        values = (
            f"{self._value(c, kinds.get(c, TEXT) if c in as_text else TEXT)} as {quoted(c)}"
            for c in given.columns
        )
        self._rows = f"select {', '.join(values)} from ({rows})"
        self._define(self._rows)

    def _value(self, name: str, kind: PgType) -> str:
        text = quoted(name)
        if kind.array:
            return text
        if kind.name == "interval":
            return as_interval(text)
        if kind.name == "timetz":
            return rf"regexp_replace({text}, '^(\d+:\d\d)([^:]|$)', '\1:00\2')::timetz"
        if kind.name != "numeric":
            return text + json_cast(kind)
        whole, fraction = (f"split_part({text}, '.', {part})" for part in (1, 2))
        digits, scale = self._engine.run(
            f"select coalesce(max(length(ltrim({whole}, '+-0'))), 0), coalesce(max(length({fraction})), 0) "
            f"from {self.staged().relation}"
        )[0]
        if digits + scale <= WIDEST_DECIMAL:
            return f"{text}::decimal({WIDEST_DECIMAL}, {scale})"
        self.wide.append(name)
        return text

    def staged(self) -> Typed:
        """For a look at every value before the query runs."""
        if not self.typed.is_numbered:
            raise RunError(f"The query needs all of {self.name} at once.")
        return self.typed

    @contextmanager
    def outlined(self) -> Iterator[None]:
        """Leaves only the columns, so that a plan holds the query's own steps alone."""
        rows = self._engine.connection.sql(self._rows)
        columns = (
            f"{quoted(name)} {TRACED if name in self.wide else kind}"
            for name, kind in zip(rows.columns, rows.types, strict=True)
        )
        table = self._engine.new_name()
        self._engine.run(f"create table {table} ({', '.join(columns)})")
        self._define(f"from {table}")
        yield
        self._define(self._rows)

    def _define(self, query: str) -> None:
        self._engine.run(f"create or replace view {quoted(self.name)} as {query}")


def run_exactly(query: Query, name: str, views: Sequence[View], engine: Engine) -> Cells:
    """Refuses a query that would compare numbers as text, or round those inside JSON."""
    has_json = any(json_cast(column.type) for view in views for column in view.typed.columns)
    if may_read_json := has_json or bool(re.search("json|->", query.text, re.IGNORECASE)):
        define_exact_extraction(engine)
    wide = ", ".join(column for view in views for column in view.wide)
    text = (
        query.hiding_columns_of({view.name for view in views}) if query.names_hidden_columns else query.text
    )
    result = engine.new_name()
    create = f"create view {result} as "
    try:
        engine.run(f"{create}{text}\n")  # in a view, $name is the variable that was set
    except duckdb.BinderException as error:
        if wide:
            raise RunError(f"{_too_wide(name, wide)} DuckDB says: {explained(error)}") from error
        raise
    if query.extracts_json:  # a column with no alias keeps the name of the expression as it was written
        names = ", ".join(map(quoted, engine.connection.sql(f"from {result}").columns))
        create, text = f"create or replace view {result} ({names}) as ", query.with_exact_extraction()
        engine.run(create + text)
    cells = native_cells(name, f"from {result}", engine, reserved=())
    if not (wide or may_read_json):
        return cells
    with ExitStack() as outlines:
        for view in views:
            outlines.enter_context(view.outlined())
        plan = Plan(result, engine)
        # The plan's places count from the start of the whole statement.
        if wide and plan.looks_at_traced(Query(" " * len(create.encode()) + text, name, engine).casts):
            raise RunError(_too_wide(name, wide))
        kinds = engine.connection.sql(f"from {result}").types
    cells.fields = [
        replace(field, own_type=NUMERIC, plain_numbers=True) if str(kind) == TRACED else field
        for field, kind in zip(cells.fields, kinds, strict=True)
    ]
    for view in views if (step := plan.rounding_json_step()) else ():
        if found := number_that_rounds(view.staged(), engine):
            raise RunError(
                f"The query for {name} reads JSON with {step}, which would round {shown(found[1])} in the "
                f"column {found[0]}. Take values out with ->> and then cast them, or use a Python transform."
            )
    return cells


def _too_wide(name: str, columns: str) -> str:
    return (
        f"The query for {name} can only pass on {columns}, whose numbers need more than {WIDEST_DECIMAL} digits. "
        "To compare or add them, use a Python transform that loops over the rows, or cast them to varchar or double."
    )


def _with_hidden_columns(typed: Typed, engine: Engine) -> str:
    places = typed.places
    columns: dict[str, list[str | None]] = {
        "ordinal": list(map(str, places.ordinals)),
        "line": list(map(str, places.lines)),
        "file": [origin.name for origin in places.origins],
    }
    engine.connection.register(
        "_places", Table.from_pydict({name: text_chunk(cells)[0] for name, cells in columns.items()})
    )
    jumps, _ = engine.store("select ordinal::bigint as ordinal, line::bigint as line, file from _places")
    names = "".join(f"t.{quoted(column.name)}, " for column in typed.columns)
    return (
        f"select {names}p.file as _file, nullif(p.line, 0) + t.{ROW} - p.ordinal as _line "
        f"from {typed.relation} as t asof left join {jumps} as p on t.{ROW} >= p.ordinal order by t.{ROW}"
    )
