"""Decides what happens when a column's declared type differs from its type in the table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tablefeed.pgtype import MOMENT_TYPES, TEXT, TEXT_TYPES, PgType
from tablefeed.schema import ExistingColumn
from tablefeed.sql import quoted, quoted_table


def reconcile(
    table: str, columns: Sequence[ExistingColumn], declared: Mapping[str, PgType]
) -> tuple[list[ExistingColumn], list[str]]:
    """Returns the columns as they will be after the load, and a note for each that keeps its old type."""
    settled, notes = [], []
    for column in columns:
        wanted = declared.get(column.name)
        if wanted and column.follows(wanted):
            column = replace(column, type=wanted, inferred=False, is_empty=False)
        elif wanted and column.type:
            column = replace(column, is_empty=False)
            if wanted != column.type and not (wanted == TEXT and _holds_text(column)):
                notes.append(
                    f"{table}.{column.name} is declared as {wanted} and stored as {column.type}. To change the "
                    f"table, first rewrite any stored dates and numbers as in 2024-01-31 and 1234.5, and then run  "
                    f"{retyping(table, {column.name: wanted})}"
                )
        settled.append(column)
    return settled, notes


def retyping(table: str, types: Mapping[str, PgType]) -> str:
    """The ALTER TABLE statement. It fails on dates like 03/04/2024, which Postgres would read as 4 March."""

    def text(name: str, kind: PgType) -> str:
        guarded = f"regexp_replace({quoted(name)}::text, '^([0-9][0-9]?[^0-9])', E'ambiguous \\\\1')"
        return guarded if kind.name in MOMENT_TYPES else f"{quoted(name)}::text"

    changes = (
        f"alter {quoted(name)} type {kind} using {text(name, kind)}::{kind}" for name, kind in types.items()
    )
    return f"alter table {quoted_table(table)} {', '.join(changes)}"


def _holds_text(column: ExistingColumn) -> bool:
    """A pipeline cannot name an enum, so it declares one as text."""
    return bool(column.type and (column.type.name in TEXT_TYPES or column.type.labels is not None))
