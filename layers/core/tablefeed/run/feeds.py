"""Notices when a source's cursor and its tables no longer agree, which would double rows or leave them out."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tablefeed.batch import Batch
from tablefeed.errors import RunError, UsageError
from tablefeed.pipeline.model import Destination, Pipeline
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.session import Session
from tablefeed.run.log import RunLog
from tablefeed.run.storage import Storage
from tablefeed.sql import quoted_table

_FILENODE = "coalesce(pg_relation_filenode(to_regclass(:table)), 0)"  # 0 for a partitioned table


@dataclass(frozen=True)
class _Link:  # a row of tablefeed.feeds: this source has filled this table
    pipeline: str
    source: str
    relation: int
    filenode: int | None


def origin(pipeline: Pipeline, name: str) -> str:
    """The same for two sources that ask for the same rows, whatever they and their pipelines are called."""
    source = pipeline.sources[name]
    asked = [source.select, pipeline.variables, *(source.remote.identity if source.remote else [])]
    return hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode()).hexdigest()[:20]


def _parameters(pipeline: Pipeline, name: str) -> dict[str, str]:
    return {"pipeline": pipeline.name, "source": name, "origin": origin(pipeline, name)}


def former_cursors(session: Session, pipeline: Pipeline) -> dict[str, Any]:
    """The cursors that runs by hand saved for these sources, before they or the pipeline were renamed."""
    tables = [quoted_table(destination.table) for destination in pipeline.destinations if destination.table]
    query = (
        "select cursors -> source from tablefeed.feeds join tablefeed.cursors using (pipeline) "
        "where origin = :origin and (pipeline, source) <> (:pipeline, :source) and cursors -> source is not null "
        "and relation in (select to_regclass(name) from unnest(cast(:tables as text[])) as name)"
    )
    found = {}
    for name in pipeline.sources:
        for (cursor,) in session.run(query, tables=tables, **_parameters(pipeline, name)):
            found[name] = cursor
    if not found:
        raise UsageError(
            f"No source of {pipeline.name} has fed its tables under another name. Leave --renamed out."
        )
    return found


class Feed:
    """One source with a cursor, and the tables that take its rows."""

    def __init__(
        self,
        session: Session,
        storage: Storage,
        pipeline: Pipeline,
        batch: Batch,
        source: str,
        destinations: Sequence[Destination],
    ) -> None:
        self._session, self._storage, self._batch = session, storage, batch
        self._name, self._source, self._destinations = source, pipeline.sources[source], destinations
        self._log = RunLog(session, pipeline.name)
        self._names = _parameters(pipeline, source)
        self._taken_over: set[str] = set()  # tables that no longer hold what a former name loaded

    def check(self, tables: Mapping[str, Table]) -> list[str]:
        """Refuses a batch that would double rows or leave earlier ones out, and returns notes on lesser doubts."""
        found = self._session.run(
            "select pipeline, source, relation::oid, filenode from tablefeed.feeds "
            "where (pipeline, source) = (:pipeline, :source) or origin = :origin",
            **self._names,
        )
        links = [_Link(*link) for link in found]
        own = [link for link in links if (link.pipeline, link.source) == (self._batch.pipeline, self._name)]
        filled = [d for d in self._destinations if self._has_rows(tables[d.name])]
        appended = [d.name for d in filled if d.appends]
        if self._batch.goes_on_from == "former cursor":
            self._taken_over = {d.name for d in filled}
        else:
            for name in appended:
                self._refuse_doubling(tables[name], [link for link in links if link not in own])
        notes = []
        for destination in (d for d in self._destinations if d not in filled):
            self._taken_over.add(destination.name)
            if destination.backfill and self._name in self._batch.partial:
                notes += self._check_empty(tables[destination.name], own, appended)
        return notes

    def record(self, tables: Mapping[str, Table]) -> None:
        for destination in self._destinations:
            if (table := tables[destination.name]).oid is None:
                continue
            self._session.run(
                "with outdated as (delete from tablefeed.feeds where case when (pipeline, source) = (:pipeline, "
                ":source) then not exists (select from pg_class where oid = relation) "
                "else :takes_over and (relation, origin) = (to_regclass(:table), :origin) end) "
                "insert into tablefeed.feeds values (:pipeline, :source, to_regclass(:table), :origin, "
                f"case when {_holds_rows(table)} then {_FILENODE} end) on conflict (pipeline, source, relation) "
                "do update set origin = excluded.origin, filenode = excluded.filenode",
                table=table.sql,
                takes_over=destination.name in self._taken_over,
                **self._names,
            )

    def _has_rows(self, table: Table) -> bool:
        return table.oid is not None and bool(self._session.value(f"select {_holds_rows(table)}"))

    def _refuse_doubling(self, table: Table, others: list[_Link]) -> None:
        again = f"{self._name} starts from the beginning, so append would add its rows to {table.name} again"
        if self._batch.goes_on_from == "start":
            raise RunError(f"The source {again}. Truncate that table first, or use mode upsert.")
        former = next((o for o in others if o.relation == table.oid and o.filenode is not None), None)
        if not former or not self._began_afresh or (self._source.incremental and self._name in self._before):
            return
        if self._batch.location is None:
            fix = "run once with --renamed, which goes on from the old cursor"
        elif self._source.incremental:
            fix = "set incremental.start to the last value that was loaded, and skip this batch"
        else:
            fix = (
                "skip this batch, and load those of its files that are new with  tablefeed download  and  run"
            )
        raise RunError(
            f"The source {again}: they came before from the source {former.source} of the pipeline "
            f"{former.pipeline}. If one was renamed, give it its old name back, or {fix}. "
            f"To load everything anew, truncate {table.name} first."
        )

    def _check_empty(self, table: Table, own: list[_Link], appended: list[str]) -> list[str]:
        link = next((link for link in own if link.relation == table.oid), None)
        had_rows = link.filenode is not None if link else self._log.has_written_rows(table.name)
        if had_rows is False or not self._has_brought_rows(own) or self._began_afresh:
            return []
        problem = f"the source {self._name} brings only what is new, so its earlier rows will not come again"
        if self._batch.location is None:
            advice = "To fetch them, run once with --start-over."
        elif self._source.incremental:
            advice = "To fetch them, change incremental.start."
        else:
            advice = "To fetch them, set  take: all  for one run."
        if appended:
            advice += (
                f" That would add them to {appended[0]} twice, so truncate it too, "
                f"or give {table.name} a pipeline of its own."
            )
        # TRUNCATE changes the filenode. If an older version recorded none, the first one equals the oid.
        filenode = link.filenode if link else None if own else table.oid
        if had_rows and filenode and filenode == self._session.value(f"select {_FILENODE}", table=table.sql):
            return [f"All rows of {table.name} had been deleted, and {problem}. {advice}"]
        state = "is new" if not had_rows else "was truncated" if table.oid else "was dropped"
        raise RunError(
            f"{table.name} {state}, and {problem}. {advice} If the table needs only new rows, give it  "
            f"backfill: false{' and reload this batch' * bool(self._batch.location)}."
        )

    @cached_property
    def _before(self) -> dict[str, Any]:
        """The cursors of the last batch that brought rows."""
        if self._batch.location is None:
            return {} if self._batch.goes_on_from == "start" else self._log.cursors()
        if location := self._log.last_location_before(self._batch):
            with suppress(RunError):  # its manifest has expired
                return self._storage.batch_at(location).cursors
        return {}

    def _has_brought_rows(self, own: list[_Link]) -> bool:
        cursor = self._before.get(self._name, {})
        has_moved = any(any(section.values()) for section in cursor.values())
        return has_moved and (any(link.filenode for link in own) or self._log.has_loaded_rows())

    @property
    def _began_afresh(self) -> bool:
        assert self._source.remote
        before, after = self._before.get(self._name, {}), self._batch.cursors[self._name]
        parts = sum(part.source == self._name for part in self._batch.parts)
        return self._source.remote.started_afresh(before, after, parts)


def _holds_rows(table: Table) -> str:
    if "select" in table.rights:
        return f"exists (select from {table.sql})"
    return f"pg_relation_size({table.oid}) > 0 or {not table.is_plain}"
