"""Applies one batch's rows to its destinations, inside the load's transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.coerce.typed import Typed
from tablefeed.errors import PassingError, RunError
from tablefeed.formats.file import adopt
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.postgres.catalog import Table, describe_all
from tablefeed.postgres.column_types import TypeKept, glance_at_empty_columns
from tablefeed.postgres.copy import Copy, Progress
from tablefeed.postgres.tables import RowUnknownError, Written, plan_write, write_tables
from tablefeed.postgres.write import Write
from tablefeed.report import Counts
from tablefeed.run.coordinator import Transaction
from tablefeed.run.feeds import Feed
from tablefeed.run.files import file_name, write_file
from tablefeed.run.log import LoggedBatch
from tablefeed.run.memory import forget, recall, remember
from tablefeed.run.ordering import is_covered
from tablefeed.run.partial import refuse_partial, refuse_uneven_join
from tablefeed.run.storage import Storage
from tablefeed.transform.flow import Flow, Inputs, Transformed
from tablefeed.transform.recency import recency_of
from tablefeed.transform.strategy import choose_strategy, follow_strategy
from tablefeed.transform.wiring import Wiring


@dataclass(frozen=True)
class Applied:
    destinations: Sequence[Destination] = ()  # those that were written
    superseded: Sequence[Destination] = ()
    tables: Sequence[Written] = ()
    files: Mapping[str, Path] = field(default_factory=dict)  # by the name to publish them under
    counts: Sequence[Counts] = ()
    notes: Sequence[str] = ()
    had_rows: bool = True


@dataclass(frozen=True)
class Application:
    pipeline: Pipeline
    batch: Batch
    destinations: Sequence[Destination]  # those to write; a late batch leaves some alone
    transaction: Transaction
    storage: Storage
    progress: Progress | None = None
    later: Sequence[LoggedBatch] = ()  # the batches that have overtaken this one
    is_replay: bool = False  # it has loaded before, and passed the guards that depend on what the table held

    def run(self) -> Applied:
        session, pipeline = self.transaction.session, self.pipeline
        inputs, tables = self._inputs(), describe_all(session, pipeline)
        for table in tables.values():
            glance_at_empty_columns(session, table)
        if tables and not any(table.oid for table in tables.values()):
            forget(session, pipeline.name)  # what is remembered describes tables that are gone
        wiring = Wiring(pipeline, self.transaction.engine)
        feeds = self._feeds(wiring)
        notes = [note for feed in feeds for note in feed.check(tables)]
        while True:
            try:
                applied = self._read_and_write(inputs, tables, wiring)
                break
            except TypeKept as kept:
                self._undo_writes()
                kept.record(session)
                notes += kept.notes
                tables = describe_all(session, pipeline)
        for written in applied.tables:  # now, since the rows may be gone by the next load
            glance_at_empty_columns(session, written.table)
        for feed in feeds:
            feed.record(tables | {written.counts.destination: written.table for written in applied.tables})
        return replace(applied, notes=[*notes, *applied.notes])

    def _inputs(self) -> Inputs:
        batch, engine = self.batch, self.transaction.engine
        assert batch.time
        downloads = zip(batch.parts, self.storage.download(batch.parts, engine.folder), strict=True)
        # A pipe is copied, since it can be read only once and a batch may be read twice.
        paths = [path if path.is_file() else adopt(part.name, path, engine).path for part, path in downloads]
        inputs = Inputs.of(self.pipeline, batch, paths, batch.time)
        for name in self.pipeline.sources:
            if name not in inputs.files and name not in batch.partial:
                raise RunError(
                    f"The batch has nothing for the source {name}. Was the source added or renamed since?"
                )
        return inputs

    def _feeds(self, wiring: Wiring) -> list[Feed]:
        session, feeds = self.transaction.session, []
        for name, source in self.pipeline.sources.items():
            if source.keeps_cursor and name in self.batch.cursors and not self.is_replay:
                fed = [d for d in self.destinations if d.table and name in wiring.sources_of(d)]
                feeds.append(Feed(session, self.storage, self.pipeline, self.batch, name, fed))
        return feeds

    def _read_and_write(self, inputs: Inputs, tables: Mapping[str, Table], wiring: Wiring) -> Applied:
        pipeline, batch, findings = self.pipeline, self.batch, self.transaction.findings
        session, engine = self.transaction.session, self.transaction.engine
        shapes = {name: table.shape for name, table in tables.items()}
        memory = recall(session, pipeline.name)
        flow = Flow(pipeline, inputs, shapes, engine, memory, wiring, findings)
        sources = flow.read()
        if not findings.rows_read and set(batch.partial) >= sources.keys():
            return Applied(notes=["There was nothing new."], had_rows=False)
        quiet = {name for name in batch.partial if findings.rows.get(name) == 0}
        destinations, notes = [], []
        for destination in self.destinations:
            refuse_uneven_join(pipeline, wiring, destination, batch)
            if destination.deletes and set() < wiring.sources_of(destination) <= quiet:
                notes.append(f"There was nothing new for {destination.name}.")
            else:
                refuse_partial(pipeline, wiring, destination, batch.partial)
                destinations.append(destination)
        session.run("savepoint writing")
        strategy = choose_strategy(flow, any(is_covered(d, (), self.later) for d in destinations))
        write = partial(self._write, destinations, tables, flow)
        applied = follow_strategy(strategy, flow, sources, write, self._undo_writes)
        if applied.destinations or not applied.superseded:
            remember(session, pipeline.name, memory, findings.learned)
        return replace(applied, notes=[*notes, *applied.notes])

    def _undo_writes(self) -> None:
        self.transaction.session.run("rollback to savepoint writing")

    def _write(
        self,
        wanted: Sequence[Destination],
        tables: Mapping[str, Table],
        flow: Flow,
        given: Transformed,
        outputs: Mapping[str, Typed],
    ) -> Applied:
        assert self.batch.time
        columns = {name: [column.name for column in rows.columns] for name, rows in outputs.items()}
        superseded = [d for d in wanted if is_covered(d, columns[d.name], self.later)]
        destinations = [d for d in wanted if d not in superseded]
        to_tables = [d for d in destinations if d.table]
        planned = [self._plan(d, tables[d.name], outputs[d.name], flow, given) for d in to_tables]
        try:
            written = write_tables(planned, self.is_replay)
        except RowUnknownError as error:
            self._undo_writes()
            by_temp_table = [replace(write, is_direct=False) for write in planned]
            write_tables(by_temp_table, self.is_replay)  # fails again, and names the row
            raise PassingError(f"{error} It then passed, so another session was writing too.") from error
        counts = {table.counts.destination: table.counts for table in written}
        files, notes = {}, [note for table in written for note in table.notes]
        for destination in destinations:
            if destination.file and (rows := outputs[destination.name]).columns:
                name, new = file_name(destination.file, self.batch.time), rows.rows or 0
                files[name], file_notes = write_file(rows, destination, name, flow.engine)
                notes += file_notes
                counts[destination.name] = Counts(name, new + rows.rejected, new, rejected=rows.rejected)
            elif destination.file:
                notes.append(f"{destination.name} was not written: with no rows, its columns are unknown.")
        ordered = [counts[d.name] for d in destinations if d.name in counts]
        return Applied(destinations, superseded, written, files, ordered, notes)

    def _plan(
        self, destination: Destination, table: Table, rows: Typed, flow: Flow, given: Transformed
    ) -> Write:
        recency, rows = recency_of(destination, rows, flow, given)
        copy = Copy(rows, flow.engine, self.progress)
        write = plan_write(self.transaction.session, destination, table, copy, recency)
        sources = [given.typed[name] for name in flow.wiring.sources_of(destination)]
        # A Python function may pass any source's rows to any destination.
        lost = flow.findings.rejects.count if self.pipeline.transform else sum(s.rejected for s in sources)
        return replace(write, had_input=any(source.rows for source in sources), lost_rows=bool(lost))
