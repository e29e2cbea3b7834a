"""Changes the types of a table's columns, without ever showing a reader an empty table."""

from collections.abc import Mapping
from pathlib import Path

from tablefeed.errors import RunError
from tablefeed.pgtype import PgType
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.session import Refusal, Session
from tablefeed.transform.declared_types import retyping

_IN_USE = "0A000"  # by a view, a policy or a generated column


def retype(session: Session, table: Table, types: Mapping[str, PgType], scratch: Path | None) -> None:
    """A plain ALTER TYPE rewrites every row, so a reader with an older snapshot would see an empty table.

    Instead, the rows are saved to `scratch` and restored with COPY FREEZE. Pass None if they need not be
    kept.
    """
    alter = retyping(table.name, types)
    if scratch and not (table.can_truncate and not table.has_triggers):
        raise RunError(
            "tablefeed cannot do that unseen by readers, as the table has triggers, row security, "
            f"child tables or a foreign key that points at it. At a quiet time, run  {alter}"
        )
    try:
        if scratch is None:
            session.run(f"truncate {table.sql}; {alter}")
            return
        session.run(f"lock table {table.sql} in access exclusive mode")
        with scratch.open("w+b") as rows:
            session.count(f"copy {table.sql} to stdout", rows)
            rows.seek(0)
            session.run(f"truncate {table.sql}; {alter}")
            session.count(f"copy {table.sql} from stdin (freeze)", rows)
    except Refusal as error:
        way_out = f"Drop what uses the column, run  {alter},  and create it again." * (error.state == _IN_USE)
        raise RunError(f"{error} {way_out}".strip()) from error
