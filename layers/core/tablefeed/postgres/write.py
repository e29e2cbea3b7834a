"""Writes one destination table in its mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tablefeed.coerce.typed import Surprise, Typed
from tablefeed.duck import Engine
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.pipeline.model import Destination
from tablefeed.postgres import ddl, refused_row, rights, sequences
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.copy import Copy, Progress
from tablefeed.postgres.deletes import delete
from tablefeed.postgres.merge import disputed_key, drop_outdated, drop_repeats, has_repeats, merge, same_key
from tablefeed.postgres.min_rows import MinRows
from tablefeed.postgres.replica_identity import check_identity
from tablefeed.postgres.session import Refusal, Session
from tablefeed.postgres.temp_table import TempTable
from tablefeed.postgres.versions import Ranking
from tablefeed.report import Counts
from tablefeed.sql import quoted
from tablefeed.transform.conform import find_columns
from tablefeed.transform.recency import Recency


class RowUnknownError(RunError):
    """COPY broke a rule that is checked at its end, such as a foreign key. Staging can find the row."""


class TableWrite:
    """Its steps are apart so that tables with foreign keys between them can take turns."""

    def __init__(
        self,
        session: Session,
        destination: Destination,
        table: Table,
        rows: Typed,
        engine: Engine,
        recency: Recency,
        progress: Progress | None = None,
    ) -> None:
        self._session, self._destination, self._engine = session, destination, engine
        self.table, self._rows, self._recency = table, rows, recency
        self.counts = Counts(destination.name, rejected=rows.rejected)
        self.notes: list[str] = []
        self.names = [column.name for column in rows.columns]
        self._key, self._scope = (find_columns(rows, destination, setting) for setting in ("key", "scope"))
        self._newest = next(iter(find_columns(rows, destination, "newest")), recency.column)
        self._replaces_all = destination.clears and not destination.scope
        self._min_rows = MinRows(destination)
        self._staged: TempTable | None = None
        self._is_new = table.oid is None
        self._in_scope = "true"
        self._held = 0  # the rows that TRUNCATE removes
        self.spared_rows = False  # sync left rows as they were, on account of rejects
        self._copy = Copy(rows, engine, progress)
        is_compared = destination.merges or destination.scope
        self._is_direct = not (is_compared or table.has_row_security or self._copy.needs_casts)
        # After TRUNCATE an older snapshot sees an empty table, unless the new rows come by COPY FREEZE.
        can_freeze = self._is_direct and table.can_truncate and not self._is_new
        self._truncates = self._replaces_all and can_freeze

    def verify(self) -> None:
        """Refuses what must fail, and writes nothing."""
        session, table = self._session, self.table
        if self._is_new:
            rights.check_may_create(session, table.name)
        else:
            rights.check_mode_rights(self._destination, table, self.names, self._truncates)
            if self._destination.deletes and not self._truncates:
                check_identity(session, table, "delete")
        if not self._is_direct:
            rights.check_may_stage(table)
        if self.names:
            sequences.check_rights(table, self.names, restarts=self._replaces_all)
            ddl.check_unsent(table, self._rows, self.notes)

    def prepare(self, always_stage: bool, had_input: bool) -> None:
        session, rows = self._session, self._rows
        self.verify()
        if not self._scope:
            self._min_rows.measure(session, self.table)
        if rows.is_staged and rows.rows is not None:
            self._min_rows.check(rows.name, rows.rows)
        if self._truncates:
            self._count_held()
        if not self.names:
            return
        if self._is_new:
            self.table = ddl.create(session, self.table, rows, self._key, had_input)
            self.notes.append(f"Created the table {self.table.sql}; it holds this batch's rows alone.")
        else:
            scratch = None if self._truncates else self._engine.new_path()
            self.table = ddl.follow(session, self.table, rows, self.notes, scratch)
        if always_stage or not self._is_direct:
            self._stage()

    def _count_held(self) -> None:
        if "select" in self.table.rights:
            self.counts.deleted = self._held = self._session.value(f"select count(*) from {self.table.sql}")
        else:
            self._held = self._session.value(
                "select greatest(reltuples::bigint, pg_stat_get_live_tuples(oid)) from pg_class where oid = :table",
                table=self.table.oid,
            )

    def _stage(self) -> None:
        with self._explaining():
            self._staged = staged = TempTable(self._session, self.table, self._copy)
        self._check_count()
        if self._scope:  # before repeats go, since the batch holds their values too
            self._in_scope = staged.note_scope(self._scope)
            self._min_rows.measure(self._session, self.table, self._in_scope)
        if self._destination.merges:
            self._keep_newest(staged)
        else:
            self._min_rows.check(self._rows.name, staged.rows)

    def _check_count(self) -> None:
        """Every row that was read and not set aside must have reached Postgres."""
        expected, sent = self._rows.rows, self._copy.sent
        if expected not in (None, sent) and not self._rows.is_staged:
            raise Surprise
        if expected not in (None, sent):
            raise RunError(
                f"{self._rows.name} has {expected:,} rows for {self.table.name}, and {sent:,} reached it. "
                "This is a fault in tablefeed; please report it."
            )

    def _keep_newest(self, staged: TempTable) -> None:
        session, table, recency = self._session, self.table, self._recency
        ranking = Ranking(table.columns[self._newest], recency.as_text) if self._newest else None
        if ranking:
            ranking.refuse_unordered(session, staged, table.name)
        if has_repeats(session, table, staged, self._key):
            if recency.lost_field and (key := disputed_key(session, staged, self._key)) is not None:
                if not self._rows.is_staged:
                    raise Surprise  # staged rows can often be put in order
                raise RunError(
                    f"The key {shown(key)} of {table.name} comes with different values, and without "
                    f"{recency.lost_field} nothing says which are the newest. Keep that field as a column, "
                    "or name another with  newest."
                )
            self.counts.repeated = drop_repeats(session, staged, self._key, ranking)
        self._min_rows.check(self._rows.name, staged.rows - self.counts.repeated)
        # sync makes the table equal the batch, even where that is older.
        if ranking and not self._destination.deletes and not self._is_new:
            outdated = drop_outdated(session, table, staged, self._key, ranking)
            self.counts.repeated += outdated
            if outdated:
                self.notes.append(
                    f"{table.name} has a greater {self._newest} for {outdated:,} of the rows, and keeps its own."
                )

    def clear(self) -> None:
        """The deletes of replace."""
        session, table = self._session, self.table
        if not self._destination.clears or not self._has_rows_to_delete:
            return
        if self._truncates:
            session.run(f"truncate {table.sql}")
        else:
            way_out = "Use mode upsert or sync, which keep rows in place."
            self.counts.deleted = delete(session, table, self._in_scope, way_out, rewritten=self.names)
        if self._replaces_all:
            sequences.restart(session, table)

    def fill(self) -> None:
        if not self.names:
            return
        session, table, counts = self._session, self.table, self.counts
        with self._explaining():
            if self._staged is None:
                counts.new = self._copy.into(session, table.sql, freeze=self._truncates or self._is_new)
                self._check_count()
                self._min_rows.check(self._rows.name, self._copy.sent)
            elif self._destination.merges:
                merge(session, table, self._staged, self._key, counts)
            else:
                counts.new = self._staged.insert()
        counts.read = self._copy.sent + counts.rejected
        if dropped := self._copy.sent - counts.new - counts.changed - counts.unchanged - counts.repeated:
            self.notes.append(f"A trigger on {table.name} kept {dropped:,} of the rows out of it.")
            counts.unchanged += dropped

    def refuse_shrinking(self) -> None:
        counts = self.counts
        stayed = counts.changed + counts.unchanged + counts.rejected * self.spared_rows
        held = self._held or counts.deleted + stayed
        self._min_rows.check_shrinking(self._rows.name, held, left=counts.new + stayed)

    def move_sequences(self) -> None:
        sequences.move_past(self._session, self.table, self.names)

    def delete_absent(self, lost_rows: bool) -> None:
        """The deletes of sync. `lost_rows` says that rows were rejected before a transform, too."""
        if not (self._destination.merges and self._destination.deletes) or not self._has_rows_to_delete:
            return
        keepers = [self._staged] if self._staged else []
        if self._rows.rejected or lost_rows:
            self.spared_rows = True
            if (rejected := self._rejected_keys()) is None:
                self.notes.append(
                    f"Nothing was deleted from {self.table.name}: a rejected row's key is unknown."
                )
                return
            keepers.append(rejected)
        conditions = [
            self._in_scope,
            *(f"not exists (select from {rows.sql} as s where {same_key(self._key)})" for rows in keepers),
        ]
        self.counts.deleted = delete(
            self._session, self.table, " and ".join(conditions), "Delete those first, or use mode upsert."
        )

    @property
    def _has_rows_to_delete(self) -> bool:
        """A batch with no records has no columns either, and so no value in any scope."""
        return not self._is_new and bool(self.names or not self._destination.scope)

    def _rejected_keys(self) -> TempTable | None:
        relation = self._rows.rejected_relation
        unknown = " or ".join(f"{quoted(name)} is null" for name in self._key)
        if not (relation and unknown) or self._engine.value(
            f"select count(*) from {relation} where {unknown}"
        ):
            return None
        keys = replace(
            self._rows, columns=[c for c in self._rows.columns if c.name in self._key], relation=relation
        )
        return TempTable(self._session, self.table, Copy(keys, self._engine, None), purpose="rejects")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Refusal as error:
            plain = f"{self.table.name}: {error}"
            if not refused_row.is_about_a_row(error, self.table.has_row_security):
                raise RunError(plain) from error
            if not self._rows.is_staged:
                raise Surprise from error  # streamed rows are gone, so only a second reading has the line
            number = error.row or refused_row.number_in_copy(error)
            if number is None:
                raise (RunError if self._staged else RowUnknownError)(plain) from error
            row = refused_row.describe_row(self._rows, number, self._engine)
            raise RunError(f"{row} cannot go into {self.table.name}. {error}") from error
