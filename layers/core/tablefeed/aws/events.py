"""The events that start the two functions."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote_plus

from tablefeed.aws import keys
from tablefeed.aws.bucket import Address
from tablefeed.errors import UsageError

Event = dict[str, Any]

SEQUENCER_DIGITS = 40


@dataclass(frozen=True)
class Trigger:
    """What a schedule, or an operator, sends to extract."""

    pipeline: str
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def batch_id(self) -> str:
        return keys.scheduled_batch_id(self.pipeline, self.time, self.variables)

    def to_event(self) -> Event:
        time = self.time.isoformat()
        return {"pipeline": self.pipeline, "scheduled_time": time, "variables": self.variables}

    @classmethod
    def from_event(cls, event: Event) -> "Trigger":
        try:
            if event.keys() - {"pipeline", "scheduled_time", "variables"}:
                raise ValueError
            given = event.get("scheduled_time")
            time = datetime.fromisoformat(given) if given else datetime.now(UTC)
            if not time.tzinfo or not keys.PIPELINE_NAME.fullmatch(event["pipeline"]):
                raise ValueError
            variables = {name: _as_typed(value) for name, value in event.get("variables", {}).items()}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UsageError(
                'The event is not one for extract. Nothing was fetched. Send {"pipeline": "NAME"}, and '
                'optionally "scheduled_time": "2027-01-01T06:00:00Z" and "variables": {"NAME": "VALUE"}.'
            ) from None
        return cls(event["pipeline"], time.astimezone(UTC), variables)


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def messages(event: Event) -> list[tuple[str | None, Event | str]]:
    """Each SQS message's id and body. A bare S3 event is one message with no id."""
    records = event.get("Records", [])
    if records and "messageId" in records[0]:
        return [(record["messageId"], record["body"]) for record in records]
    return [(None, event)]


def created_objects(message: Event | str) -> Iterator[Address]:
    """The objects in an S3 event that call for a load."""
    event = json.loads(message) if isinstance(message, str) else message
    if event.get("Event") == "s3:TestEvent":
        return
    for record in event["Records"]:
        created = record["s3"]["object"]
        key = unquote_plus(created["key"])
        is_folder = key.endswith(("/", "_$folder$"))
        is_created = record["eventName"].startswith("ObjectCreated")
        if is_created and key.startswith(keys.STARTS_A_LOAD) and not is_folder:
            # Sequencers differ in length and compare as numbers. S3's stand-ins send none.
            sequencer = created.get("sequencer")
            sequence = sequencer.upper().zfill(SEQUENCER_DIGITS) if sequencer else record.get("eventTime", "")
            yield Address(record["s3"]["bucket"]["name"], key, created.get("versionId"), sequence)
