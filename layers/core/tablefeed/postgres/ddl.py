"""Creates a destination table, and adds or retypes columns in one that tablefeed created."""

from pathlib import Path

from tablefeed.coerce.typed import Typed, TypedColumn
from tablefeed.errors import RunError
from tablefeed.postgres.catalog import Table, describe
from tablefeed.postgres.column_types import change_types, note_declared, update_entry
from tablefeed.postgres.session import Session, advisory
from tablefeed.sql import literal, quoted, table_parts


def create(session: Session, table: Table, rows: Typed, key: list[str], had_input: bool) -> Table:
    """`had_input` means that the sources had rows, so the columns can be trusted even if none are left."""
    if not had_input and rows.rows == 0 and not all(column.declared for column in rows.columns):
        names = ", ".join(column.name for column in rows.columns[:10])
        raise RunError(
            f"{rows.name} has a header ({names}) and no rows, so {table.name} cannot be created from it."
        )
    for schema in table_parts(table.name)[:-1]:
        _create_schema(session, schema)
    definitions = [_definition(column) + " not null" * column.required for column in rows.columns]
    definitions += [f"primary key ({', '.join(map(quoted, key))})"] if key else []
    identity = "" if key else f"; alter table {table.sql} replica identity full"  # for a publication
    session.run(f"create table {table.sql} ({', '.join(definitions)}){identity}")
    session.run(
        "with dropped as (delete from tablefeed.tables where relation in (select relation from tablefeed.tables "
        "where not exists (select from pg_class where oid = relation) for update skip locked)) "
        "insert into tablefeed.tables values (to_regclass(:name), :takes_new, :inferred)",
        name=table.sql,
        takes_new=not any(column.declared for column in rows.columns),
        inferred=[column.name for column in rows.columns if not column.declared],
    )
    table = describe(session, table.name)
    note_declared(session, table, rows.columns)
    return table


def _create_schema(session: Session, name: str) -> None:
    """Reads pg_namespace, since Postgres's cache would miss a schema created while waiting for the lock."""
    exists = f"select exists (select from pg_namespace where nspname = {literal(name)})"
    if not session.value(exists):
        session.run(advisory("pg_advisory_xact_lock", literal(f"tablefeed schema {name}")))
        if not session.value(exists):
            session.run(f"create schema {quoted(name)}")


def follow(session: Session, table: Table, rows: Typed, notes: list[str], scratch: Path | None) -> Table:
    """`scratch` is a file for the table's rows while a type changes, or None if they need not be kept."""
    added = [column for column in rows.columns if column.name not in table.columns]
    changed = [c for c in rows.columns if c.name in table.columns and c.type != table.columns[c.name].type]
    if changed:
        notes += change_types(session, table, changed, scratch)
    if added:
        session.run(f"alter table {table.sql} {', '.join(f'add column {_definition(c)}' for c in added)}")
        names = [column.name for column in added if not column.declared]
        update_entry(session, table, "inferred_columns = inferred_columns || cast(:value as text[])", names)
        notes.append(f"{table.name} has new columns: {', '.join(map(_definition, added))}.")
    note_declared(session, table, rows.columns)
    return describe(session, table.name) if added or changed else table


def check_unsent(table: Table, rows: Typed, notes: list[str]) -> None:
    sent = {column.name for column in rows.columns}
    unsent = [
        c for c in table.columns.values() if c.name not in sent and not c.has_default and not c.computed
    ]
    if needed := [name for name in table.needed_columns if name not in sent]:
        raise RunError(
            f"{table.name} cannot do without {', '.join(needed)}, which is missing from {rows.name}. "
            "Supply it, or give the column a default."
        )
    if unsent:
        notes.append(
            f"{rows.name} has no {', '.join(c.name for c in unsent)}, so new rows of {table.name} have NULL there."
        )


def _definition(column: TypedColumn) -> str:
    return f"{quoted(column.name)} {column.type}"
