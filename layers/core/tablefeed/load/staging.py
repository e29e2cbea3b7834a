"""A batch's rows in a temporary table, for what COPY alone cannot do."""

from tablefeed.errors import RunError
from tablefeed.load.catalog import Table
from tablefeed.load.copy import Copy
from tablefeed.load.database import Session
from tablefeed.read.engine import quoted
from tablefeed.read.rejects import shown

ORDER = '"#order"'


class Staged:
    """Its columns have the table's own types, so they compare as the table's do. It writes no WAL."""

    def __init__(self, session: Session, table: Table, copy: Copy, purpose: str = "rows") -> None:
        self.sql = f"pg_temp.tablefeed_{purpose}_{table.oid}"
        self.names = [wire.name for wire in copy.wires]
        as_text = [table.columns[wire.name] for wire in copy.wires if wire.as_text]
        columns = [
            f"{quoted(w.name)} {'text' if w.as_text else table.columns[w.name].base_type}" for w in copy.wires
        ]
        session.run(
            f"drop table if exists {self.sql}; create table {self.sql} "
            f"({', '.join(columns)}, {ORDER} bigint generated always as identity (cache 100000)) on commit drop"
        )
        self.rows = copy.into(session, self.sql)
        for column in as_text:
            # A cast to a type with a size rounds or cuts where COPY would refuse.
            name = quoted(column.name)
            altered = f"{name}::{column.base_type}::text <> {name}::{column.unbounded_type}::text"
            if column.base_type != column.unbounded_type:
                self._refuse_any(session, name, altered, f"{table.name}.{column.name}", column.base_type)
        if as_text:
            casts = (
                f"alter {quoted(c.name)} type {c.base_type} using {quoted(c.name)}::{c.base_type}"
                for c in as_text
            )
            session.run(f"alter table {self.sql} {', '.join(casts)}")

    def _refuse_any(self, session: Session, name: str, condition: str, column: str, column_type: str) -> None:
        if (value := session.value(f"select {name} from {self.sql} where {condition} limit 1")) is not None:
            raise RunError(
                f"{column}: {shown(value)} does not fit {column_type} without being rounded or cut."
            )

    def insert_into(self, session: Session, table: Table, rows: str | None = None) -> int:
        names = ", ".join(map(quoted, self.names))
        return session.count(
            f"insert into {table.sql} ({names}) overriding system value "
            f"select {names} from {rows or self.sql} order by {ORDER}"
        )

    def in_scope(self, scope: list[str]) -> str:
        """SQL over the table, as `t`. NULL counts as a value, and Postgres can hash the test that has none."""
        if not scope:
            return "true"
        ours, theirs = (", ".join(f"{alias}.{quoted(name)}" for name in scope) for alias in "ts")
        with_nulls = f"select distinct {theirs} from {self.sql} as s where num_nulls({theirs}) > 0"
        return (
            f"(({ours}) in (select distinct {theirs} from {self.sql} as s where num_nulls({theirs}) = 0) is true"
            f" or num_nulls({ours}) > 0 and row({ours})::text in (select s::text from ({with_nulls}) as s))"
        )
