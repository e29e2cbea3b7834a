"""Refuses a batch that is too small for its table, which is how a source's outage often looks."""

import math
from decimal import Decimal

from tablefeed.errors import RunError
from tablefeed.load.catalog import Table, require
from tablefeed.load.database import Session
from tablefeed.pipeline.model import Destination
from tablefeed.pipeline.settings import Amount


class MinRows:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._setting = destination.min_rows or Amount(Decimal(destination.deletes))
        self._fewest = self._from(0)

    def measure(self, session: Session, table: Table, in_scope: str = "true") -> None:
        """A share is of the rows that the batch could replace, so count them before any is written."""
        if self._setting.is_share and table.oid is not None:
            require(table, ["select"], "min_rows as a share")
            self._fewest = self._from(
                session.value(f"select count(*) from {table.sql} as t where {in_scope}")
            )

    def check(self, source: str, rows: int) -> None:
        if rows < self._fewest:
            found = f"{rows:,} row{'s' * (rows > 1)}" if rows else "no rows"
            raise RunError(
                f"{source} has {found} for {self._destination.name}, and {self._destination.mode} needs "
                f"{self._fewest:,} or more (min_rows: {self._setting}). If that is right, lower min_rows."
            )

    def _from(self, held: int) -> int:
        at_least_one = self._destination.deletes and self._setting.number > 0
        return max(math.ceil(self._setting.of(held)), int(at_least_one))
