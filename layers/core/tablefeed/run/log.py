"""The run log: what has loaded, in what order, and how each run went."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tablefeed.batch import Batch
from tablefeed.messages import storable
from tablefeed.postgres.session import Session, advisory
from tablefeed.report import REJECTS_SHOWN, Reject, Report, Status

RUNS_KEPT_DAYS = 400
REJECTS_KEPT_DAYS = 30
REJECTS_KEPT_PER_RUN = 1000
REJECT_TEXT_KEPT = 2000

_REJECT_COLUMNS = "source, file, line, column_name, value, reason, original_row"
_REPORT_FIELDS = {field.name for field in fields(Report)}


@dataclass(frozen=True)
class LoggedBatch:
    id: str
    time: datetime
    location: str | None
    status: Status
    run: str
    covered: dict[str, list[str]] | None  # the tables that it was a full snapshot of, with their columns


class RunLog:
    def __init__(self, session: Session, pipeline: str) -> None:
        self._session = session
        self._pipeline = pipeline
        # Both fill in :pipeline.
        self._run = partial(session.run, pipeline=pipeline)
        self._value = partial(session.value, pipeline=pipeline)

    def wait_for_turn(self) -> None:
        """A session lock, so it lasts past the commit while files are published, and a crash releases it."""
        self._run(advisory("pg_advisory_lock", ":key"), key=f"tablefeed load {self._pipeline}")

    def try_lease(self) -> bool:
        """For a run by hand that fetches: false while another is under way."""
        key = f"tablefeed run {self._pipeline}"
        return bool(self._value(advisory("pg_try_advisory_lock", ":key"), key=key))

    def find_batch(self, batch_id: str) -> LoggedBatch | None:
        return next(iter(self._batches("batch = :batch", batch=batch_id)), None)

    def loaded_after(self, batch: Batch) -> list[LoggedBatch]:
        """The later batches that had rows, and the superseded ones, which would have deleted rows too."""
        return self._batches(
            "(status = 'loaded' and had_rows or status = 'superseded') and batch_time >= :time"
            ' and (batch_time, sequence, batch collate "C") > (:time, :sequence, :batch)',
            time=batch.time,
            sequence=batch.sequence,
            batch=batch.id,
        )

    def last_location_before(self, batch: Batch) -> str | None:
        """The location of the last earlier batch that brought rows."""
        location: str | None = self._value(
            "select location from tablefeed.batches where pipeline = :pipeline and status = 'loaded' and had_rows "
            "and batch_time < :time order by batch_time desc limit 1",
            time=batch.time,
        )
        return location

    def has_loaded_rows(self) -> bool:
        query = "select exists (select from tablefeed.batches where pipeline = :pipeline and had_rows)"
        return bool(self._value(query))

    def has_written_rows(self, destination: str) -> bool | None:
        """None if no run has had this destination."""
        written: bool | None = self._value(
            "select bool_or((written->>'read')::bigint > (written->>'rejected')::bigint) from tablefeed.runs, "
            "jsonb_array_elements(destinations) as written "
            "where pipeline = :pipeline and written->>'destination' = :destination",
            destination=destination,
        )
        return written

    def now(self) -> datetime:
        """A time for a batch that has none. It is later than every logged batch, even if a clock is wrong."""
        stamp: datetime = self._value(
            "select greatest(clock_timestamp(), max(batch_time) + interval '1 microsecond') "
            "from tablefeed.batches where pipeline = :pipeline"
        )
        return stamp

    def cursors(self) -> dict[str, Any]:
        query = "select cursors from tablefeed.cursors where pipeline = :pipeline"
        return self._value(query) or {}

    def find_run(self, run: str) -> Report | None:
        return next(iter(read_runs(self._session, "run = :run", 1, run=run)), None)

    def files_of(self, run: str) -> list[str]:
        """The names of a run's destinations. Tables are among them, but no table's name can equal a file's."""
        query = "select written->>'destination' from tablefeed.runs, jsonb_array_elements(destinations) as written"
        return [name for (name,) in self._run(f"{query} where run = :run", run=run)]

    def write_run(self, report: Report, rejects: Path | None) -> None:
        """A run's line replaces that of an earlier try, so a retried run ends with one."""
        totals = {
            f"rows_{count}": sum(getattr(destination, count) for destination in report.destinations)
            for count in ("new", "changed", "unchanged", "deleted")
        }
        texts = {"error": report.error and storable(report.error), "notes": list(map(storable, report.notes))}
        record: dict[str, Any] = report.to_json() | totals | texts | {"rejects": []}
        self._run(
            f"""
            with old_rejects as (
                delete from tablefeed.rejects where run in (
                    select run from tablefeed.runs where pipeline = :pipeline and rows_rejected > 0
                    and started_at < now() - interval '{REJECTS_KEPT_DAYS} days'))
            delete from tablefeed.runs where run = :run
                or (pipeline = :pipeline and started_at < now() - interval '{RUNS_KEPT_DAYS} days')
            """,
            run=report.run,
        )
        self._run(
            "insert into tablefeed.runs select * from jsonb_populate_record(null::tablefeed.runs, :record)",
            record=json.dumps(record),
        )
        if rejects:
            self._write_rejects(report.run, rejects)

    def _write_rejects(self, run: str, file: Path) -> None:
        with file.open(encoding="utf-8") as lines:
            kept = [json.loads(line).values() for line in islice(lines, REJECTS_KEPT_PER_RUN)]
        rows = [[cell[:REJECT_TEXT_KEPT] if isinstance(cell, str) else cell for cell in row] for row in kept]
        self._run(
            f"insert into tablefeed.rejects (run, {_REJECT_COLUMNS}) select :run, r->>0, r->>1, (r->>2)::bigint, "
            "r->>3, r->>4, r->>5, r->>6 from jsonb_array_elements(:rows) as r",
            run=run,
            rows=json.dumps(rows),
        )

    def write_batch(
        self, batch: Batch, report: Report, had_rows: bool, covered: Mapping[str, list[str]]
    ) -> None:
        """A batch that has loaded keeps that status, even if a later run of it fails.

        A batch that could not be opened was logged with a guessed time, which its reload corrects.
        """
        self._run(
            """
            insert into tablefeed.batches
            values (:pipeline, :batch, :time, :sequence, :location, :status, :had_rows, :run, :covered)
            on conflict (pipeline, batch) do update
            set status = excluded.status, had_rows = excluded.had_rows or batches.had_rows, run = excluded.run,
                batch_time = excluded.batch_time, sequence = excluded.sequence, location = excluded.location,
                covered = excluded.covered
            where batches.status <> 'loaded' or excluded.status = 'loaded'
            """,
            batch=batch.id,
            time=report.batch_time,
            sequence=batch.sequence,
            location=batch.location,
            status=report.status,
            had_rows=had_rows,
            covered=json.dumps(covered),
            run=report.run,
        )
        if batch.cursors and batch.location is None and report.status == "loaded":
            self._run(
                "insert into tablefeed.cursors values (:pipeline, :cursors) "
                "on conflict (pipeline) do update set cursors = excluded.cursors",
                cursors=json.dumps(batch.cursors),
            )

    def write_published(self, report: Report) -> None:
        self._run(
            "update tablefeed.runs set files = :files, unpublished = :unpublished where run = :run",
            files=report.files,
            unpublished=json.dumps(report.unpublished),
            run=report.run,
        )

    def _batches(self, condition: str, **parameters: object) -> list[LoggedBatch]:
        rows = self._run(
            "select batch, batch_time, location, status, run::text, covered from tablefeed.batches "
            f'where pipeline = :pipeline and {condition} order by batch_time, sequence, batch collate "C"',
            **parameters,
        )
        return [LoggedBatch(*row) for row in rows]


def read_runs(session: Session, condition: str, limit: int, **parameters: object) -> list[Report]:
    """Newest first. `condition` is SQL over tablefeed.runs."""
    records = session.run(
        f"select to_jsonb(runs) from tablefeed.runs where {condition} order by started_at desc limit {int(limit)}",
        **parameters,
    )
    reports = []
    for (record,) in records:
        known = {key: value for key, value in record.items() if key in _REPORT_FIELDS}
        rejects = read_rejects(session, record["run"], REJECTS_SHOWN) if record["rows_rejected"] else []
        reports.append(replace(Report.from_json(known | {"rejects": []}), rejects=rejects))
    return reports


def read_rejects(session: Session, run: str, limit: int = REJECTS_KEPT_PER_RUN) -> list[Reject]:
    query = (
        f"select {_REJECT_COLUMNS} from tablefeed.rejects where run = :run "
        f'order by file collate "C", line limit {int(limit)}'
    )
    return [Reject(*row) for row in session.run(query, run=run)]
