"""Changes column types in tables that tablefeed created: for first values, a new declaration, or to widen."""

import json
from collections.abc import Sequence
from pathlib import Path

from tablefeed.coerce.decimal_mark import AMBIGUOUS
from tablefeed.coerce.typed import TypedColumn
from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.pgtype import BIGINT, NUMBER_TYPES, NUMERIC
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.retype import retype
from tablefeed.postgres.session import Refusal, Session
from tablefeed.sql import quoted
from tablefeed.transform.declared_types import retyping

MAX_REWRITTEN_BYTES = 10**9  # optional changes skip larger tables, to save the load's time and disk

_GLANCED_ROWS = 1000


class TypeKept(Exception):
    """These columns must keep their types. This is no failure: the batch is read again in those types."""

    def __init__(self, table: Table, columns: Sequence[TypedColumn], why: str | None) -> None:
        self._table, self._columns = table, columns
        self.notes = [
            f"{table.name}.{column.name} stays {table.columns[column.name].type}, not {column.type}. {why}"
            for column in columns
            if why
        ]

    def record(self, session: Session) -> None:
        """Records the attempt, so that no later load tries the same change."""
        _record_filled(session, self._table, [column.name for column in self._columns])
        note_declared(session, self._table, self._columns)


def glance_at_empty_columns(session: Session, table: Table) -> None:
    """Records which columns have a value in the first rows. Others are scanned only before a type change."""
    if (names := table.empty_columns) and "select" in table.rights:
        counts = ", ".join(f"count({quoted(name)})" for name in names)
        found = session.run(f"select {counts} from (select * from {table.sql} limit {_GLANCED_ROWS}) as t")[0]
        _record_filled(session, table, [name for name, count in zip(names, found, strict=True) if count])


def note_declared(session: Session, table: Table, columns: Sequence[TypedColumn]) -> None:
    new = {
        column.name: [*seen, str(column.type)]
        for column in columns
        if column.declared and str(column.type) not in (seen := table.declared_types.get(column.name, []))
    }
    if new and table.may_alter:
        assignment = "declared_types = declared_types || cast(:value as jsonb)"
        update_entry(session, table, assignment, json.dumps(new))


def change_types(
    session: Session, table: Table, changed: Sequence[TypedColumn], scratch: Path | None
) -> list[str]:
    """Returns notes for the report. `scratch` is None if the table's rows need not be kept."""
    known = {column.name: column for column in table.shape.columns or ()}
    declared = [c for c in changed if c.declared and known[c.name].follows(c.type)]
    first = [c for c in changed if c not in declared and known[c.name].is_empty]
    widened = [c for c in changed if c not in declared and c not in first]
    for column in widened:
        # Typing has converted every other column; a mismatch here would be stored as garbage.
        assert (table.columns[column.name].type, column.type) == (BIGINT, NUMERIC), column
    if optional := [*declared, *first]:
        # Check before locking, so that readers do not wait for a change that will not happen.
        _require_safe(session, table, declared if scratch else [], first, scratch)
        session.run(f"lock table {table.sql} in access exclusive mode")
        _require_safe(session, table, declared if scratch else [], first, scratch)
    try:
        retype(session, table, {column.name: column.type for column in changed}, scratch)
    except RunError as error:
        if optional:
            raise TypeKept(table, optional, str(error)) from error
        names = ", ".join(f"{table.name}.{column.name}" for column in widened)
        raise RunError(f"{names} must widen from bigint to numeric. {error}") from error
    if declared:
        rest = "select name from unnest(inferred_columns) as name where name <> all(cast(:value as text[]))"
        update_entry(
            session, table, f"inferred_columns = array({rest})", [column.name for column in declared]
        )
    return [
        *(f"{table.name}.{c.name} was widened from bigint to numeric; no value changed." for c in widened),
        *(f"{table.name}.{c.name} has its first values, and is now {c.type}." for c in first),
        *(f"{table.name}.{c.name} is now {c.type}, as declared; no value changed." for c in declared),
    ]


def _require_safe(
    session: Session,
    table: Table,
    declared: Sequence[TypedColumn],
    first: Sequence[TypedColumn],
    scratch: Path | None,
) -> None:
    rows = f"select from {table.sql}"
    filled = [c for c in first if session.value(f"select exists ({rows} where {quoted(c.name)} is not null)")]
    if filled:
        raise TypeKept(table, filled, None)
    if scratch and session.value(f"select pg_total_relation_size({table.oid})") > MAX_REWRITTEN_BYTES:
        statement = retyping(table.name, {column.name: column.type for column in [*declared, *first]})
        why = f"The table is too large to change during a load. At a quiet time, run  {statement}"
        raise TypeKept(table, [*declared, *first], why)
    for column in declared:
        if why_not := _why_lossy(session, table, column):
            raise TypeKept(table, [column], why_not)


def _why_lossy(session: Session, table: Table, column: TypedColumn) -> str | None:
    """Why the new type would change a stored value, or None if every value survives a cast there and back."""
    name, old = quoted(column.name), table.columns[column.name]
    altered = f"{name}::text::{column.type}::text::{old.base_type} is distinct from {name}"
    if {old.type.name, column.type.name} <= set(NUMBER_TYPES):  # 5 and 5.00 are one number
        altered = f"{name}::text::{column.type}::text::numeric <> {name}::text::numeric"
    elif column.type.name in NUMBER_TYPES:  # it may be text because 1.234 is ambiguous
        altered += f" or {name}::text ~ '^{AMBIGUOUS}$'"
    if column.type.name in ("timestamptz", "timetz") and old.type.name in ("date", "timestamp", "time"):
        altered = f"{name} is not null"  # it would gain the session's zone
    try:
        value = session.value(f"select {name}::text from {table.sql} where {altered} limit 1")
    except Refusal as error:
        return str(error)
    return None if value is None else f"Its value {shown(value)} would change."


def _record_filled(session: Session, table: Table, names: list[str]) -> None:
    if names:
        table.filled += names
        update_entry(session, table, "filled_columns = :value", table.filled)


def update_entry(session: Session, table: Table, assignment: str, value: object) -> None:
    """Changes the table's row in tablefeed.tables. `assignment` is SQL that uses :value."""
    update = f"update tablefeed.tables set {assignment} where relation = to_regclass(:table)"
    session.run(update, value=value, table=table.sql)
