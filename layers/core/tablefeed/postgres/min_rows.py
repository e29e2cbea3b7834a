"""Refuses a batch that is too small for its table, which is how a source's outage often looks."""

import math
from decimal import Decimal

from tablefeed.errors import RunError
from tablefeed.pipeline.model import Destination
from tablefeed.pipeline.settings import Amount
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.session import Session

GUARDED_FROM_ROWS = 100


class MinRows:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._setting = destination.min_rows or Amount(Decimal(destination.deletes))
        self._fewest = self._from(0)

    def measure(self, session: Session, table: Table, in_scope: str = "true") -> None:
        """A share is of the rows that the batch could replace, so count them before any is written."""
        if self._setting.is_share and table.oid is not None:
            self._fewest = self._from(
                session.value(f"select count(*) from {table.sql} as t where {in_scope}")
            )

    def check(self, source: str, rows: int) -> None:
        if rows < self._fewest:
            raise RunError(
                f"{source} has {_counted(rows)} for {self._destination.name}, and {self._destination.mode} needs "
                f"{self._fewest:,} or more (min_rows: {self._setting}). If that is right, lower min_rows."
            )

    def check_shrinking(self, source: str, held: int, left: int) -> None:
        destination = self._destination
        if destination.min_rows is None and held >= GUARDED_FROM_ROWS and 10 * left < held:
            place = f"that scope of {destination.name}" if destination.scope else destination.name
            raise RunError(
                f"{source} would leave {_counted(left)} of the {held:,} in {place}, which is under a tenth. "
                f"If that is right, set  min_rows: {left}  or lower."
            )

    def _from(self, held: int) -> int:
        at_least_one = self._destination.deletes and self._setting.number > 0
        return max(math.ceil(self._setting.of(held)), int(at_least_one))


def _counted(rows: int) -> str:
    return f"{rows:,} row{'s' * (rows > 1)}" if rows else "no rows"
