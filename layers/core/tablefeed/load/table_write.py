"""Writes one destination table in its mode."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal

from tablefeed.errors import RunError
from tablefeed.load import sequences, table_shape
from tablefeed.load.catalog import Table, require
from tablefeed.load.copy import Copy, Progress
from tablefeed.load.database import Refusal, Session
from tablefeed.load.deletes import delete
from tablefeed.load.merge import drop_repeats, merge, same_key
from tablefeed.load.staging import Staged
from tablefeed.pipeline.model import Destination
from tablefeed.pipeline.settings import Amount
from tablefeed.read.engine import Engine, quoted
from tablefeed.read.names import NameIndex
from tablefeed.read.rejects import shown
from tablefeed.read.typed import ROW, Surprise, Typed
from tablefeed.report import Counts

_BAD_ROW = ("22", "23", "54", "P0")  # a value, a constraint, a size limit, a trigger's own exception


class TableWrite:
    """Its steps are apart so that tables with foreign keys between them can take turns."""

    def __init__(
        self,
        session: Session,
        destination: Destination,
        table: Table,
        rows: Typed,
        engine: Engine,
        notes: list[str],
    ) -> None:
        self._session, self._destination, self._engine, self._notes = session, destination, engine, notes
        self.table, self._rows = table, rows
        self.counts = Counts(destination.name, rejected=rows.rejected)
        self._names = [column.name for column in rows.columns]
        self._key, self._scope = self._find("key", destination.key), self._find("scope", destination.scope)
        self._staged: Staged | None = None
        self._is_fresh = False  # created or truncated in this transaction
        self._fewest = Decimal(0)

    def prepare(self, progress: Progress | None) -> None:
        session, destination = self._session, self._destination
        self._fewest = self._min_rows()
        if self._rows.rows is not None:
            self._refuse_too_few(self._rows.rows)
        if not self._names:
            return
        self._check_rights()
        if self.table.oid is None:
            self.table, self._is_fresh = table_shape.create(session, self.table, self._rows, self._key), True
        else:
            self.table = table_shape.follow(session, self.table, self._rows, self._notes)
        self._copy = Copy(self._rows, self._engine, progress)
        is_direct = not (
            self._scope or self.table.has_row_security or any(wire.as_text for wire in self._copy.wires)
        )
        if destination.mode in ("upsert", "sync") or not is_direct:
            with self._explaining():
                self._staged = Staged(session, self.table, self._copy)
            self._refuse_too_few(self._staged.rows)
        if self._staged and destination.mode in ("upsert", "sync"):
            self.counts.repeated = drop_repeats(session, self._staged, self._key)
            self._refuse_too_few(self._staged.rows - self.counts.repeated)

    def clear(self) -> None:
        session, table = self._session, self.table
        if self._is_fresh or table.oid is None:
            return
        if self._destination.mode == "sync" and not table.references:
            self._delete_absent()  # first, since a deleted row may hold a value that must be unique
        if self._destination.mode != "replace" or (self._scope and not self._staged):
            return
        # After TRUNCATE an older snapshot sees an empty table, unless the new rows come by COPY FREEZE.
        if (
            table.is_plain
            and "truncate" in table.rights
            and self._names
            and not (self._staged or table.references)
        ):
            self.counts.deleted = (
                session.value(f"select count(*) from {table.sql}") if "select" in table.rights else 0
            )
            session.run(f"truncate {table.sql}")
            self._is_fresh = True
        else:
            require(table, ["select", "delete"], "replace")
            scope = self._staged.in_scope(self._scope) if self._staged else "true"
            self.counts.deleted = delete(
                session, table, scope, "Use mode upsert or sync, which keep rows in place."
            )
        if not self._scope:
            sequences.restart(session, table)

    def fill(self) -> None:
        if not self._names:
            return
        session, table, counts = self._session, self.table, self.counts
        with self._explaining():
            if self._staged is None:
                counts.new = self._copy.into(session, table.sql, freeze=self._is_fresh)
                self._refuse_too_few(self._copy.sent)
            elif self._destination.mode in ("upsert", "sync"):
                merge(session, table, self._staged, self._key, counts)
            else:
                counts.new = self._staged.insert_into(session, table)
        counts.read = self._copy.sent + counts.rejected
        if dropped := self._copy.sent - counts.new - counts.changed - counts.unchanged - counts.repeated:
            self._notes.append(f"A trigger on {table.name} kept {dropped:,} of the rows out of it.")
            counts.unchanged += dropped
        sequences.move_past(session, table, self._names)

    def finish(self) -> None:
        if self._destination.mode == "sync" and self.table.references:
            self._delete_absent()  # last, when the batch's other tables have let go of these rows

    def _delete_absent(self) -> None:
        if self.table.oid is None or (self._scope and not self._staged):
            return
        condition = "true"
        if self._staged:
            keepers = [self._staged]
            if self._rows.rejected:
                if (rejected := self._rejected_keys()) is None:
                    self._notes.append(
                        f"Nothing was deleted from {self.table.name}: a rejected row's key is unknown."
                    )
                    return
                keepers.append(rejected)
            absent = (
                f"not exists (select from {rows.sql} as s where {same_key(self._key)})" for rows in keepers
            )
            condition = " and ".join([self._staged.in_scope(self._scope), *absent])
        elif self._rows.rejected:
            return
        self.counts.deleted = delete(
            self._session, self.table, condition, "Delete those first, or use mode upsert."
        )

    def _rejected_keys(self) -> Staged | None:
        relation = self._rows.rejected_relation
        unknown = " or ".join(f"{quoted(name)} is null" for name in self._key)
        if relation is None or self._engine.value(f"select count(*) from {relation} where {unknown}"):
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
            )
        return [name for name in found if name]

    def _check_rights(self) -> None:
        mode = self._destination.mode or ""
        rights = {"upsert": ["select", "update"], "sync": ["select", "update", "delete"]}.get(mode, [])
        supplies_ids = any(c.sequence and c.name in self._names for c in self.table.columns.values())
        require(self.table, rights or ["select"] * supplies_ids, mode)
        sequences.check_rights(self.table, self._names, restarts=mode == "replace" and not self._scope)

    def _min_rows(self) -> Decimal:
        setting = self._destination.min_rows or Amount(Decimal(self._destination.deletes))
        if not setting.is_share or self.table.oid is None:
            return (
                setting.number
                if not setting.is_share
                else Decimal(self._destination.deletes and setting.number > 0)
            )
        return (
            Decimal(0)
            if self._scope
            else setting.of(self._session.value(f"select count(*) from {self.table.sql}"))
        )

    def _refuse_too_few(self, rows: int) -> None:
        setting, fewest = self._destination.min_rows, self._fewest
        if setting and setting.is_share and self._scope and self._staged:
            in_scope = (
                f"select count(*) from {self.table.sql} as t where {self._staged.in_scope(self._scope)}"
            )
            fewest = setting.of(self._session.value(in_scope))
        if rows < fewest:
            found = f"{rows:,} row{'s' * (rows > 1)}" if rows else "no rows"
            raise RunError(
                f"{self._rows.name} has {found} for {self.table.name}, and {self._destination.mode} needs "
                f"{fewest.to_integral_value('ROUND_CEILING'):,} or more (min_rows: {setting or 1})."
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Adds the row that Postgres refused, which it knows only by its number in the COPY."""
        try:
            yield
        except Refusal as error:
            number = re.search(r"COPY .*?, \w+ (\d+)", error.context)
            if not error.state.startswith(_BAD_ROW) or not number:
                raise RunError(f"{self.table.name}: {error}") from error
            if not self._rows.is_staged:
                raise Surprise from error
            query = (
                f"select {ROW}, to_json(struct_pack(*columns(* exclude ({ROW})))) from {self._rows.relation}"
            )
            ordinal, values = self._engine.run(f"{query} limit 1 offset {int(number[1]) - 1}")[0]
            file, line, text = next(self._rows.places.describe([ordinal]))
            place = f"{file}, line {line}" if line else self._rows.name
            raise RunError(
                f"{place}: the row {shown(text or values, 300)} cannot go into {self.table.name}. {error}"
            ) from error
