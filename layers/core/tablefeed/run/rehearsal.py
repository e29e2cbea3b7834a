"""Takes a pipeline through a load's own code as far as the first write, with a sample or with no rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import duckdb

from tablefeed.batch import Batch, Part
from tablefeed.coerce.columns import MissingColumnError
from tablefeed.coerce.typed import Typed, stage
from tablefeed.duck import Engine, open_engine
from tablefeed.errors import RunError
from tablefeed.findings import Findings
from tablefeed.formats.source import SourceCells
from tablefeed.names import NameIndex
from tablefeed.pgtype import TEXT
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.postgres.catalog import Table, describe, may_read_log, refuse_one_table_twice
from tablefeed.postgres.copy import Copy
from tablefeed.postgres.session import Session
from tablefeed.postgres.tables import plan_write
from tablefeed.run.memory import recall
from tablefeed.run.partial import refuse_partial
from tablefeed.run.stand_in import stand_in
from tablefeed.sql import quoted
from tablefeed.transform.conform import find_columns
from tablefeed.transform.flow import Flow, Inputs, Transformed
from tablefeed.transform.recency import Recency
from tablefeed.transform.wiring import Wiring

Samples = Mapping[str, Sequence[Part]]  # by source
Status = Literal["ok", "skipped", "warning", "failed"]
_Verdict = tuple[Status, str]

# DuckDB has one class for a column that is missing and for one of the wrong type.
_NO_SUCH_COLUMN = re.compile(
    r'(?:Referenced column|does not have a column named|Binder Error: Column) "(.+?)"'
)


@dataclass(frozen=True)
class Step:
    subject: str
    status: Status
    detail: str


def rehearse(pipeline: Pipeline, samples: Samples, session: Session | None) -> list[Step]:
    """Only what a run would surely meet is a failure. With no session, the tables are unknown."""
    with open_engine() as engine:
        return list(_Rehearsal(pipeline, samples, session, engine).steps())


class _Rehearsal:
    def __init__(self, pipeline: Pipeline, samples: Samples, session: Session | None, engine: Engine) -> None:
        self._pipeline, self._samples, self._session, self._engine = pipeline, samples, session, engine
        self._wiring = Wiring(pipeline, engine)
        self._tables: dict[str, Table] = {}
        self._flow: Flow | None = None
        self._given: Transformed | None = None
        self._sources: dict[str, SourceCells] = {}
        self._typed: dict[str, Typed] = {}  # those of the sources that could be typed

    def steps(self) -> Iterator[Step]:
        refused = {d.name: verdict for d in self._pipeline.destinations if (verdict := self._describe(d))}
        yield Step(f"{self._pipeline.name}, columns", *self._read_sources())
        for d in self._pipeline.destinations:
            subject = f"{self._pipeline.name}, {'table' if d.table else 'file'} {d.name}"
            yield Step(subject, *(refused.get(d.name) or self._try(d)))

    def _describe(self, destination: Destination) -> _Verdict | None:
        try:
            if self._session and destination.table:
                self._tables[destination.name] = describe(self._session, destination.table, to_write=False)
                refuse_one_table_twice(self._tables)
            self._refuse_partial(destination, incremental=True)
        except RunError as error:
            return "failed", str(error)
        return None

    def _refuse_partial(self, destination: Destination, incremental: bool) -> None:
        """An incremental source is always partial. One with a pattern is, once the server keeps an old file."""
        partial = [
            name
            for name, source in self._pipeline.sources.items()
            if source.incremental or (not incremental and source.takes_new_files_of_a_pattern)
        ]
        refuse_partial(self._pipeline, self._wiring, destination, partial)

    def _read_sources(self) -> _Verdict:
        session = self._session
        shapes = {name: table.shape for name, table in self._tables.items()}
        parts = [part for parts in self._samples.values() for part in parts]
        batch, paths = Batch(self._pipeline.name, "check", None, parts), [Path(p.location) for p in parts]
        inputs = Inputs.of(self._pipeline, batch, paths, datetime.now(UTC))
        self._trial = trial = stand_in(self._pipeline, self._wiring, self._samples.keys(), shapes)
        remembers = session and may_read_log(session, "columns") and any(t.oid for t in self._tables.values())
        memory = recall(session, self._pipeline.name) if session and remembers else {}
        memory = {key: facts for key, facts in memory.items() if key[0] in self._samples}
        wiring = self._wiring if trial.transform else Wiring(trial, self._engine)
        flow = Flow(trial, inputs, shapes, self._engine, memory, wiring, Findings(self._engine.new_path))
        try:
            self._sources = flow.read()
            for name, source in self._sources.items():
                self._typed[name] = flow.type_source(source, stage)
            self._given = flow.call_function(self._sources, self._typed)
        except RunError as error:
            if len(self._typed) == len(trial.sources) and not flow.findings.excess_rejects:
                return "warning", f"{error}\nThe transform had only the first page, which may be why."
            untyped = [name for name in self._sources if name not in self._typed][:1]
            return self._judged(error, flow, untyped, untyped)
        self._flow = flow
        if not self._samples:
            return "ok", "what is declared fits together; there was no sample to read"
        rows = flow.findings.rows_read
        return "ok", f"read {rows:,} rows from the first page of {', '.join(self._samples)}"

    def _try(self, destination: Destination) -> _Verdict:
        flow = self._flow
        trial = self._trial.destinations[self._pipeline.destinations.index(destination)]
        sources = sorted(flow.wiring.sources_of(trial)) if flow else []
        direct = [name for name in sources if flow and flow.wiring.takes_source(trial, name)]
        is_whole = not set(direct) - self._samples.keys()
        try:
            rows = Typed(trial.name, [], "", 0)
            if flow and self._given:
                rows = flow.output(trial, self._given, stage)
            for setting in ("key", "scope", "newest"):
                find_columns(rows, destination, setting)
            if self._session and (table := self._tables.get(destination.name)):
                # Which columns a file will bring is unknown, so only what holds for any is verified.
                sent = rows if is_whole else replace(rows, columns=[])
                plan_write(self._session, destination, table, Copy(sent, self._engine, None), Recency())
        except RunError as error:
            return self._judged(error, flow, sources, direct)
        if flow and (excess := flow.findings.excess_rejects) and rows.rejected:
            # A join may find its partner on a later page.
            return "failed" if len(sources) == 1 and not self._trial.transform else "warning", excess
        if doubt := self._doubt(destination, [] if is_whole else direct):
            return "warning", doubt
        if destination.name not in self._tables:
            return "ok", "its settings fit the columns that are known"
        exists = self._tables[destination.name].oid
        return "ok", "exists, and this role may write it" if exists else "the first load will create it"

    def _doubt(self, destination: Destination, unseen: list[str]) -> str | None:
        try:
            self._refuse_partial(destination, incremental=False)
        except RunError as error:
            return f"Once the server keeps a file from an earlier run, the load will fail. {error}"
        table, source = self._tables.get(destination.name), self._pipeline.sources.get(next(iter(unseen), ""))
        declared = [*destination.columns, *(source.columns if source else ())]
        if not (table and unseen and declared):
            return None
        given = set(map(NameIndex(table.columns).find, declared))
        if needed := [name for name in table.needed_columns if name not in given]:
            return (
                f"{table.name} cannot do without {', '.join(needed)}, which the pipeline does not declare. "
                "A batch that lacks it will fail."
            )
        return None

    def _judged(self, error: RunError, flow: Flow | None, sources: list[str], direct: list[str]) -> _Verdict:
        """`direct` are those of the sources that may reach a table as they are."""
        is_unbound = isinstance(error.__cause__, duckdb.BinderException)
        named = _NO_SUCH_COLUMN.search(str(error)) if is_unbound else None
        missing = error.column if isinstance(error, MissingColumnError) else named and named[1]
        if flow and missing and any(self._table_may_add(flow, name, missing) for name in direct):
            return "warning", f"{error}\nThis works only if the table exists and has {missing}."
        if is_unbound and not missing and any(map(self._has_guessed_types, sources)):
            return "warning", f"{error}\nA column with no type and no values was taken as text."
        return "failed", str(error)

    def _table_may_add(self, flow: Flow, source: str, column: str) -> bool:
        """A column that is not declared is still read if the table has it."""
        tables = [d for d in self._trial.destinations if d.table and flow.wiring.takes_source(d, source)]
        cells = self._sources[source].cells
        may_come = not cells.rows or NameIndex(field.name for field in cells.fields).find(column)
        return bool(may_come) and any(destination.name not in self._tables for destination in tables)

    def _has_guessed_types(self, source: str) -> bool:
        if (typed := self._typed.get(source)) is None:
            declared = self._trial.sources[source].columns.values()
            return source not in self._samples and any(not (c.type or c.format) for c in declared)
        return any(
            not self._engine.value(f"select count({quoted(column.name)}) from {typed.relation}")
            for column in typed.columns
            if column.type == TEXT and not column.declared
        )
