"""upsert and sync: writes only the rows that differ from the table's."""

from tablefeed.load.catalog import Table, TableColumn
from tablefeed.load.database import Session
from tablefeed.load.staging import ORDER, Staged
from tablefeed.read.engine import quoted
from tablefeed.report import Counts

# For these, equal means the same. Others lack equality (json), or ignore a difference (citext, interval).
_COMPARED_AS_THEY_ARE = (
    *("text", "varchar", "smallint", "integer", "bigint", "numeric", "real", "double precision"),
    *("boolean", "date", "time", "timestamp", "timestamptz", "uuid", "bytea", "jsonb"),
)


def same_key(key: list[str], ours: str = "t", theirs: str = "s") -> str:
    return " and ".join(f"{ours}.{quoted(name)} = {theirs}.{quoted(name)}" for name in key)


def drop_repeats(session: Session, staged: Staged, key: list[str]) -> int:
    names = ", ".join(map(quoted, key))
    session.run(f"analyze {staged.sql} ({names})")
    return session.count(
        f"delete from {staged.sql} as s using (select {names}, max({ORDER}) as {ORDER} from {staged.sql} "
        f"group by {names} having count(*) > 1) as t where {same_key(key)} and s.{ORDER} < t.{ORDER}"
    )


def merge(session: Session, table: Table, staged: Staged, key: list[str], counts: Counts) -> None:
    """Unlike ON CONFLICT, this needs no unique index and takes no number from a sequence for an old row."""
    if not session.value(f"select exists (select from {table.sql})"):
        counts.new = staged.insert_into(session, table)
        return
    others = [table.columns[name] for name in staged.names if name not in key]
    differs = " or ".join(map(_differs, others)) or "false"
    is_new, changes = f"t.{quoted(key[0])} is null", f"{staged.sql}_changes"
    session.run(
        f'drop table if exists {changes}; create table {changes} on commit drop as select s.*, {is_new} as "#new" '
        f"from {staged.sql} as s left join {table.sql} as t on {same_key(key)} where {is_new} or {differs}; "
        f'analyze {changes} ({", ".join(map(quoted, key))}, "#new")'
    )
    new, counts.changed = session.run(
        f'select count(*) filter (where "#new"), count(distinct {ORDER}) filter (where not "#new") from {changes}'
    )[0]
    counts.unchanged = staged.rows - counts.repeated - new - counts.changed
    # Updates go first to free unique values, unless a changed row may point at a new one.
    inserts_first = any(reference.oid == table.oid for reference in table.references)
    for step in ("insert", "update") if inserts_first else ("update", "insert"):
        if step == "insert" and new:
            counts.new = staged.insert_into(session, table, f'{changes} where "#new"')
        elif step == "update" and counts.changed:
            assignments = ", ".join(f"{quoted(column.name)} = s.{quoted(column.name)}" for column in others)
            session.run(
                f'update {table.sql} as t set {assignments} from {changes} as s where not s."#new" and {same_key(key)}'
            )


def _differs(column: TableColumn) -> str:
    cast = "" if column.type.name in _COMPARED_AS_THEY_ARE else "::text"
    return f"t.{quoted(column.name)}{cast} is distinct from s.{quoted(column.name)}{cast}"
