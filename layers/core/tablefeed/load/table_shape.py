"""Creates a destination table, or lets one that tablefeed created follow the data."""

from tablefeed.errors import RunError
from tablefeed.load.catalog import Table, describe
from tablefeed.load.database import Refusal, Session
from tablefeed.pipeline.model import table_parts
from tablefeed.pipeline.pgtype import BIGINT, NUMERIC
from tablefeed.read.engine import quoted
from tablefeed.read.typed import Typed, TypedColumn


def create(session: Session, table: Table, rows: Typed, key: list[str]) -> Table:
    if not rows.rows and rows.is_staged and not all(column.declared for column in rows.columns):
        names = ", ".join(column.name for column in rows.columns[:10])
        raise RunError(
            f"{rows.name} has a header ({names}) and no rows, so {table.name} cannot be created from it."
        )
    *schema, _ = map(quoted, table_parts(table.name))
    if schema and not session.value("select to_regnamespace(:name) is not null", name=schema[0]):
        session.run(
            "select pg_advisory_xact_lock(hashtextextended(:key, 0))", key=f"tablefeed schema {schema[0]}"
        )
        session.run(f"create schema if not exists {schema[0]}")
    definitions = [_definition(column) + " not null" * column.required for column in rows.columns]
    definitions += [f"primary key ({', '.join(map(quoted, key))})"] if key else []
    session.run(f"create table {table.sql} ({', '.join(definitions)})")
    session.run(
        "with dropped as (delete from tablefeed.tables where relation not in (select oid from pg_class)) "
        "insert into tablefeed.tables values (to_regclass(:name), :takes_new, :inferred)",
        name=table.sql,
        takes_new=not any(column.declared for column in rows.columns),
        inferred=[column.name for column in rows.columns if not column.declared],
    )
    return describe(session, table.name)


def follow(session: Session, table: Table, rows: Typed, notes: list[str]) -> Table:
    added = [column for column in rows.columns if column.name not in table.columns]
    changed = [c for c in rows.columns if c.name in table.columns and c.type != table.columns[c.name].type]
    for column in changed:
        # Typing has converted every other column; a mismatch here would be stored as garbage.
        assert (table.columns[column.name].type, column.type) == (BIGINT, NUMERIC), column
        try:
            session.run(f"alter table {table.sql} alter column {quoted(column.name)} type numeric")
        except Refusal as error:
            raise RunError(
                f"{table.name}.{column.name} must widen from bigint to numeric for this batch. {error} "
                "Drop what depends on the column, load again, and create it again."
            ) from error
        notes.append(f"{table.name}.{column.name} was widened from bigint to numeric; no value changed.")
    if added:
        session.run(f"alter table {table.sql} {', '.join(f'add column {_definition(c)}' for c in added)}")
        session.run(
            "update tablefeed.tables set inferred_columns = inferred_columns || cast(:names as text[]) "
            "where relation = to_regclass(:name)",
            names=[column.name for column in added if not column.declared],
            name=table.sql,
        )
        notes.append(f"{table.name} has new columns: {', '.join(map(_definition, added))}.")
    _check_unsent(table, rows, notes)
    return describe(session, table.name) if added or changed else table


def _check_unsent(table: Table, rows: Typed, notes: list[str]) -> None:
    sent = {column.name for column in rows.columns}
    unsent = [
        c for c in table.columns.values() if c.name not in sent and not c.has_default and not c.computed
    ]
    if not table.has_triggers and (needed := [column.name for column in unsent if column.required]):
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
