"""Receipts: each run's report, left in the bucket for operators who have no route to the database."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tablefeed.aws import keys
from tablefeed.aws.bucket import Bucket, in_parallel
from tablefeed.errors import RunError
from tablefeed.report import UNSETTLED, Reject, Report

RECEIPT_FORMAT = 1
_EXTRA_KEYS = 500  # a run's final receipt can lie further down than a try from a repeated event


def write_receipt(bucket: Bucket, report: Report) -> None:
    """A repeated delivery writes the same receipt to the same key."""
    receipt = {"format": RECEIPT_FORMAT, **replace(report, repeat=False).to_json()}
    settled = report.status not in UNSETTLED
    key = keys.receipt(report.pipeline, report.started_at, report.run, report.batch, settled)
    bucket.write(key, json.dumps(receipt, indent=1).encode())


def pipelines_with_receipts(bucket: Bucket) -> list[str]:
    return list(bucket.folders(keys.RECEIPTS))


def recent_receipts(bucket: Bucket, pipeline: str, limit: int = 20) -> list[Report]:
    """Newest first, and one for each run however often it was tried."""
    listed = list(bucket.keys(keys.receipts(pipeline), limit + _EXTRA_KEYS))
    return in_parallel(lambda key: _read(bucket, key), _one_per_run(listed)[:limit])


def batch_receipts(bucket: Bucket, batch: str) -> list[Report]:
    """Newest first: one for each reload or skip of the batch, then that of its first run."""
    listed = bucket.keys(keys.receipts(keys.pipeline_of_batch(batch)))
    return [_read(bucket, key) for key in _one_per_run([key for key in listed if keys.id_in(key) == batch])]


def run_receipt(bucket: Bucket, pipeline: str, run: str) -> Report | None:
    """For a run that has just been asked for, and so is among the newest."""
    listed = bucket.keys(keys.receipts(pipeline), _EXTRA_KEYS)
    found = _one_per_run([key for key in listed if keys.run_in(key)[0] == run])
    return _read(bucket, found[0]) if found else None


def _one_per_run(listed: list[str]) -> list[str]:
    """For each run, the key of its final receipt, or else that of its newest try."""
    chosen: dict[str, str] = {}
    for key in listed:
        run, settled = keys.run_in(key)
        if settled or run not in chosen:
            chosen[run] = key
    return sorted(chosen.values())


def all_rejects(bucket: Bucket, report: Report, folder: Path) -> Iterator[Reject]:
    """Every reject of a run, by way of a file in `folder`. The receipt holds only the first ones."""
    if not report.rejects_location:
        yield from report.rejects
        return
    file = bucket.download(bucket.key_in(report.rejects_location), None, folder / "rejects.jsonl")
    with file.open("rb") as lines:
        yield from (Reject(**json.loads(line)) for line in lines)


def _read(bucket: Bucket, key: str) -> Report:
    receipt = json.loads(bucket.read(key)[0])
    if (found := receipt.pop("format")) != RECEIPT_FORMAT:
        raise RunError(f"{bucket.url(key)} has format {found}. Upgrade tablefeed to read it.")
    return Report.from_json(receipt)
