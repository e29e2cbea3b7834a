"""Collects a run's rejects without holding them all in memory."""

import json
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

from tablefeed.messages import shown, storable
from tablefeed.pipeline.settings import Amount
from tablefeed.report import REJECTS_SHOWN, Reject

DETAILED_WHEN_FAILING = 10_000
_BUFFERED = 1000


def place_of(reject: Reject) -> str:
    steps = (reject.file or reject.source, reject.line and f"line {reject.line}")
    return ", ".join(str(step) for step in (*steps, reject.column and f"column {reject.column}") if step)


class Rejects:
    def __init__(self, path: Path, allowed: Amount) -> None:
        self.allowed = allowed
        self.count = 0
        self.reasons: Counter[str] = Counter()
        self.first: list[Reject] = []
        self._path = path
        self._unwritten: list[Reject] = []
        self._rows_seen: set[Hashable] = set()

    def add(self, reject: Reject, row_id: Hashable | None = None) -> None:
        """A row that several destinations refuse has one `row_id`, and counts once."""
        if row_id is None or row_id not in self._rows_seen:
            self.add_unlisted(reject.column, reject.reason, 1)
        if row_id is not None:
            self._rows_seen.add(row_id)
        value = reject.value and storable(reject.value)
        self._unwritten.append(Reject(**{**vars(reject), "value": value, "row": storable(reject.row)}))
        if len(self._unwritten) >= _BUFFERED:
            self.flush()

    def add_unlisted(self, column: str | None, reason: str, count: int) -> None:
        self.count += count
        self.reasons[f"{column}: {reason}" if column else reason] += count

    def flush(self) -> Path | None:
        """Brings `first` up to date, and gives all the rejects as a JSON Lines file, if there are any."""
        if not self.count:
            return None
        with self._path.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(vars(reject), ensure_ascii=False) + "\n" for reject in self._unwritten)
        earliest = sorted(
            self.first + self._unwritten, key=lambda r: (r.line is None, r.file or "", r.line or 0)
        )
        self.first, self._unwritten = earliest[:REJECTS_SHOWN], []
        return self._path

    def excess(self, rows_read: int) -> str | None:
        """Why the batch must fail, if it must."""
        if self.count <= self.allowed.of(rows_read):
            return None
        self.flush()
        first = self.first[0]
        value = "" if first.value is None else f"{shown(first.value)} is "
        return (
            f"{place_of(first)}: {value}{first.reason}.\n"
            f"{self.count:,} of {rows_read:,} rows {'was' if self.count == 1 else 'were'} rejected and "
            f"max_rejects is {self.allowed}. Correct the data or the pipeline, or raise max_rejects."
        )
