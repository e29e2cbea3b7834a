"""Applies one batch's rows to its destinations, inside the load's transaction."""

import graphlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.errors import RunError
from tablefeed.load.catalog import describe
from tablefeed.load.copy import Progress
from tablefeed.load.database import Session
from tablefeed.load.files import file_name, write_file
from tablefeed.load.storage import Storage
from tablefeed.load.table_write import TableWrite
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.read.engine import Engine
from tablefeed.read.typed import Surprise
from tablefeed.report import Counts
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
        self._tables = {d.name: describe(session, d.table) for d in self.pipeline.destinations if d.table}
        shapes = {name: table.shape for name, table in self._tables.items()}
        self.flow = flow = Flow(self.pipeline, inputs, shapes, self.engine)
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
                    f"The source {min(partial)} brought only some of its rows (it is incremental or partial), so "
                    f"{destination.mode} would delete the rest of {destination.name}. Use upsert, or add a scope."
                )
        if flow.can_stream:
            session.run("savepoint streaming")
            try:
                self._write(session, flow, streaming=True)
                return
            except Surprise:
                session.run("rollback to savepoint streaming")
        self._write(session, flow, streaming=False)

    def _write(self, session: Session, flow: Flow, streaming: bool) -> None:
        assert self.batch.time
        outputs = flow.outputs(streaming)
        notes: list[str] = []
        writes = _parents_first(
            [
                TableWrite(session, d, self._tables[d.name], outputs[d.name], self.engine, notes)
                for d in self.destinations
                if d.table
            ]
        )
        for write in writes:
            write.prepare(self.progress)
        for write in reversed(writes):
            write.clear()
        for write in writes:
            write.fill()
        for write in reversed(writes):
            write.finish()
        counts = {write.counts.destination: write.counts for write in writes}
        for destination in self.destinations:
            if destination.file and (rows := outputs[destination.name]).columns:
                name, accepted = file_name(destination.file, self.batch.time), rows.rows or 0
                self.files[name] = write_file(rows, name, self.engine)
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
