"""What reading and typing one source needs besides its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from tablefeed.column_memory import Remembered
from tablefeed.duck import Engine
from tablefeed.pipeline.model import Read
from tablefeed.rejects import Rejects
from tablefeed.report import Reject
from tablefeed.sql import literal


@dataclass(frozen=True)
class ReadContext:
    engine: Engine
    source: str
    settings: Read
    rejects: Rejects
    notes: list[str]
    expected: Sequence[str] = ()  # names that the header probably has
    paths: Sequence[str] = ()  # `from:` settings, which may reach into JSON
    delimiter: str | None = None  # of the files that a transform's text came from
    other_rows: int = 0  # in the batch's other sources, which count towards a share of rejects
    keys: Sequence[str] = ()  # the columns that identify a row in some destination
    remembered: dict[str, Remembered] = field(default_factory=dict)  # by column, from earlier batches
    learned: dict[str, Remembered] = field(default_factory=dict)  # the same, with this batch

    def learn(self, column: str, facts: Mapping[str, Any]) -> None:
        """Records how the column's values are spelled, in place of what a failed stream had learned."""
        if facts or column in self.learned:
            before = self.remembered.get(column, Remembered())
            self.learned[column] = replace(
                before, presence=self.learned.get(column, before).presence, **facts
            )

    def reject_row(self, file: str, line: int | None, reason: str, row: str) -> None:
        self.rejects.add(Reject(self.source, file, line, None, None, reason, row))

    def without_nulls(self, text: str) -> str:
        if not self.settings.nulls:
            return text
        return f"case when {text} not in ({', '.join(map(literal, self.settings.nulls))}) then {text} end"

    def note_skipped(self, file: str, what: str, lines: Sequence[int], count: int | None = None) -> None:
        if lines:
            self.notes.append(f"{file}: skipped {what}: {_line_ranges(lines, count or len(lines))}.")


def _line_ranges(lines: Sequence[int], count: int) -> str:
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    named = ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs[:10])
    others = count - sum(map(len, runs[:10]))
    return f"line{'s' * (count > 1)} {named}" + (f" and {others:,} more" if others else "")
