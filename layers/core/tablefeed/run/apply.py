"""Applies one batch's rows to its destinations, inside the load's transaction."""

import graphlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.coerce.typed import Surprise, Typed
from tablefeed.duck import Engine
from tablefeed.errors import PassingError, RunError
from tablefeed.formats.file import adopt
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.postgres.catalog import describe_all
from tablefeed.postgres.column_types import TypeKept, glance_at_empty_columns
from tablefeed.postgres.copy import Progress
from tablefeed.postgres.session import Session
from tablefeed.postgres.write import RowUnknownError, TableWrite
from tablefeed.report import Counts
from tablefeed.run.feeds import Feed
from tablefeed.run.files import file_name, write_file
from tablefeed.run.log import LoggedBatch
from tablefeed.run.memory import forget, recall, remember
from tablefeed.run.ordering import is_covered
from tablefeed.run.partial import refuse_partial, refuse_uneven_join
from tablefeed.run.storage import Storage
from tablefeed.transform.flow import Flow, Inputs
from tablefeed.transform.recency import recency_of
from tablefeed.transform.wiring import Wiring


@dataclass
class Application:
    pipeline: Pipeline
    batch: Batch
    destinations: Sequence[Destination]  # those to write; a late batch leaves some alone
    engine: Engine
    progress: Progress | None = None
    later: Sequence[LoggedBatch] = ()  # the batches that have overtaken this one
    is_replay: bool = False  # it has loaded before, and passed the guards that depend on what the table held

    flow: Flow | None = None
    had_rows: bool = True
    is_read: bool = False
    superseded: list[Destination] = field(default_factory=list)
    covered: dict[str, list[str]] = field(default_factory=dict)  # whole tables that it decided, with columns
    counts: list[Counts] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _write_notes: list[str] = field(default_factory=list)
    _writes: list[TableWrite] = field(default_factory=list)

    def run(self, session: Session, storage: Storage) -> None:
        inputs = self._inputs(storage)
        self._tables = describe_all(session, self.pipeline)
        for table in self._tables.values():
            glance_at_empty_columns(session, table)
        if self._tables and not any(table.oid for table in self._tables.values()):
            forget(session, self.pipeline.name)  # it describes tables that are gone
        feeds = self._feeds(session, storage)
        self.notes += [note for feed in feeds for note in feed.check(self._tables)]
        while True:
            try:
                self._read_and_write(session, inputs)
                break
            except TypeKept as kept:
                session.run("rollback to savepoint writing")
                kept.record(session)
                self.notes += kept.notes
                self._tables = describe_all(session, self.pipeline)
        self.notes += self._write_notes
        for write in self._writes:  # the rows may be gone by the next load
            glance_at_empty_columns(session, write.table)
        for feed in feeds:
            feed.record(self._tables | {write.counts.destination: write.table for write in self._writes})

    def _inputs(self, storage: Storage) -> Inputs:
        batch = self.batch
        assert batch.time
        # A pipe can be read only once, and a batch may be read twice.
        paths = [
            path if path.is_file() else adopt(part.name, path, self.engine).path
            for part, path in zip(batch.parts, storage.download(batch.parts, self.engine.folder), strict=True)
        ]
        inputs = Inputs.of(batch, paths, batch.time)
        if absent := [
            name for name in self.pipeline.sources if name not in inputs.files and name not in batch.partial
        ]:
            raise RunError(
                f"The batch has nothing for the source {absent[0]}. Was the source added or renamed since?"
            )
        return inputs

    def _feeds(self, session: Session, storage: Storage) -> list[Feed]:
        sources = self.pipeline.sources
        names = [name for name in sources if sources[name].keeps_cursor and name in self.batch.cursors]
        if not names or self.is_replay:
            return []
        wiring = self._wiring
        fed = {
            name: [d for d in self.destinations if d.table and name in wiring.sources_of(d)] for name in names
        }
        return [Feed(session, storage, self.pipeline, self.batch, name, fed[name]) for name in names]

    @cached_property
    def _wiring(self) -> Wiring:
        return Wiring(self.pipeline, self.engine)

    def _read_and_write(self, session: Session, inputs: Inputs) -> None:
        batch, shapes = self.batch, {name: table.shape for name, table in self._tables.items()}
        memory = recall(session, self.pipeline.name)
        self.flow = flow = Flow(self.pipeline, inputs, shapes, self.engine, memory, self._wiring)
        flow.read()
        if not flow.rows_read and set(batch.partial) >= self.pipeline.sources.keys():
            self.had_rows, self._write_notes = False, ["There was nothing new."]
            return
        quiet = {name for name in batch.partial if name in flow.sources and flow.is_empty(name)}
        for destination in self.destinations:
            refuse_uneven_join(self.pipeline, flow.wiring, destination, batch)
            if destination.deletes and set() < flow.wiring.sources_of(destination) <= quiet:
                self.destinations = [d for d in self.destinations if d is not destination]
                self.notes.append(f"There was nothing new for {destination.name}.")
            else:
                refuse_partial(self.pipeline, flow.wiring, destination, batch.partial)
        self._stream_or_stage(session, flow)
        if self.destinations or not self.superseded:
            remember(session, self.pipeline.name, memory, flow.learned)

    def _stream_or_stage(self, session: Session, flow: Flow) -> None:
        session.run("savepoint writing")
        if flow.can_stream and not any(is_covered(d, (), self.later) for d in self.destinations):
            try:
                self._write(session, flow, flow.outputs(streaming=True))
                return
            except Surprise:
                session.run("rollback to savepoint writing")
        outputs = flow.outputs(streaming=False)
        self.is_read = True
        self.superseded += [
            d
            for d in self.destinations
            if is_covered(d, [c.name for c in outputs[d.name].columns], self.later)
        ]
        self.destinations = [d for d in self.destinations if d not in self.superseded]
        try:
            self._write(session, flow, outputs)
        except RowUnknownError as error:
            session.run("rollback to savepoint writing")
            self._write_tables(session, flow, outputs, always_stage=True)  # fails again, and names the row
            raise PassingError(f"{error} It then passed, so another session was writing too.") from error

    def move_sequences(self) -> None:
        for write in self._writes:
            write.move_sequences()

    def _write_tables(
        self, session: Session, flow: Flow, outputs: dict[str, Typed], always_stage: bool = False
    ) -> list[TableWrite]:
        writes: dict[TableWrite, Destination] = {}
        for d in (d for d in self.destinations if d.table):
            recency, rows = recency_of(self.pipeline, d, outputs[d.name], flow, self.engine)
            table = self._tables[d.name]
            writes[TableWrite(session, d, table, rows, self.engine, recency, self.progress)] = d
        ordered = _parents_first(list(writes))
        # Deleting first frees unique values, but a parent must wait until its children have let go of it.
        oids = {write.table.oid for write in writes}
        parents = [w for w in reversed(ordered) if any(r.oid in oids for r in w.table.references)]
        for write in ordered:
            sources = flow.wiring.sources_of(writes[write])
            write.prepare(always_stage, had_input=any(flow.typed[source].rows for source in sources))
        for write in reversed(ordered):
            write.clear()
            if write not in parents:
                write.delete_absent(self._lost_rows(flow, writes[write]))
        for write in ordered:
            write.fill()
        for write in parents:
            write.delete_absent(self._lost_rows(flow, writes[write]))
        for write in [] if self.is_replay else ordered:
            write.refuse_shrinking()
        self.covered = {d.name: w.names for w, d in writes.items() if d.is_snapshot and not w.spared_rows}
        return list(writes)

    def _lost_rows(self, flow: Flow, destination: Destination) -> bool:
        """Whether rows were rejected on the way to it, which its own counts do not show after a transform."""
        if self.pipeline.transform:
            return bool(flow.rejects.count)
        return any(flow.typed[source].rejected for source in flow.wiring.sources_of(destination))

    def _write(self, session: Session, flow: Flow, outputs: dict[str, Typed]) -> None:
        assert self.batch.time
        self._writes = self._write_tables(session, flow, outputs)
        counts = {write.counts.destination: write.counts for write in self._writes}
        notes = [note for write in self._writes for note in write.notes]
        for destination in self.destinations:
            if destination.file and (rows := outputs[destination.name]).columns:
                name, accepted = file_name(destination.file, self.batch.time), rows.rows or 0
                self.files[name], file_notes = write_file(rows, destination, name, self.engine)
                notes += file_notes
                counts[destination.name] = Counts(
                    name, accepted + rows.rejected, new=accepted, rejected=rows.rejected
                )
            elif destination.file:
                notes.append(f"{destination.name} was not written: with no rows, its columns are unknown.")
        self.counts = [counts[d.name] for d in self.destinations if d.name in counts]
        self._write_notes = notes


def _parents_first(writes: list[TableWrite]) -> list[TableWrite]:
    parents = {
        write: [
            other
            for other in writes
            if other is not write and any(r.oid == write.table.oid for r in other.table.references)
        ]
        for write in writes
    }
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError:
        return writes
