"""Applies one batch's rows to its destinations, inside the load's transaction."""

import graphlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.errors import PassingError, RunError
from tablefeed.load.catalog import Table, describe
from tablefeed.load.copy import Progress
from tablefeed.load.database import Session
from tablefeed.load.files import file_name, write_file
from tablefeed.load.storage import Storage
from tablefeed.load.table_write import RowUnknownError, TableWrite
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.read.engine import Engine
from tablefeed.read.typed import Surprise, Typed
from tablefeed.report import Counts
from tablefeed.run.memory import forget, recall, remember
from tablefeed.transform.flow import Flow, Inputs


@dataclass
class Application:
    pipeline: Pipeline
    batch: Batch
    destinations: Sequence[Destination]  # those to write; a late batch leaves some alone
    engine: Engine
    progress: Progress | None = None

    flow: Flow | None = None
    had_rows: bool = True
    counts: list[Counts] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _writes: list[TableWrite] = field(default_factory=list)

    def run(self, session: Session, storage: Storage) -> None:
        batch = self.batch
        assert batch.time
        inputs = Inputs.of(batch, storage.download(batch.parts, self.engine.folder), batch.time)
        if absent := [
            name for name in self.pipeline.sources if name not in inputs.files and name not in batch.partial
        ]:
            raise RunError(
                f"The batch has nothing for the source {absent[0]}. Was the source added or renamed since?"
            )
        self._tables = self._describe_tables(session)
        shapes = {name: table.shape for name, table in self._tables.items()}
        if self._tables and not any(table.oid for table in self._tables.values()):
            forget(session, self.pipeline.name)  # it describes tables that are gone
        memory = recall(session, self.pipeline.name)
        self.flow = flow = Flow(self.pipeline, inputs, shapes, self.engine, memory)
        flow.read()
        if not flow.rows_read and set(batch.partial) >= self.pipeline.sources.keys():
            self.had_rows, self.notes = False, ["There was nothing new."]
            return
        for destination in self.destinations:
            if (
                destination.table
                and destination.is_snapshot
                and (partial := flow.sources_of(destination) & set(batch.partial))
            ):
                raise RunError(
                    f"The source {min(partial)} brought only some of its rows (it is incremental or partial), "
                    f"so {destination.mode} would delete the rest of {destination.name}. "
                    "Use upsert, or add a scope."
                )
        self._stream_or_stage(session, flow)
        remember(session, self.pipeline.name, memory, flow.learned)

    def _stream_or_stage(self, session: Session, flow: Flow) -> None:
        session.run("savepoint writing")
        if flow.can_stream:
            try:
                self._write(session, flow, flow.outputs(streaming=True))
                return
            except Surprise:
                session.run("rollback to savepoint writing")
        outputs = flow.outputs(streaming=False)
        try:
            self._write(session, flow, outputs)
        except RowUnknownError as error:
            session.run("rollback to savepoint writing")
            self._write_tables(session, flow, outputs, always_stage=True)  # fails again, and names the row
            raise PassingError(f"{error} It then passed, so another session was writing too.") from error

    def move_sequences(self) -> None:
        for write in self._writes:
            write.move_sequences()

    def _describe_tables(self, session: Session) -> dict[str, Table]:
        tables = {d.name: describe(session, d.table) for d in self.pipeline.destinations if d.table}
        for one, other in itertools.combinations(tables.values(), 2):
            if one.oid and one.oid == other.oid:
                raise RunError(f"{one.name} and {other.name} are one table. Join their rows with union all.")
        return tables

    def _write_tables(
        self, session: Session, flow: Flow, outputs: dict[str, Typed], always_stage: bool = False
    ) -> list[TableWrite]:
        writes = {
            TableWrite(session, d, self._tables[d.name], outputs[d.name], self.engine): d
            for d in self.destinations
            if d.table
        }
        ordered = _parents_first(list(writes))
        # Deleting first frees unique values, but a parent must wait until its children have let go of it.
        oids = {write.table.oid for write in writes}
        parents = [w for w in reversed(ordered) if any(r.oid in oids for r in w.table.references)]
        for write in ordered:
            write.prepare(self.progress, always_stage)
        for write in reversed(ordered):
            write.clear()
            if write not in parents:
                write.delete_absent(self._lost_rows(flow, writes[write]))
        for write in ordered:
            write.fill()
        for write in parents:
            write.delete_absent(self._lost_rows(flow, writes[write]))
        return list(writes)

    def _lost_rows(self, flow: Flow, destination: Destination) -> bool:
        """Whether rows were rejected on the way to it, which its own counts do not show after a transform."""
        if self.pipeline.transform:
            return bool(flow.rejects.count)
        return any(flow.typed[source].rejected for source in flow.sources_of(destination))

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
        self.counts, self.notes = [counts[d.name] for d in self.destinations if d.name in counts], notes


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
