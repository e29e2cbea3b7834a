"""Ranks the versions of a row by the column that says which is the newest."""

from dataclasses import dataclass

from tablefeed.errors import RunError
from tablefeed.messages import shown
from tablefeed.pgtype import TEXT_TYPES
from tablefeed.postgres.catalog import TableColumn
from tablefeed.postgres.session import Session
from tablefeed.postgres.temp_table import TempTable
from tablefeed.sql import quoted

_NUMBER = r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$"
_ISO_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]|$)"


@dataclass(frozen=True)
class Ranking:
    """SQL that orders a row's versions by one column. NULL is older than any value."""

    column: TableColumn
    as_text: bool  # the pipeline says that the values sort as they are written

    def rank(self, alias: str) -> str:
        value = f"{alias}.{quoted(self.column.name)}"
        if self.column.type.name not in TEXT_TYPES:
            return value
        if self.as_text:
            return f'{value} collate "C"'
        # As text, 9 would come after 10, and an offset would be ignored.
        return (
            f"case when {value} ~ '{_NUMBER}' then {value}::numeric "
            f"when {value} ~ '{_ISO_TIME}' then extract(epoch from {value}::timestamptz) end"
        )

    def is_older(self, one: str, other: str) -> str:
        return f"({self.rank(other)} is not null and ({self.rank(one)} >= {self.rank(other)}) is not true)"

    def refuse_unordered(self, session: Session, staged: TempTable, table: str) -> None:
        if self.column.type.name not in TEXT_TYPES:
            return
        value = f"s.{quoted(self.column.name)}"
        unordered = f"select {value} from {staged.sql} as s where {value} <> '' and {self.rank('s')} is null"
        if (example := session.value(f"{unordered} limit 1")) is not None:
            raise RunError(
                f"{table}.{self.column.name} decides which version of a row is the newest, and {shown(example)} "
                "cannot be put in order. Declare the column as a number or a time, or name another with  newest."
            )
