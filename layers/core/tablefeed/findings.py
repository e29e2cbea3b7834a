"""What reading a batch has found so far. A run reports this even if it fails."""

from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from tablefeed.column_memory import Remembered
from tablefeed.errors import RunError
from tablefeed.pipeline.settings import Amount
from tablefeed.rejects import Rejects


class Findings:
    """The one object that a load's phases add to. All else that they make, they return."""

    def __init__(self, new_path: Callable[[], Path]) -> None:
        self._new_path = new_path
        self.has_outputs = False  # every destination's rows were made, so the batch is readable
        self.restart(Amount(Decimal(0)))

    def restart(self, max_rejects: Amount) -> None:
        self.rejects = Rejects(self._new_path(), max_rejects)
        self.rows: dict[str, int] = {}  # by source; until it is typed, rows of bare separators count too
        self.learned: dict[str, dict[str, Remembered]] = {}  # by source and column
        self.reading_notes: list[str] = []
        self.typing_notes: list[str] = []
        self.output_notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        return [*self.reading_notes, *self.typing_notes, *self.output_notes]

    @property
    def rows_read(self) -> int:
        return sum(self.rows.values())

    @property
    def excess_rejects(self) -> str | None:
        return self.rejects.excess(self.rows_read)

    def refuse_excess_rejects(self) -> None:
        if excess := self.excess_rejects:
            raise RunError(excess)
