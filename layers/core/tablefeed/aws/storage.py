"""The bucket as a load sees it: batches to open, and places for rejects and file destinations."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from tablefeed.aws import keys
from tablefeed.aws.bucket import Address, Bucket, in_parallel
from tablefeed.batch import Batch, Part
from tablefeed.errors import RunError
from tablefeed.report import Report

MAX_COPY_BYTES = 5 * 2**30


class BucketStorage:
    def __init__(self, bucket: Bucket, inbox_source: str = "") -> None:
        self._bucket = bucket
        self._inbox_source = inbox_source

    def batch_at(self, location: str) -> Batch:
        address = Address.parse(location)
        if address.key.startswith(keys.INBOX):
            return self._dropped_file(address)
        content, head = self._bucket.read(address.key, address.version)
        location = str(Address(address.bucket, address.key, head.version))
        return replace(Batch.from_manifest(content), location=location)

    def _dropped_file(self, address: Address) -> Batch:
        head = self._bucket.head(address.key, address.version)
        pipeline = keys.pipeline_of(address.key)
        name = address.key.removeprefix(keys.inbox(pipeline, ""))
        return Batch(
            pipeline,
            keys.dropped_batch_id(address.key, head.version or f"{head.etag} {head.time}"),
            head.time.astimezone(UTC),
            [Part(self._inbox_source, name, address.key, head.version)],
            location=str(replace(address, version=head.version)),
            sequence=address.sequence,
        )

    def download(self, parts: Sequence[Part], folder: Path) -> list[Path]:
        def fetch(index: int) -> Path:
            file = folder / f"part-{index}"  # a part's name comes from outside, so it never becomes a path
            return self._bucket.download(parts[index].location, parts[index].version, file)

        folder.mkdir(parents=True, exist_ok=True)
        return in_parallel(fetch, range(len(parts)))

    def keep_rejects(self, report: Report, file: Path) -> str:
        return self._upload(file, keys.rejects(report.pipeline, report.run))

    def hold(self, report: Report, name: str, file: Path) -> str:
        if file.stat().st_size > MAX_COPY_BYTES:
            raise RunError(f"{name} is over 5 GB, the most that S3 copies in one step. Write it as .parquet.")
        return self._upload(file, keys.held(report.pipeline, report.run, name))

    def publish(self, report: Report, name: str, held: str) -> str:
        key = keys.output(report.pipeline, name)
        self._bucket.copy(self._bucket.key_in(held), key)
        return self._bucket.url(key)

    def _upload(self, file: Path, key: str) -> str:
        self._bucket.upload(file, key)
        return self._bucket.url(key)
