"""One run's bookkeeping: its turn, its line in the run log, and what follows a failure or a commit."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tablefeed.batch import Batch
from tablefeed.duck import Engine, open_engine
from tablefeed.errors import PassingError, TablefeedError, UsageError
from tablefeed.postgres.session import Database, Session
from tablefeed.report import Report, Status, run_id
from tablefeed.run.deadline import seconds_left, until
from tablefeed.run.log import RunLog
from tablefeed.run.migrate import migrate
from tablefeed.run.storage import Storage

UNCHANGED = "Nothing was loaded."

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


class _CommitInDoubtError(Exception):
    pass


class Run:
    def __init__(
        self,
        batch: Batch,
        database: Database,
        request: str | None,
        deadline: float | None = None,
        dry_run: bool = False,
        redelivered: bool = True,
    ) -> None:
        self.batch, self.request, self.deadline, self.dry_run = batch, request, deadline, dry_run
        self._database, self._redelivered = database, redelivered
        self._started = time.monotonic()
        run = run_id(batch.pipeline, batch.id, request)
        self._blank = Report(run, batch.pipeline, batch.id, batch.time, batch.location)
        self.report = self._blank
        self.rejects: Path | None = None

    def perform(self, work: Callable[[Session, RunLog, Engine], None], storage: Storage | None) -> Report:
        try:
            return self._attempt(work, storage)
        except _CommitInDoubtError:
            in_doubt = self.report
        # The run log knows: once the old session has gone, its line is either there or not.
        for pause in _RECONNECT_PAUSES:
            time.sleep(pause)
            with suppress(PassingError, _CommitInDoubtError):
                with self._turn(time.monotonic() + 10) as (_, log):
                    if logged := self._earlier(log):
                        # A second loader may have done the run meanwhile.
                        self.report = replace(logged, repeat=logged.started_at != in_doubt.started_at)
                        return self._publish(log, storage)
                return self._attempt(work, storage)
        in_doubt.status = "unknown"
        in_doubt.error = (
            "The connection broke at the commit, so the batch has loaded whole or not at all. "
            f"It has if tablefeed.runs has the run {in_doubt.run}."
        )
        return in_doubt

    def _attempt(self, work: Callable[[Session, RunLog, Engine], None], storage: Storage | None) -> Report:
        self.report = replace(self._blank, notes=list(self.batch.notes), files=[], unpublished={})
        self.rejects = None
        with open_engine() as engine:
            try:
                with self._turn(self.deadline) as (session, log):
                    if earlier := self._earlier(log):
                        self.report = earlier
                    else:
                        session.run("begin isolation level read committed")
                        work(session, log, engine)
                    return self._publish(log, storage)
            except TablefeedError as error:
                if isinstance(error, UsageError) and not self._redelivered:
                    raise  # the person who made the mistake is at the terminal
                return self._log_failure(error, storage)
            except OSError as error:
                return self._log_failure(
                    PassingError(f"The scratch folder failed: {error.strerror}."), storage
                )

    @contextmanager
    def _turn(self, deadline: float | None) -> Iterator[tuple[Session, RunLog]]:
        with self._database.connect() as session:
            # A frozen Lambda keeps its socket open, so the server must keep the deadline too.
            limit = int((seconds_left(deadline) + _GRACE_SECONDS) * 1000) if deadline else 0
            session.run("; ".join([SESSION_SETTINGS, *(f"set {timeout} = {limit}" for timeout in _TIMEOUTS)]))
            log = RunLog(session, self.batch.pipeline)
            with until(deadline):
                migrate(session)
                log.wait_for_turn()
            if self.report.batch_time is None:
                self.report.batch_time = log.now()
            yield session, log

    def _earlier(self, log: RunLog) -> Report | None:
        """The outcome of an earlier delivery of this event, or of an operator's word on its batch."""
        logged = None if self.request else log.find_batch(self.batch.id)
        if not logged and not self.request:
            return None
        earlier = log.find_run(logged.run if logged else self.report.run)
        if logged and not earlier:  # its line has been pruned
            earlier = replace(self._blank, run=logged.run, status=logged.status)
        return replace(earlier, repeat=True) if earlier and earlier.status != "retrying" else None

    def keep_rejects(self, storage: Storage | None) -> None:
        if self.rejects and storage and not self.report.rejects_location:
            self.report.rejects_location = storage.keep_rejects(self.report, self.rejects)

    def commit(
        self,
        session: Session,
        log: RunLog,
        status: Status,
        had_rows: bool = False,
        covered: Mapping[str, list[str]] = {},
    ) -> None:
        self.report.status, self.report.seconds = status, round(time.monotonic() - self._started, 3)
        if self.dry_run:
            session.run("rollback")
            return
        log.write_run(self.report, self.rejects)
        if status != "retrying":
            log.write_batch(self.batch, self.report, had_rows, covered)
        try:
            session.run("commit")
        except PassingError as error:
            if status in ("failed", "retrying"):
                raise
            raise _CommitInDoubtError from error

    def _log_failure(self, error: TablefeedError, storage: Storage | None) -> Report:
        report = self.report
        status: Status = "retrying" if isinstance(error, PassingError) and self._redelivered else "failed"
        report.status, report.destinations, report.unpublished = status, [], {}
        report.error, report.seconds = str(error), round(time.monotonic() - self._started, 3)
        report.error += "" if UNCHANGED in report.error else f"\n{UNCHANGED}"
        try:
            if status == "failed":
                self.keep_rejects(storage)
            # The failed session may be stuck in COPY, so this is a new one. It waits only briefly for its turn.
            with self._turn(time.monotonic() + 3) as (session, log):
                if earlier := self._earlier(log):
                    self.report = earlier
                    return self._publish(log, storage)
                session.run("begin isolation level read committed")
                self.commit(session, log, status)
        except TablefeedError:
            report.status = "retrying" if self._redelivered else "failed"  # so that it does get logged
        return report

    def _publish(self, log: RunLog, storage: Storage | None) -> Report:
        """The tables are committed, so from here on no error may be taken for the run's failure."""
        report = self.report
        if not report.unpublished or storage is None:
            return report
        try:
            later = log.loaded_after(replace(self.batch, time=report.batch_time))
            overtaken = {name for batch in later for name in log.files_of(batch.run)}
            remaining, published = dict(report.unpublished), list(report.files)
            for name, held in report.unpublished.items():
                if name not in overtaken:
                    published.append(storage.publish(report, name, held))
                del remaining[name]
            log.write_published(replace(report, files=published, unpublished=remaining))
            report.files, report.unpublished = published, remaining
        except TablefeedError as error:
            report.error = (
                f"{error}\nThe tables are loaded, but {', '.join(report.unpublished)} is not yet published."
            )
        return report
