"""Deletes rows, but never in a way that reaches into another table."""

from tablefeed.errors import RunError
from tablefeed.load.catalog import Table
from tablefeed.load.database import Refusal, Session
from tablefeed.read.engine import quoted
from tablefeed.read.rejects import shown

_FOREIGN_KEY_VIOLATION = "23503"


def delete(session: Session, table: Table, condition: str, way_out: str) -> int:
    """`condition` is SQL over the table, as `t`."""
    cascading = [reference for reference in table.references if reference.cascades]
    if cascading:
        # With the rows locked, nobody can start to point at one between the look and the delete.
        session.run(
            f"select count(*) from (select from {table.sql} as t where {condition} for update of t) as doomed"
        )
    for reference in cascading:
        if not reference.may_read:
            raise RunError(
                f"A delete from {table.name} would cascade into {reference.table}, which this role cannot read "
                "to make sure that it does not. Grant select on that table, or use mode upsert."
            )
        pairs = " and ".join(f"c.{quoted(theirs)} = t.{quoted(ours)}" for theirs, ours in reference.columns)
        children = reference.table
        if reference.oid == table.oid:
            children = f"(select * from {table.sql} as t where ({condition}) is not true)"
        key = ", ".join(f"t.{quoted(ours)}" for _, ours in reference.columns)
        example = session.value(
            f"select concat_ws(', ', {key}) from {table.sql} as t join {children} as c on {pairs} where {condition} limit 1"
        )
        if example is not None:
            raise RunError(
                f"A foreign key of {reference.table} points at rows of {table.name} that would be deleted, such as "
                f"{shown(example)}, and tablefeed never cascades into them. {way_out}"
            )
    try:
        return session.count(f"delete from {table.sql} as t where {condition}")
    except Refusal as error:
        if error.state == _FOREIGN_KEY_VIOLATION:
            raise RunError(
                f"A foreign key points at rows of {table.name} that would be deleted. {error} {way_out}"
            ) from error
        raise
