"""Loads a batch: all or nothing, once, and in order."""

from dataclasses import replace

from tablefeed.batch import Batch
from tablefeed.duck import Engine, open_engine
from tablefeed.errors import RunError, TablefeedError
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.postgres.copy import Progress
from tablefeed.postgres.session import Database, Refusal, Session
from tablefeed.report import Report, Status
from tablefeed.run.apply import Application
from tablefeed.run.coordinator import Run
from tablefeed.run.deadline import interrupting, until
from tablefeed.run.log import LoggedBatch, RunLog
from tablefeed.run.ordering import is_covered, is_superseded, needs_replay
from tablefeed.run.storage import Storage
from tablefeed.sql import literal, table_parts

LOCK_WAIT = "2s"  # readers queue behind a load that waits, so it waits briefly and is retried
MAX_NOTES = 100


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
    """`reload` is the id of an operator's request. Unless the event is `redelivered`, every failure is final."""
    run = Run(batch, database, reload, deadline, dry_run, redelivered)
    load = _Load(run, pipeline, storage, progress)
    return run.perform(load.attempt, storage)


def skip_batch(batch: Batch, database: Database, request: str) -> Report:
    run = Run(batch, database, request)

    def skip(session: Session, log: RunLog, engine: Engine) -> None:
        logged = log.find_batch(batch.id)
        if logged and logged.status == "loaded":
            raise RunError("The batch has loaded already, so it cannot be skipped.")
        run.report.notes.append("An operator skipped this batch.")
        run.commit(session, log, "skipped")

    return run.perform(skip, None)


def fail_batch(batch: Batch, database: Database, error: str, request: str | None = None) -> Report:
    """Logs a failure that came before the load could start."""

    def fail(*_: object) -> None:
        raise RunError(error)

    return Run(batch, database, request).perform(fail, None)


class _Load:
    def __init__(self, run: Run, pipeline: Pipeline, storage: Storage, progress: Progress | None) -> None:
        self._run, self._pipeline, self._storage, self._progress = run, pipeline, storage, progress

    def attempt(self, session: Session, log: RunLog, engine: Engine) -> None:
        run, report = self._run, self._run.report
        batch = replace(run.batch, time=report.batch_time)
        assert batch.time
        if batch.outcome == "failed":
            raise RunError(batch.reason or "The extract failed.")
        if batch.outcome == "skipped":
            report.notes.append(batch.reason or "The run was skipped.")
            run.commit(session, log, "skipped")
            return
        destinations = self._pipeline.destinations
        logged = log.find_batch(batch.id) if run.request else None
        if logged and logged.status == "loaded" and (twice := [d.name for d in destinations if d.appends]):
            raise RunError(
                f"The batch has loaded already, and a reload would append its rows to {twice[0]} again."
            )
        later = log.loaded_after(batch)
        written = [d for d in destinations if not is_superseded(d, batch.time, later)]
        application = Application(self._pipeline, batch, written, engine, self._progress, later)
        try:
            with interrupting(engine, run.deadline), until(run.deadline):
                if written:
                    self._lock_tables(session)
                    self._apply(session, application)
                passed_over = [d for d in destinations if d not in written or d in application.superseded]
                if passed_over:
                    names = ", ".join(d.name for d in passed_over)
                    report.notes.append(f"A later batch has superseded this one in {names}.")
                replayed = list(filter(needs_replay, application.destinations))
                if later and application.had_rows and replayed:
                    for newer in later:
                        self._replay(session, newer, replayed)
                    application.notes.append(
                        f"This batch came late, so {len(later)} later ones were applied again after it."
                    )
                session.run("set constraints all immediate")
                self._record(application)
                run.keep_rejects(self._storage)
                if not run.dry_run:
                    for name, file in application.files.items():
                        report.unpublished[name] = self._storage.hold(report, name, file)
                    application.move_sequences()
        except TablefeedError:
            self._record(application)
            raise
        if passed_over == destinations:
            run.commit(session, log, "superseded")
            return
        report.destinations = application.counts
        report.notes = [*report.notes, *application.notes[:MAX_NOTES]]
        status: Status = "would load" if run.dry_run else "loaded"
        run.commit(session, log, status, application.had_rows, application.covered)

    def _apply(self, session: Session, application: Application) -> None:
        try:
            application.run(session, self._storage)
        except RunError as error:
            # A batch that cannot be read has no columns that a later one could lack.
            is_overtaken = all(is_covered(d, (), application.later) for d in application.destinations)
            if application.is_read or not is_overtaken or isinstance(error, Refusal):
                raise
            application.superseded, application.destinations = list(application.destinations), []

    def _lock_tables(self, session: Session) -> None:
        """Pipelines that share a table take turns, in one order so that they cannot deadlock."""
        names = sorted({table_parts(d.table)[-1] for d in self._pipeline.destinations if d.table})
        turns = (
            f"select pg_advisory_xact_lock(hashtextextended({literal(f'tablefeed table {n}')}, 0))"
            for n in names
        )
        session.run("; ".join([*turns, f"set local lock_timeout = '{LOCK_WAIT}'"]))

    def _replay(self, session: Session, newer: LoggedBatch, destinations: list[Destination]) -> None:
        session.run("savepoint replaying")
        try:
            if newer.location is None:
                raise RunError("It was loaded by hand, and its files were not kept.")
            with open_engine() as engine, interrupting(engine, self._run.deadline):
                batch = self._storage.batch_at(newer.location)
                Application(self._pipeline, batch, destinations, engine, is_replay=True).run(
                    session, self._storage
                )
        except RunError as error:
            if newer.status != "superseded":
                raise RunError(
                    f"This batch came late, and the later batch {newer.id} cannot be applied again after it. {error}"
                ) from error
            session.run(
                "rollback to savepoint replaying"
            )  # it never loaded, and would have failed in its turn

    def _record(self, application: Application) -> None:
        report, flow = self._run.report, application.flow
        if flow is None:
            return
        self._run.rejects = flow.rejects.flush() if flow.rejects.count else None
        report.rows_read, report.rows_rejected = flow.rows_read, flow.rejects.count
        report.rejects, report.reject_reasons = flow.rejects.first, dict(flow.rejects.reasons.most_common(50))
        report.notes = list(dict.fromkeys([*report.notes, *flow.notes]))[:MAX_NOTES]
