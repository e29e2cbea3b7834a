"""What a mode is given, what it gives back, and the steps that it can fill in."""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from operator import add

from tablefeed.coerce.typed import Typed
from tablefeed.pipeline.model import Destination
from tablefeed.postgres.catalog import Table
from tablefeed.postgres.copy import Copy
from tablefeed.postgres.session import Session
from tablefeed.postgres.temp_table import TempTable
from tablefeed.transform.recency import Recency


@dataclass(frozen=True)
class Write:
    """One batch's rows on their way into one table."""

    session: Session
    destination: Destination
    table: Table
    copy: Copy
    key: list[str]
    scope: list[str]
    recency: Recency
    is_new: bool  # this batch creates the table
    is_direct: bool  # the rows can be copied straight into the table
    truncates: bool
    had_input: bool = True  # the sources had rows, even if a transform kept none
    lost_rows: bool = False  # some rows were rejected before a transform, so `rows` does not count them

    # The rest is known once the table is prepared.
    is_parent: bool = False  # another table of the batch has a foreign key to this one
    temp: TempTable | None = None  # holds the rows, unless they are copied straight into the table
    in_scope: str = "true"  # SQL: whether the batch may replace the table's row `t`
    fewest_rows: int = 0
    held: int = 0  # the rows that TRUNCATE will remove
    repeated: int = 0  # the rows that were dropped from `temp` for a newer one with the same key
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> Typed:
        return self.copy.rows

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.rows.columns]

    @property
    def has_rows_to_delete(self) -> bool:
        """A batch with no records has no columns either, and so no value in any scope."""
        return not self.is_new and bool(self.names or not self.destination.scope)


@dataclass(frozen=True)
class Changes:
    """What a step did. The batch's rows that are neither new nor changed are reported as unchanged."""

    new: int = 0
    changed: int = 0
    deleted: int = 0
    dropped: int = 0  # the mode wrote them, but a trigger kept them out of the table
    spared: bool = False  # rows that the batch lacks were kept, because they may be among its rejects
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Changes") -> "Changes":
        return Changes(*map(add, astuple(self), astuple(other)))


class Mode(ABC):
    """Each step runs for all of a batch's tables before the next step, so that foreign keys hold throughout."""

    def check_rights(self, write: Write) -> None:  # noqa: B027
        """Refuses a role that may only insert, if the mode needs more. `run` and `check` both call it."""

    def prepare(self, write: Write) -> Write:
        """May drop rows from the temporary table. It runs only if there is one."""
        return write

    def before(self, write: Write) -> Changes:
        """Child tables come first."""
        return Changes()

    @abstractmethod
    def write(self, write: Write) -> Changes:
        """Parent tables come first. It does not run for a batch with no columns."""

    def after(self, write: Write) -> Changes:
        """Child tables come first."""
        return Changes()
