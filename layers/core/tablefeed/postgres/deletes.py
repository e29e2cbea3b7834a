"""Deletes rows, but never in a way that reaches into another table."""

from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.postgres.catalog import Reference, Table, require
from tablefeed.postgres.replica_identity import check_identity, ensure_identity
from tablefeed.postgres.session import FOREIGN_KEY_VIOLATION, Refusal, Session
from tablefeed.sql import quoted


def check_may_delete(session: Session, table: Table, rewritten: list[str] | None = None) -> None:
    unguarded = _unguarded(table, rewritten)
    require(table, ["update"] * bool(unguarded), "Deleting rows that a foreign key may point at")
    for reference in unguarded:
        if not reference.may_read:
            raise RunError(
                f"A delete from {table.name} could reach into {reference.table}, which this role cannot read "
                "to make sure that it does not. Grant select on that table, or use mode upsert."
            )
    check_identity(session, table, "delete")


def _unguarded(table: Table, rewritten: list[str] | None) -> list[Reference]:
    """The foreign keys with which Postgres would allow a harmful delete.

    Some cascade. Others point at a generated id, and would end up at whichever new row gets the old number.
    """
    return [
        reference
        for reference in table.references
        if reference.cascades or (rewritten and any(ours not in rewritten for _, ours in reference.columns))
    ]


def delete(
    session: Session, table: Table, condition: str, way_out: str, rewritten: list[str] | None = None
) -> int:
    """`condition` is SQL over the table, as `t`. `rewritten` names the columns with which rows will come back."""
    unguarded = _unguarded(table, rewritten)
    ensure_identity(session, table, "delete")
    doomed = f"from {table.sql} as t where {condition}"
    if unguarded:
        # With the rows locked, nobody can start to point at one between the look and the delete.
        session.run(f"select count(*) from (select {doomed} for update of t) as doomed")
    for reference in unguarded:
        _refuse_children(session, table, reference, condition, way_out)
    try:
        deleted = session.count(f"delete {doomed}")
    except Refusal as error:
        if error.state != FOREIGN_KEY_VIOLATION:
            raise RunError(f"Rows of {table.name} cannot be deleted. {error}") from error
        raise RunError(
            f"A foreign key points at rows of {table.name} that would be deleted. {error} {way_out}"
        ) from error
    if table.has_row_security and session.value(f"select exists (select {doomed})"):
        raise RunError(
            f"Row security on {table.name} shows this role rows that it may not delete. "
            "Add a policy for delete, or use mode upsert."
        )
    return deleted


def _refuse_children(
    session: Session, table: Table, reference: Reference, condition: str, way_out: str
) -> None:
    pairs = " and ".join(f"c.{quoted(theirs)} = t.{quoted(ours)}" for theirs, ours in reference.columns)
    children = reference.table
    if reference.oid == table.oid:
        children = f"(select * from {table.sql} as t where ({condition}) is not true)"
    key = ", ".join(f"t.{quoted(ours)}" for _, ours in reference.columns)
    example = session.value(
        f"select concat_ws(', ', {key}) from {table.sql} as t join {children} as c on {pairs} "
        f"where {condition} limit 1"
    )
    if example is not None:
        raise RunError(
            f"A foreign key of {reference.table} points at rows of {table.name} that would be deleted, such as "
            f"{shown(example)}, and tablefeed never cascades into them. {way_out}"
        )
