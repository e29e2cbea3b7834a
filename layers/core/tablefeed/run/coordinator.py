"""Runs one action on one batch: waits for its turn, commits it with its line in the run log, and publishes."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from tablefeed.batch import Batch
from tablefeed.duck import Engine, open_engine
from tablefeed.errors import PassingError, TablefeedError, UsageError
from tablefeed.findings import Findings
from tablefeed.postgres.session import Database, Session
from tablefeed.report import Counts, Report, Status, run_id
from tablefeed.run.deadline import seconds_left, until
from tablefeed.run.log import RunLog
from tablefeed.run.migrate import migrate
from tablefeed.run.storage import Storage

UNCHANGED = "Nothing was loaded."
MAX_NOTES = 100

_RECONNECT_PAUSES = (0, 0.5, 2)
SESSION_SETTINGS = (
    "set DateStyle = ISO; set IntervalStyle = postgres; set standard_conforming_strings = on; "
    "set lock_timeout = 0; set jit = off; set work_mem = '64MB'; set client_min_messages = error; "
    "set extra_float_digits = 3; "  # with less, a float that passes through text is rounded
    # For a role named tablefeed, "$user" would put new tables in the run log's schema.
    "select set_config('search_path', coalesce(string_agg(quote_ident(name), ','), ''), false) "
    "from unnest(current_schemas(false)) as name where name <> 'tablefeed'; "
    # These let Postgres notice a loader that has died, and free its locks.
    "set tcp_keepalives_idle = 30; set tcp_keepalives_interval = 10; "
    "select set_config('client_connection_check_interval', '1s', false) "
    "where version() !~* 'windows|mingw|visual c'"  # which refuses the setting
)
_TIMEOUTS = ("statement_timeout", "idle_in_transaction_session_timeout", "idle_session_timeout")
_GRACE_SECONDS = 2  # after the deadline, for the commit


@dataclass(frozen=True)
class Transaction:
    """What an action works with. It must not commit."""

    session: Session
    log: RunLog
    engine: Engine
    findings: Findings
    report: Report  # so far it only names the run


@dataclass(frozen=True)
class Outcome:
    status: Status
    notes: Sequence[str] = ()
    counts: Sequence[Counts] = ()
    had_rows: bool = False
    covered: Mapping[str, list[str]] = field(default_factory=dict)  # tables that it fully decided
    held_files: Mapping[str, str] = field(default_factory=dict)  # to publish after the commit
    rejects_location: str | None = None


class Action(Protocol):
    def perform(self, transaction: Transaction, batch: Batch) -> Outcome: ...


class _CommitInDoubtError(Exception):
    def __init__(self, report: Report) -> None:
        self.report = report


@dataclass(frozen=True)
class Run:
    batch: Batch
    database: Database
    request: str | None  # the id of an operator's request to reload or skip the batch
    storage: Storage | None = None
    deadline: float | None = None
    dry_run: bool = False
    redelivered: bool = True  # the event comes again if it fails; otherwise every failure is final
    started: float = field(default_factory=time.monotonic)

    def perform(self, action: Action) -> Report:
        batch = self.batch
        run = run_id(batch.pipeline, batch.id, self.request)
        blank = Report(run, batch.pipeline, batch.id, batch.time, batch.location, notes=list(batch.notes))
        try:
            return self._attempt(action, blank)
        except _CommitInDoubtError as doubt:
            return self._settle(action, blank, doubt.report)

    def _attempt(self, action: Action, report: Report) -> Report:
        with open_engine() as engine:
            findings = Findings(engine.new_path)
            try:
                with self._turn(self.deadline) as (session, log):
                    if earlier := self._earlier(log, report):
                        return self._publish(earlier, log)
                    report = self._begin(session, log, report)
                    transaction = Transaction(session, log, engine, findings, report)
                    outcome = action.perform(transaction, replace(self.batch, time=report.batch_time))
                    found = _with_findings(report, findings)
                    return self._publish(self._commit(session, log, found, findings, outcome), log)
            except TablefeedError as error:
                if isinstance(error, UsageError) and not self.redelivered:
                    raise  # the person who made the mistake is at the terminal
                return self._log_failure(error, report, findings)
            except OSError as error:
                failure = PassingError(f"The scratch folder failed: {error.strerror}.")
                return self._log_failure(failure, report, Findings(engine.new_path))

    @contextmanager
    def _turn(self, deadline: float | None) -> Iterator[tuple[Session, RunLog]]:
        with self.database.connect() as session:
            # A frozen Lambda keeps its socket open, so the server must keep the deadline too.
            limit = int((seconds_left(deadline) + _GRACE_SECONDS) * 1000) if deadline else 0
            session.run("; ".join([SESSION_SETTINGS, *(f"set {timeout} = {limit}" for timeout in _TIMEOUTS)]))
            log = RunLog(session, self.batch.pipeline)
            with until(deadline):
                migrate(session)
                log.wait_for_turn()
            yield session, log

    def _earlier(self, log: RunLog, report: Report) -> Report | None:
        """The saved report, if this event was already handled, or an operator reloaded or skipped the batch."""
        logged = None if self.request else log.find_batch(self.batch.id)
        if not logged and not self.request:
            return None
        earlier = log.find_run(logged.run if logged else report.run)
        if logged and not earlier:  # its line has been pruned
            earlier = replace(report, run=logged.run, status=logged.status, notes=[], error=None)
        return replace(earlier, repeat=True) if earlier and earlier.status != "retrying" else None

    def _begin(self, session: Session, log: RunLog, report: Report) -> Report:
        stamped = replace(report, batch_time=report.batch_time or log.now())
        session.run("begin isolation level read committed")
        return stamped

    def _commit(
        self, session: Session, log: RunLog, report: Report, findings: Findings, outcome: Outcome
    ) -> Report:
        report = replace(
            report,
            status=outcome.status,
            seconds=self._seconds,
            destinations=list(outcome.counts),
            notes=[*report.notes, *outcome.notes[:MAX_NOTES]],
            unpublished=dict(outcome.held_files),
            rejects_location=outcome.rejects_location,
        )
        if self.dry_run:
            session.run("rollback")
            return report
        log.write_run(report, findings.rejects.flush())
        if report.status != "retrying":
            log.write_batch(self.batch, report, outcome.had_rows, outcome.covered)
        try:
            session.run("commit")
        except PassingError as error:
            if report.status in ("failed", "retrying"):
                raise
            raise _CommitInDoubtError(report) from error
        return report

    def _publish(self, report: Report, log: RunLog) -> Report:
        """The tables are committed, so from here on no error may be taken for the run's failure."""
        if not report.unpublished or self.storage is None:
            return report
        try:
            later = log.loaded_after(replace(self.batch, time=report.batch_time))
            overtaken = {name for batch in later for name in log.files_of(batch.run)}
            due = {name: held for name, held in report.unpublished.items() if name not in overtaken}
            files = [self.storage.publish(report, name, held) for name, held in due.items()]
            published = replace(report, files=report.files + files, unpublished={})
            log.write_published(published)
            return published
        except TablefeedError as error:
            waiting = ", ".join(report.unpublished)
            message = f"{error}\nThe tables are loaded, but {waiting} is not yet published."
            return replace(report, error=message)

    def _log_failure(self, error: TablefeedError, report: Report, findings: Findings) -> Report:
        status: Status = "retrying" if isinstance(error, PassingError) and self.redelivered else "failed"
        message = str(error) if UNCHANGED in str(error) else f"{error}\n{UNCHANGED}"
        failed = replace(report, error=message, seconds=self._seconds)
        try:
            failed = _with_findings(failed, findings)
            if status == "failed" and self.storage and (file := findings.rejects.flush()):
                failed = replace(failed, rejects_location=self.storage.keep_rejects(failed, file))
            # The failed session may be stuck in COPY, so this is a new one. It waits only briefly for its turn.
            with self._turn(time.monotonic() + 3) as (session, log):
                if earlier := self._earlier(log, report):
                    return self._publish(earlier, log)
                outcome = Outcome(status, rejects_location=failed.rejects_location)
                return self._commit(session, log, self._begin(session, log, failed), findings, outcome)
        except (TablefeedError, OSError):
            return replace(failed, status="retrying" if self.redelivered else "failed")  # a retry will log it

    def _settle(self, action: Action, blank: Report, in_doubt: Report) -> Report:
        """After a broken commit. Once the old session has gone, the run log either has its line or not."""
        for pause in _RECONNECT_PAUSES:
            time.sleep(pause)
            with suppress(PassingError, _CommitInDoubtError):
                with self._turn(time.monotonic() + 10) as (_, log):
                    if logged := self._earlier(log, blank):
                        is_another_loaders = logged.started_at != in_doubt.started_at
                        return self._publish(replace(logged, repeat=is_another_loaders), log)
                return self._attempt(action, blank)
        error = (
            "The connection broke at the commit, so the batch has loaded whole or not at all. "
            f"It has if tablefeed.runs has the run {in_doubt.run}."
        )
        return replace(in_doubt, status="unknown", error=error)

    @property
    def _seconds(self) -> float:
        return round(time.monotonic() - self.started, 3)


def _with_findings(report: Report, findings: Findings) -> Report:
    rejects = findings.rejects
    rejects.flush()
    return replace(
        report,
        rows_read=findings.rows_read,
        rows_rejected=rejects.count,
        rejects=rejects.first,
        reject_reasons=dict(rejects.reasons.most_common(50)),
        notes=list(dict.fromkeys([*report.notes, *findings.notes]))[:MAX_NOTES],
    )
