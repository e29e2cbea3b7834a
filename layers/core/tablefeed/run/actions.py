"""What a run can do with a batch: load it, skip it, or log that it failed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tablefeed.batch import Batch
from tablefeed.duck import open_engine
from tablefeed.errors import RunError
from tablefeed.findings import Findings
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.postgres import sequences
from tablefeed.postgres.copy import Progress
from tablefeed.postgres.session import Database, Refusal, Session, advisory
from tablefeed.report import Report, Status
from tablefeed.run.apply import Application, Applied
from tablefeed.run.coordinator import Outcome, Run, Transaction
from tablefeed.run.deadline import interrupting, until
from tablefeed.run.log import LoggedBatch
from tablefeed.run.ordering import is_covered, is_superseded, needs_replay
from tablefeed.run.storage import Storage
from tablefeed.sql import literal, table_parts

LOCK_WAIT = "2s"  # readers queue behind a load that waits, so it waits briefly and is retried


def load_batch(
    pipeline: Pipeline,
    batch: Batch,
    database: Database,
    storage: Storage,
    *,
    deadline: float | None = None,
    reload: str | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
    redelivered: bool = True,
) -> Report:
    """All or nothing, once, and in order. `reload` is the id of an operator's request."""
    load = Load(pipeline, storage, deadline, bool(reload), dry_run, progress)
    return Run(batch, database, reload, storage, deadline, dry_run, redelivered).perform(load)


def skip_batch(batch: Batch, database: Database, request: str) -> Report:
    return Run(batch, database, request).perform(Skip())


def fail_batch(batch: Batch, database: Database, error: str, request: str | None = None) -> Report:
    """Logs a failure that came before the load could start."""
    return Run(batch, database, request).perform(Fail(error))


class Skip:
    def perform(self, transaction: Transaction, batch: Batch) -> Outcome:
        if _has_loaded(transaction, batch):
            raise RunError("The batch has loaded already, so it cannot be skipped.")
        return Outcome("skipped", ["An operator skipped this batch."])


@dataclass(frozen=True)
class Fail:
    error: str

    def perform(self, transaction: Transaction, batch: Batch) -> Outcome:
        raise RunError(self.error)


@dataclass(frozen=True)
class Load:
    pipeline: Pipeline
    storage: Storage
    deadline: float | None
    is_reload: bool
    dry_run: bool
    progress: Progress | None

    def perform(self, transaction: Transaction, batch: Batch) -> Outcome:
        if batch.outcome == "failed":
            raise RunError(batch.reason or "The extract failed.")
        if batch.outcome == "skipped":
            return Outcome("skipped", [batch.reason or "The run was skipped."])
        appended = [d.name for d in self.pipeline.destinations if d.appends]
        if self.is_reload and appended and _has_loaded(transaction, batch):
            raise RunError(
                f"The batch has loaded already, and a reload would append its rows to {appended[0]} again."
            )
        later = transaction.log.loaded_after(batch)
        with interrupting(transaction.engine, self.deadline), until(self.deadline):
            applied = self._apply(transaction, batch, later)
            notes = list(applied.notes)
            if later and (replayed := list(filter(needs_replay, applied.destinations))):
                for newer in later:
                    self._replay(transaction, newer, replayed)
                notes.append(f"This batch came late, so {len(later)} later ones were applied again after it.")
            transaction.session.run("set constraints all immediate")
            return self._finish(transaction, applied, notes)

    def _apply(self, transaction: Transaction, batch: Batch, later: Sequence[LoggedBatch]) -> Applied:
        assert batch.time
        destinations = self.pipeline.destinations
        superseded = [d for d in destinations if is_superseded(d, batch.time, later)]
        if not (due := [d for d in destinations if d not in superseded]):
            return Applied(superseded=destinations)
        self._lock_tables(transaction.session)
        application = Application(self.pipeline, batch, due, transaction, self.storage, self.progress, later)
        try:
            applied = application.run()
        except RunError as error:
            # A batch that cannot be read is no loss if later ones have decided every row of its tables.
            is_unreadable = not (transaction.findings.has_outputs or isinstance(error, Refusal))
            if is_unreadable and all(is_covered(d, (), later) for d in due):
                return Applied(superseded=destinations)
            raise
        superseded += applied.superseded
        return replace(applied, superseded=[d for d in destinations if d in superseded])

    def _lock_tables(self, session: Session) -> None:
        """Pipelines that share a table take turns, in one order so that they cannot deadlock."""
        names = sorted({table_parts(d.table)[-1] for d in self.pipeline.destinations if d.table})
        turns = (advisory("pg_advisory_xact_lock", literal(f"tablefeed table {name}")) for name in names)
        session.run("; ".join([*turns, f"set local lock_timeout = '{LOCK_WAIT}'"]))

    def _replay(self, transaction: Transaction, newer: LoggedBatch, destinations: list[Destination]) -> None:
        transaction.session.run("savepoint replaying")
        try:
            if newer.location is None:
                raise RunError("It was loaded by hand, and its files were not kept.")
            with open_engine() as engine, interrupting(engine, self.deadline):
                batch = self.storage.batch_at(newer.location)
                own = replace(transaction, engine=engine, findings=Findings(engine.new_path))
                Application(self.pipeline, batch, destinations, own, self.storage, is_replay=True).run()
        except RunError as error:
            if newer.status != "superseded":
                raise RunError(
                    f"This batch came late, and the later batch {newer.id} cannot be applied again after it. {error}"
                ) from error
            # It never loaded, and would have failed in its own turn.
            transaction.session.run("rollback to savepoint replaying")

    def _finish(self, transaction: Transaction, applied: Applied, notes: list[str]) -> Outcome:
        """These steps come last because a rollback cannot undo them."""
        report, rejects, held = transaction.report, transaction.findings.rejects.flush(), {}
        location = self.storage.keep_rejects(report, rejects) if rejects else None
        if not self.dry_run:
            held = {name: self.storage.hold(report, name, file) for name, file in applied.files.items()}
            for written in applied.tables:
                sequences.move_past(transaction.session, written.table, written.names)
        if applied.superseded:
            names = ", ".join(destination.name for destination in applied.superseded)
            notes = [f"A later batch has superseded this one in {names}.", *notes]
        if applied.superseded == self.pipeline.destinations:
            return Outcome("superseded", notes[:1], rejects_location=location)
        covered = {w.counts.destination: w.names for w in applied.tables if w.is_snapshot}
        status: Status = "would load" if self.dry_run else "loaded"
        return Outcome(status, notes, applied.counts, applied.had_rows, covered, held, location)


def _has_loaded(transaction: Transaction, batch: Batch) -> bool:
    logged = transaction.log.find_batch(batch.id)
    return bool(logged and logged.status == "loaded")
