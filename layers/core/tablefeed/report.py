"""What a run did. The run log, receipts and `--json` all hold this one record."""

import uuid
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

REJECTS_SHOWN = 100

Status = Literal[
    "loaded",
    "superseded",  # a later snapshot had loaded already
    "skipped",
    "would load",  # a dry run
    "failed",  # final: only a reload tries it again
    "retrying",  # rolled back for a reason that may pass
    "unknown",  # the connection broke at the commit and could not be made again
]
UNSETTLED = ("retrying", "unknown")


def run_id(pipeline: str, batch: str, request: str | None) -> str:
    """The same for every delivery of one event, so that they share a line in the run log and a receipt."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, repr((pipeline, batch, request))))


@dataclass(frozen=True)
class Reject:
    source: str  # or the destination that refused the row
    file: str | None
    line: int | None  # None for a row that a transform made
    column: str | None
    value: str | None
    reason: str
    row: str


@dataclass(frozen=True)
class Counts:
    """One destination's rows: read = new + changed + unchanged + repeated + rejected."""

    destination: str
    read: int = 0
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    repeated: int = 0  # overtaken by a newer row with the same key
    rejected: int = 0
    deleted: int = 0


@dataclass(frozen=True)
class Report:
    run: str
    pipeline: str
    batch: str
    batch_time: datetime | None
    batch_location: str | None = None
    status: Status = "failed"
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    rows_read: int = 0
    rows_rejected: int = 0
    destinations: list[Counts] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    reject_reasons: dict[str, int] = field(default_factory=dict)
    rejects: list[Reject] = field(default_factory=list)  # the first REJECTS_SHOWN
    rejects_location: str | None = None  # all of them, as JSON Lines
    files: list[str] = field(default_factory=list)
    unpublished: dict[str, str] = field(default_factory=dict)  # file destination → where it is held
    repeat: bool = False  # an earlier delivery did this run; this one changed no table

    @property
    def unfinished(self) -> bool:
        """Whether the event must be delivered again."""
        return self.status in UNSETTLED or bool(self.unpublished)

    def to_json(self) -> dict[str, Any]:
        batch_time = self.batch_time and self.batch_time.isoformat()
        return {**asdict(self), "batch_time": batch_time, "started_at": self.started_at.isoformat()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Report":
        parsed: dict[str, Any] = {
            "batch_time": record["batch_time"] and datetime.fromisoformat(record["batch_time"]),
            "started_at": datetime.fromisoformat(record["started_at"]),
            "destinations": [Counts(**counts) for counts in record["destinations"]],
            "rejects": [Reject(**reject) for reject in record["rejects"]],
        }
        return cls(**(record | parsed))
