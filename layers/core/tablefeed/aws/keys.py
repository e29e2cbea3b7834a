"""The bucket's layout. The template's notifications, policies and lifecycle rules name these prefixes."""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

INBOX = "inbox/"
BATCHES = "batches/"
REQUESTS = "requests/"
RAW = "raw/"
LEASES = "leases/"
RECEIPTS = "receipts/"
REJECTS = "rejects/"
HELD = "held/"
OUTPUTS = "outputs/"

STARTS_A_LOAD = (INBOX, BATCHES, REQUESTS)

PIPELINE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
NO_PIPELINE = "_unknown"  # logs a file that lies in no pipeline's folder

_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


def pipeline_of(key: str) -> str:
    _, name, *rest = key.split("/")
    return name if rest and PIPELINE_NAME.fullmatch(name) else NO_PIPELINE


def scheduled_batch_id(pipeline: str, time: datetime, variables: Mapping[str, str]) -> str:
    """The same for every delivery of one event."""
    base = f"{pipeline}.{time.astimezone(UTC):%Y%m%dT%H%M%SZ}"
    return f"{base}-{_digest(time.microsecond, variables)}" if time.microsecond or variables else base


def dropped_batch_id(key: str, version: str | None) -> str:
    return f"{pipeline_of(key)}.{_digest(key, version)}"


def pipeline_of_batch(batch: str) -> str:
    return batch.partition(".")[0]


def inbox(pipeline: str, name: str) -> str:
    return f"{INBOX}{pipeline}/{name}"


def part(pipeline: str, batch: str, attempt: str, index: int) -> str:
    return f"{RAW}{pipeline}/{batch}/{attempt}/{index:06}"


def manifests(pipeline: str, outcome: str) -> str:
    return f"{BATCHES}{pipeline}/{outcome}/"


def manifest(pipeline: str, outcome: str, time: datetime, batch: str) -> str:
    return f"{manifests(pipeline, outcome)}{_newest_first(time)}/{batch}.json"


def lease(pipeline: str) -> str:
    return f"{LEASES}{pipeline}.json"


def request(pipeline: str, request_id: str) -> str:
    return f"{REQUESTS}{pipeline}/{request_id}.json"


def receipts(pipeline: str) -> str:
    return f"{RECEIPTS}{pipeline}/"


def receipt(pipeline: str, started_at: datetime, run: str, batch: str, settled: bool) -> str:
    return f"{receipts(pipeline)}{_newest_first(started_at)}/{run}/{'end' if settled else 'try'}/{batch}.json"


def run_in(receipt_key: str) -> tuple[str, bool]:
    """The run's id, and whether this receipt is its final one, and not that of a try that will be repeated."""
    *_, run, kind, _ = receipt_key.split("/")
    return run, kind == "end"


def id_in(key: str) -> str:
    """The batch id in a manifest's or receipt's key, or the request id in a request's."""
    return key.rpartition("/")[2].removesuffix(".json")


def rejects(pipeline: str, run: str) -> str:
    return f"{REJECTS}{pipeline}/{run}.jsonl"


def held(pipeline: str, run: str, name: str) -> str:
    return f"{HELD}{pipeline}/{run}/{name}"


def output(pipeline: str, name: str) -> str:
    return f"{OUTPUTS}{pipeline}/{name}"


def _newest_first(time: datetime) -> str:
    """S3 lists in ascending order only, so the key counts down."""
    return f"{(_END_OF_TIME - time) // timedelta(microseconds=1):018}"


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
