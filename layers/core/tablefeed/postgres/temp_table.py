"""A batch's rows in a temporary table, for what COPY alone cannot do."""

from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.postgres.catalog import Table, TableColumn
from tablefeed.postgres.copy import Copy
from tablefeed.postgres.exactness import first_altered, needs_proof
from tablefeed.postgres.refused_row import ORDER, Statement, describe_row, is_about_a_row, search
from tablefeed.postgres.session import Refusal, Session
from tablefeed.sql import quoted


class TempTable:
    """Its columns have the table's own types, so they compare as the table's do. It writes no WAL."""

    def __init__(self, session: Session, table: Table, copy: Copy, purpose: str = "rows") -> None:
        self.sql = f"pg_temp.tablefeed_{purpose}_{table.oid}"
        self._session, self._table, self._can_name_rows = session, table, copy.rows.is_numbered
        self.names = [wire.name for wire in copy.wires]
        as_text = [table.columns[wire.name] for wire in copy.wires if wire.as_text]
        columns = [
            f"{quoted(w.name)} {'text' if w.as_text else table.columns[w.name].base_type}" for w in copy.wires
        ]
        session.run(
            f"drop table if exists {self.sql}; create temp table {self.sql} "
            f"({', '.join(columns)}, {ORDER} bigint generated always as identity (cache 100000)) on commit drop"
        )
        self.rows = copy.into(session, self.sql, table.name).kept
        if as_text:
            self._cast(as_text, copy)

    def _cast(self, columns: list[TableColumn], copy: Copy) -> None:
        casts = {column.name: f"{quoted(column.name)}::{column.base_type}" for column in columns}
        retyped = (f"alter {quoted(c.name)} type {c.base_type} using {casts[c.name]}" for c in columns)

        def try_casts(rows: str) -> str:
            return f"select count(row({', '.join(casts.values())})) from {self.sql} where {rows}"

        if unproven := list(filter(needs_proof, columns)):
            self.write(try_casts)
        for column in unproven:
            assert self._table.oid
            if altered := first_altered(self._session, self.sql, column, self._table.oid):
                row = describe_row(copy.rows, altered.row, copy.engine)
                raise RunError(
                    f"{row} cannot go into {self._table.name}.{column.name}: "
                    f"{shown(altered.written, 100)} would be stored as {shown(altered.stored, 100)} in {altered.type}, "
                    "and may be rounded or cut. Write the value as Postgres prints it, or change the column's type."
                )
        self.write(try_casts, at_once=f"alter table {self.sql} {', '.join(retyped)}")

    def write(self, statement: Statement, at_once: str | None = None) -> int:
        """Runs it for all rows, and on a refusal finds the one at fault."""
        try:
            return self._session.count(
                f"savepoint rows; {at_once or statement('true')}; release savepoint rows"
            )
        except Refusal as error:
            if self._can_name_rows and is_about_a_row(error, self._table.has_row_security):
                error.row = search(self._session, statement, self.rows, error)
            raise

    def insert(self, source: str | None = None, condition: str = "true") -> int:
        names = ", ".join(map(quoted, self.names))
        insert = f"insert into {self._table.sql} ({names}) overriding system value"
        select = f"select {names} from {source or self.sql} where {condition}"
        return self.write(lambda rows: f"{insert} {select} and {rows} order by {ORDER}")

    def note_scope(self, scope: list[str]) -> str:
        """SQL: whether the row `t` is in the batch's scopes. NULLs are tested apart, so the rest can be hashed."""
        ours, theirs = (", ".join(f"{alias}.{quoted(name)}" for name in scope) for alias in "ts")
        values = f"{self.sql}_scope"
        self._session.run(
            f"drop table if exists {values}; create temp table {values} on commit drop as "
            f"select distinct {theirs} from {self.sql} as s; analyze {values}"
        )
        return (
            f"(({ours}) in (select {theirs} from {values} as s where num_nulls({theirs}) = 0) is true"
            f" or num_nulls({ours}) > 0 and row({ours})::text in (select row({theirs})::text from {values} as s))"
        )
