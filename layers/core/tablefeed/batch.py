"""A batch: the raw files that one run brings, and the manifest that lists them."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal

from tablefeed.errors import RunError

MANIFEST_FORMAT = 1


@dataclass(frozen=True)
class Part:
    """One reply or file, byte for byte."""

    source: str
    name: str  # what messages and `_file` show
    location: str  # a local path, or a key in the bucket
    version: str | None = None


@dataclass(frozen=True)
class Batch:
    pipeline: str
    id: str  # the same for every delivery of this batch
    time: datetime | None  # None for a run by hand, which is stamped when its turn comes
    parts: list[Part] = field(default_factory=list)
    outcome: Literal["landed", "failed", "skipped"] = "landed"
    reason: str | None = None  # why extract failed or skipped
    partial: list[str] = field(default_factory=list)  # sources that brought less than all their rows
    cursors: dict[str, Any] = field(default_factory=dict)  # by source: where the next run goes on
    variables: dict[str, str] = field(default_factory=dict)  # overrides, as typed
    notes: list[str] = field(default_factory=list)
    location: str | None = None  # where storage can open it again
    sequence: str = ""  # orders batches of one time: sorts as bytes, later last
    # Only a run by hand chooses, so no manifest holds this.
    goes_on_from: Literal["cursor", "start", "former cursor"] = "cursor"

    def to_manifest(self) -> bytes:
        manifest = {"format": MANIFEST_FORMAT, **asdict(self), "time": self.time and self.time.isoformat()}
        del manifest["goes_on_from"]
        return json.dumps(manifest, indent=1).encode()

    @classmethod
    def from_manifest(cls, content: bytes) -> "Batch":
        try:
            manifest = json.loads(content)
            if (found := manifest.pop("format")) != MANIFEST_FORMAT:
                raise RunError(f"The manifest has format {found}, which needs a newer tablefeed.")
            manifest["time"] = manifest["time"] and datetime.fromisoformat(manifest["time"])
            manifest["parts"] = [Part(**part) for part in manifest["parts"]]
            return cls(**manifest)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RunError(f"The manifest is not one that tablefeed wrote ({error!r}).") from error
