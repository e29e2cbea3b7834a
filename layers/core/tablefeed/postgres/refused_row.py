"""Finds the row that Postgres refused, which its error seldom names."""

import re
from collections.abc import Callable

from tablefeed.coerce.typed import ROW, Typed
from tablefeed.duck import Engine
from tablefeed.messages import shown
from tablefeed.postgres.session import FOREIGN_KEY_VIOLATION, Refusal, Session

ORDER = '"#order"'  # a row's number in the COPY, from 1

_BAD_ROW = ("22", "23", "54", "P0")  # a value, a constraint, a size limit, a trigger's own exception
_BY_POLICY = "42501"

Statement = Callable[[str], str]  # from a condition on ORDER to SQL that writes those rows


def is_about_a_row(error: Refusal, has_row_security: bool) -> bool:
    return error.state.startswith(_BAD_ROW) or (has_row_security and error.state == _BY_POLICY)


def number_in_copy(error: Refusal) -> int | None:
    """From a context such as `COPY t, line 7`. The word `line` is in the server's language."""
    found = re.search(r"^COPY .*?, \w+ (\d+)", error.context, re.MULTILINE)
    return int(found[1]) if found else None


def search(session: Session, statement: Statement, rows: int, error: Refusal) -> int | None:
    """Halves the rows until one is left, starting from the savepoint `rows`. The load has failed either way."""

    def fails(first: int, last: int) -> bool:
        session.run("rollback to savepoint rows")
        try:
            # Rows that pass stay, since the row at fault may be one that collides with them.
            session.run(f"{statement(f'{ORDER} between {first} and {last}')}; savepoint rows")
        except Refusal as other:
            return _fault(other) == _fault(error)
        return False

    first, last = 1, rows
    while first < last:
        middle = (first + last) // 2
        first, last = (first, middle) if fails(first, middle) else (middle + 1, last)
    return first if fails(first, first) else None


def _fault(error: Refusal) -> str:
    """Half of the rows may break the same foreign key only because their parents are in the other half."""
    return str(error) if error.state == FOREIGN_KEY_VIOLATION else error.summary


def describe_row(rows: Typed, number: int, engine: Engine) -> str:
    if not rows.is_numbered:
        return f"{rows.name}: a row"
    query = f"select {ROW}, to_json(struct_pack(*columns(* exclude ({ROW})))) from {rows.relation}"
    ordinal, values = engine.run(f"{query} limit 1 offset {number - 1}")[0]
    file, line, text = next(rows.places.describe([ordinal]))
    place = f"{file}, line {line}" if line else rows.name
    return f"{place}: the row {shown(text or values, 300)}"
