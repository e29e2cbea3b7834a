"""Writes one destination table in its mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tablefeed.errors import RunError
from tablefeed.load import culprit, sequences, table_shape
from tablefeed.load.catalog import Table, require
from tablefeed.load.copy import Copy, Progress
from tablefeed.load.database import Refusal, Session
from tablefeed.load.deletes import delete
from tablefeed.load.merge import drop_repeats, merge, same_key
from tablefeed.load.min_rows import MinRows
from tablefeed.load.staging import Staged
from tablefeed.pipeline.model import Destination
from tablefeed.read.engine import Engine, quoted
from tablefeed.read.names import NameIndex
from tablefeed.read.typed import Surprise, Typed
from tablefeed.report import Counts


class RowUnknownError(RunError):
    """COPY broke a rule that is checked at its end, such as a foreign key. Staging can find the row."""


class TableWrite:
    """Its steps are apart so that tables with foreign keys between them can take turns."""

    def __init__(
        self, session: Session, destination: Destination, table: Table, rows: Typed, engine: Engine
    ) -> None:
        self._session, self._destination, self._engine = session, destination, engine
        self.table, self._rows = table, rows
        self.counts = Counts(destination.name, rejected=rows.rejected)
        self.notes: list[str] = []
        self._names = [column.name for column in rows.columns]
        self._key, self._scope = self._find("key", destination.key), self._find("scope", destination.scope)
        self._merges = destination.mode in ("upsert", "sync")
        self._replaces_all = destination.mode == "replace" and not destination.scope
        self._min_rows = MinRows(destination)
        self._staged: Staged | None = None
        self._is_new = table.oid is None
        self._truncates = False
        self._in_scope = "true"

    def prepare(self, progress: Progress | None, always_stage: bool) -> None:
        session, rows = self._session, self._rows
        if not self._scope:
            self._min_rows.measure(session, self.table)
        if rows.rows is not None:
            self._min_rows.check(rows.name, rows.rows)
        if not self._names:
            return
        self._check_rights()
        self._copy = Copy(rows, self._engine, progress)
        is_direct = not (self._merges or self._scope or self.table.has_row_security or self._copy.needs_casts)
        # After TRUNCATE an older snapshot sees an empty table, unless the new rows come by COPY FREEZE.
        self._truncates = self._replaces_all and is_direct and self.table.can_truncate and not self._is_new
        if self._truncates and "select" in self.table.rights:
            self.counts.deleted = session.value(f"select count(*) from {self.table.sql}")
        if self._is_new:
            self.table = table_shape.create(session, self.table, rows, self._key)
            self.notes.append(f"Created the table {self.table.sql}; it holds this batch's rows alone.")
        else:
            scratch = None if self._truncates else self._engine.new_path()
            self.table = table_shape.follow(session, self.table, rows, self.notes, scratch)
        if always_stage or not is_direct:
            self._stage()

    def _stage(self) -> None:
        with self._explaining():
            self._staged = staged = Staged(self._session, self.table, self._copy)
        if self._scope:  # before repeats go, since the batch holds their values too
            self._in_scope = staged.note_scope(self._scope)
            self._min_rows.measure(self._session, self.table, self._in_scope)
        if self._merges:
            self.counts.repeated = drop_repeats(self._session, self.table, staged, self._key)
        self._min_rows.check(self._rows.name, staged.rows - self.counts.repeated)

    def clear(self) -> None:
        """The deletes of replace."""
        session, table = self._session, self.table
        if self._destination.mode != "replace" or not self._has_rows_to_delete:
            return
        if self._truncates:
            session.run(f"truncate {table.sql}")
        else:
            way_out = "Use mode upsert or sync, which keep rows in place."
            self.counts.deleted = delete(session, table, self._in_scope, way_out, rewritten=self._names)
        if self._replaces_all:
            sequences.restart(session, table)

    def fill(self) -> None:
        if not self._names:
            return
        session, table, counts = self._session, self.table, self.counts
        with self._explaining():
            if self._staged is None:
                counts.new = self._copy.into(session, table.sql, freeze=self._truncates or self._is_new)
                self._min_rows.check(self._rows.name, self._copy.sent)
            elif self._merges:
                merge(session, table, self._staged, self._key, counts)
            else:
                counts.new = self._staged.insert()
        counts.read = self._copy.sent + counts.rejected
        if dropped := self._copy.sent - counts.new - counts.changed - counts.unchanged - counts.repeated:
            self.notes.append(f"A trigger on {table.name} kept {dropped:,} of the rows out of it.")
            counts.unchanged += dropped

    def move_sequences(self) -> None:
        sequences.move_past(self._session, self.table, self._names)

    def delete_absent(self, lost_rows: bool) -> None:
        """The deletes of sync. `lost_rows` says that rows were rejected before a transform, too."""
        if self._destination.mode != "sync" or not self._has_rows_to_delete:
            return
        keepers = [self._staged] if self._staged else []
        if self._rows.rejected or lost_rows:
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
        return not self._is_new and bool(self._names or not self._destination.scope)

    def _rejected_keys(self) -> Staged | None:
        relation = self._rows.rejected_relation
        unknown = " or ".join(f"{quoted(name)} is null" for name in self._key)
        if not (relation and unknown) or self._engine.value(
            f"select count(*) from {relation} where {unknown}"
        ):
            return None
        keys = replace(
            self._rows, columns=[c for c in self._rows.columns if c.name in self._key], relation=relation
        )
        return Staged(self._session, self.table, Copy(keys, self._engine, None), purpose="rejects")

    def _find(self, setting: str, names: list[str]) -> list[str]:
        index = NameIndex(self._names) if names else None
        found = [index.find(name) for name in names if index]
        if self._names and None in found:
            missing = names[found.index(None)]
            raise RunError(
                f"The {setting} column {missing} of {self.table.name} is missing from the batch, "
                f"which has {', '.join(self._names[:30])}."
                + " Name each column by itself."
                * ("," in missing)
            )
        return [name for name in found if name]

    def _check_rights(self) -> None:
        mode = self._destination.mode or ""
        rights = {"upsert": ["select", "update"], "sync": ["select", "update", "delete"]}.get(mode, [])
        require(self.table, rights, mode)
        sequences.check_rights(self.table, self._names, restarts=self._replaces_all)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Refusal as error:
            plain = f"{self.table.name}: {error}"
            if not culprit.is_about_a_row(error, self.table.has_row_security):
                raise RunError(plain) from error
            if not self._rows.is_staged:
                raise Surprise from error  # streamed rows are gone, so only a second reading has the line
            number = error.row or culprit.number_in_copy(error)
            if number is None:
                raise (RunError if self._staged else RowUnknownError)(plain) from error
            row = culprit.describe_row(self._rows, number, self._engine)
            raise RunError(f"{row} cannot go into {self.table.name}. {error}") from error
