"""Refuses a batch that is too small for its table, which is how a source's outage often looks."""

import math
from decimal import Decimal

from tablefeed.errors import RunError
from tablefeed.pipeline.model import Destination
from tablefeed.pipeline.settings import Amount
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.session import Session

GUARDED_FROM_ROWS = 100


def fewest_rows(destination: Destination, session: Session, table: Table, in_scope: str | None) -> int:
    """A share is of the rows that the batch could replace, which `in_scope` selects once it is known."""
    setting, held = _setting(destination), 0
    if setting.is_share and in_scope and table.oid is not None:
        held = session.value(f"select count(*) from {table.sql} as t where {in_scope}")
    return max(math.ceil(setting.of(held)), int(destination.deletes and setting.number > 0))


def refuse_too_few(destination: Destination, source: str, rows: int, fewest: int) -> None:
    if rows < fewest:
        raise RunError(
            f"{source} has {_counted(rows)} for {destination.name}, and {destination.mode} needs "
            f"{fewest:,} or more (min_rows: {_setting(destination)}). If that is right, lower min_rows."
        )


def refuse_shrinking(destination: Destination, source: str, held: int, left: int) -> None:
    if destination.min_rows is None and held >= GUARDED_FROM_ROWS and 10 * left < held:
        place = f"that scope of {destination.name}" if destination.scope else destination.name
        raise RunError(
            f"{source} would leave {_counted(left)} of the {held:,} in {place}, which is under a tenth. "
            f"If that is right, set  min_rows: {left}  or lower."
        )


def _setting(destination: Destination) -> Amount:
    return destination.min_rows or Amount(Decimal(destination.deletes))


def _counted(rows: int) -> str:
    return f"{rows:,} row{'s' * (rows > 1)}" if rows else "no rows"
