"""Matches a batch's rows with a table's by key, and writes only those that differ."""

from tablefeed.errors import RunError
from tablefeed.pgtype import MOMENT_TYPES, NUMBER_TYPES, TEXT_TYPES
from tablefeed.postgres.catalog import Table, TableColumn
from tablefeed.postgres.refused_row import ORDER
from tablefeed.postgres.replica_identity import ensure_identity
from tablefeed.postgres.session import Session
from tablefeed.postgres.temp_table import TempTable
from tablefeed.postgres.versions import Ranking
from tablefeed.postgres.write import Changes, Write
from tablefeed.sql import quoted

# Other types are compared as text: they lack equality (json), or can ignore a difference (citext, a collation).
_COMPARED_AS_THEY_ARE = (*NUMBER_TYPES, *MOMENT_TYPES, "boolean", "time", "uuid", "bytea", "jsonb")


def same_key(key: list[str]) -> str:
    return " and ".join(f"t.{quoted(name)} = s.{quoted(name)}" for name in key)


def has_repeats(session: Session, table: Table, staged: TempTable, key: list[str]) -> bool:
    """False only if no key is repeated."""
    can_hash = all(table.columns[name].type.name in (*_COMPARED_AS_THEY_ARE, *TEXT_TYPES) for name in key)
    names = ", ".join(map(quoted, key))
    session.run(f"analyze {staged.sql} ({names})")
    # Most batches repeat no key, and sorting hashes shows that several times faster than grouping would.
    hashes = f"select count(distinct hash_record_extended(row({names}), 0)) from {staged.sql}"
    return not can_hash or session.value(hashes) != staged.rows


def disputed_key(session: Session, staged: TempTable, key: list[str]) -> str | None:
    """A key that comes with different values."""
    names, row = ", ".join(map(quoted, key)), ", ".join(map(quoted, staged.names))
    example: str | None = session.value(
        f"select concat_ws(', ', {names}) from {staged.sql} group by {names} "
        f"having count(distinct row({row})::text) > 1 limit 1"
    )
    return example


def drop_repeats(session: Session, staged: TempTable, key: list[str], ranking: Ranking | None) -> int:
    """Keeps the newest row of each key, and of equally new ones the last."""
    names = ", ".join(f"s.{quoted(name)}" for name in key)
    newest_first = f"{ranking.rank('s')} desc nulls last, " if ranking else ""
    places = f"row_number() over (partition by {names} order by {newest_first}{ORDER} desc)"
    return session.count(
        f"delete from {staged.sql} where {ORDER} in "
        f"(select {ORDER} from (select {ORDER}, {places} as place from {staged.sql} as s) as t where place > 1)"
    )


def drop_outdated(session: Session, table: Table, staged: TempTable, key: list[str], ranking: Ranking) -> int:
    """Drops the rows of which the table has a newer version."""
    return session.count(
        f"delete from {staged.sql} as s using {table.sql} as t where {same_key(key)} and {ranking.is_older('s', 't')}"
    )


def merge(write: Write, staged: TempTable) -> Changes:
    """Unlike ON CONFLICT, this needs no unique index and takes no number from a sequence for an old row."""
    session, table, key = write.session, write.table, write.key
    if not session.value(f"select exists (select from {table.sql})"):
        inserted = staged.insert()
        return Changes(new=inserted, dropped=staged.rows - write.repeated - inserted)
    others = [table.columns[name] for name in staged.names if name not in key]
    differs = " or ".join(map(_differs, others)) or "false"
    is_new, changes = f"t.{quoted(key[0])} is null", f"{staged.sql}_changes"
    session.run(
        f'drop table if exists {changes}; create temp table {changes} on commit drop as select s.*, {is_new} as "#new" '
        f"from {staged.sql} as s left join {table.sql} as t on {same_key(key)} where {is_new} or {differs}; "
        f'analyze {changes} ({", ".join(map(quoted, key))}, "#new")'
    )
    new, changed = session.run(
        f'select count(*) filter (where "#new"), count(distinct {ORDER}) filter (where not "#new") from {changes}'
    )[0]
    inserted = updated = 0
    # Updates go first to free unique values, unless a changed row may point at a new one.
    inserts_first = any(reference.oid == table.oid for reference in table.references)
    for step in ("insert", "update") if inserts_first else ("update", "insert"):
        if step == "insert" and new:
            inserted = staged.insert(changes, '"#new"')
        elif step == "update" and changed:
            updated = min(changed, _update(write, staged, changes, others))
            if table.has_row_security and updated < changed:
                raise RunError(
                    f"Row security on {table.name} shows this role rows that it may not update. "
                    "Add a policy for update."
                )
    return Changes(new=inserted, changed=updated, dropped=new + changed - inserted - updated)


def _update(write: Write, staged: TempTable, changes: str, columns: list[TableColumn]) -> int:
    session, table, key = write.session, write.table, write.key
    ensure_identity(session, table, "update")
    matched = f'not s."#new" and {same_key(key)}'
    for column in (column for column in columns if column.always_numbered):
        name = quoted(column.name)
        pairs = f"select t.{name}, s.{name} from {table.sql} as t, {changes} as s where {matched}"
        for old, new in session.run(f"{pairs} and {_differs(column)} limit 1"):
            raise RunError(
                f"{table.name}.{column.name} is generated always, and the batch would change {old} to {new}. "
                "Leave the column out, or make it generated by default."
            )
    assignments = ", ".join(
        f"{quoted(c.name)} = s.{quoted(c.name)}" for c in columns if not c.always_numbered
    )
    update = f"update {table.sql} as t set {assignments} from {changes} as s where {matched}"
    return staged.write(lambda rows: f"{update} and {rows}")


def _differs(column: TableColumn) -> str:
    cast = "" if column.type.name in _COMPARED_AS_THEY_ARE else '::text collate "C"'
    return f"t.{quoted(column.name)}{cast} is distinct from s.{quoted(column.name)}{cast}"
