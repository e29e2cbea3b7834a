"""Checks that a published table has a replica identity, which Postgres needs to update or delete its rows."""

from typing import Literal

from tablefeed.errors import RunError
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.session import Session

Change = Literal["update", "delete"]

_LACKING = """
    with recursive family (member) as (
        select cast(:table as oid) union select inhrelid from pg_inherits join family on inhparent = member)
    select c.oid::regclass::text from pg_class as c join family on c.oid = member
    where relkind = 'r' and relreplident <> 'f' and pg_get_replica_identity_index(c.oid) is null and exists (
        select from pg_publication as p, pg_get_publication_tables(p.pubname::text) as published
        where p.pub{change} and (published.relid = c.oid or published.relid in (select pg_partition_ancestors(c.oid))))
    order by 1
"""


def check_identity(session: Session, table: Table, change: Change) -> list[str]:
    """Returns the statements that add a missing identity. Raises if tablefeed may not alter the table."""
    if not table.may_be_published:
        return []
    lacking = session.run(_LACKING.format(change=change), table=table.oid)
    statements = [f"alter table {name} replica identity full" for (name,) in lacking]
    if statements and not table.may_alter:
        raise RunError(
            f"{table.name} is in a publication and has no replica identity, so Postgres will not {change} its rows. "
            f"Give it a primary key, or have its owner run  {'; '.join(statements)}"
        )
    return statements


def ensure_identity(session: Session, table: Table, change: Change) -> None:
    for statement in check_identity(session, table, change):
        session.run(statement)
