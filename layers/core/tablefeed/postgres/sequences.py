"""Keeps a table's serial and identity columns in step with what a load writes."""

from tablefeed.errors import RunError
from tablefeed.postgres.catalog import Table, TableColumn, require
from tablefeed.postgres.session import Session
from tablefeed.sql import quoted


def _numbered(table: Table) -> list[TableColumn]:
    return [column for column in table.columns.values() if column.sequence]


def check_rights(table: Table, supplied: list[str], restarts: bool) -> None:
    for column in _numbered(table):
        if column.name in supplied:
            require(table, ["select"], f"Supplying {column.name}")
        if column.name in supplied and not column.may_set_sequence:
            raise RunError(
                f"The batch supplies {table.name}.{column.name}, so its sequence must move past those values. "
                f"Have its owner run  grant usage, update on sequence {column.sequence} to ROLE."
            )
        # setval needs no ownership, but it is not used here because a rollback does not undo it.
        if column.name not in supplied and restarts and not (table.is_owned or table.has_row_security):
            raise RunError(
                f"replace restarts the numbers of {table.name}.{column.name}, which only the table's owner may do. "
                f"Run  alter table {table.sql} owner to ROLE,  or use mode sync."
            )


def restart(session: Session, table: Table) -> None:
    """Restarts the sequences, except under row security: hidden rows remain, and keep their numbers."""
    for column in _numbered(table) if table.is_owned and not table.has_row_security else []:
        session.run(f"alter sequence {column.sequence} restart")


def move_past(session: Session, table: Table, supplied: list[str]) -> None:
    """Moves sequences past the batch's values, so no later insert reuses one. A rollback does not undo it."""
    for column in _numbered(table):
        if column.name in supplied:
            session.run(
                "select setval(seqrelid, highest) from pg_sequence, "
                f"(select max({quoted(column.name)}) as highest from {table.sql}) as batch "
                "where seqrelid = to_regclass(:sequence) and seqincrement > 0 and highest <= seqmax "
                "and highest >= coalesce(pg_sequence_last_value(seqrelid), seqstart)",
                sequence=column.sequence,
            )
