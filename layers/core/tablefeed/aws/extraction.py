"""The extract function's work: land one batch for one trigger, however often that trigger is delivered."""

import uuid
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from tablefeed.aws import keys
from tablefeed.aws.bucket import Bucket, in_parallel
from tablefeed.aws.clients import ChangedError
from tablefeed.aws.deployed import open_pipeline
from tablefeed.aws.events import Trigger
from tablefeed.aws.lease import OverlapError, lease
from tablefeed.aws.secrets import read_secret
from tablefeed.aws.telemetry import count, logger
from tablefeed.batch import Batch, Part
from tablefeed.errors import PassingError, RunError, TablefeedError, UsageError
from tablefeed.extract.run import extract
from tablefeed.pipeline.model import Pipeline

Answer = dict[str, Any]


@dataclass(frozen=True)
class Extraction:
    trigger: Trigger
    bucket: Bucket
    pipelines: Path
    deadline: float
    seconds_to_live: float

    def run(self) -> Answer:
        """Raises when another try may work, so that Lambda makes it."""
        try:
            return self._land_once()
        except OverlapError as overlap:
            return self._report("skipped", str(overlap))
        except (UsageError, RunError) as error:
            count(FailedExtracts=1)
            return self._report("failed", str(error))
        except Exception as error:
            # Only tablefeed's own messages are known to be free of secrets.
            known = isinstance(error, TablefeedError)
            reason = str(error) if known else f"Extract stopped on an unexpected {type(error).__name__}."
            self._report("failed", reason)
            raise PassingError(reason).with_traceback(error.__traceback__) from None

    def _land_once(self) -> Answer:
        trigger = self.trigger
        batch = Batch(trigger.pipeline, trigger.batch_id, trigger.time, variables=trigger.variables)
        if any(self.bucket.keys(self._manifest_key(batch), limit=1)):
            return _answer(batch, repeat=True)
        pipeline = open_pipeline(batch.pipeline, self.pipelines)
        if pipeline.inbox_sources:
            inbox = self.bucket.url(keys.inbox(pipeline.name, ""))
            raise UsageError(f"{pipeline.name} has nothing to fetch. Drop a file in {inbox} instead.")
        alone = pipeline.runs_alone
        with lease(self.bucket, batch.pipeline, batch.id, self.seconds_to_live) if alone else nullcontext():
            last = self._last_landed()
            if last and last.id == batch.id:
                return _answer(batch, repeat=True)
            if last and last.cursors and last.time and last.time > trigger.time:
                # The next run reads the newest manifest's cursors, so it would fetch this batch's rows again.
                raise OverlapError(f"The later batch {last.id} had landed, and the next run goes on from it.")
            cursors = last.cursors if last else {}
            return self._write_manifest(self._fetch(pipeline, replace(batch, cursors=cursors)))

    def _last_landed(self) -> Batch | None:
        key = next(self.bucket.keys(keys.manifests(self.trigger.pipeline, "landed"), limit=1), None)
        return Batch.from_manifest(self.bucket.read(key)[0]) if key else None

    def _fetch(self, pipeline: Pipeline, batch: Batch) -> Batch:
        attempt = uuid.uuid4().hex[:8]  # two deliveries at once must not write over each other's parts

        def upload(numbered: tuple[int, Part]) -> Part:
            index, part = numbered
            key = keys.part(batch.pipeline, batch.id, attempt, index)
            return replace(part, location=key, version=self.bucket.upload(Path(part.location), key))

        with TemporaryDirectory() as folder:
            fetched = extract(pipeline, batch, Path(folder), read_secret, self.deadline)
            return replace(fetched, parts=in_parallel(upload, list(enumerate(fetched.parts))))

    def _report(self, outcome: Literal["failed", "skipped"], reason: str) -> Answer:
        """Writes a manifest for load to log. It gets another id, so that a retry can still land the batch."""
        batch = Batch(self.trigger.pipeline, f"{self.trigger.batch_id}-{outcome}", self.trigger.time)
        return self._write_manifest(replace(batch, outcome=outcome, reason=reason))

    def _write_manifest(self, batch: Batch) -> Answer:
        with suppress(ChangedError):  # another delivery wrote it first
            self.bucket.write(self._manifest_key(batch), batch.to_manifest(), IfNoneMatch="*")
            return _answer(batch, repeat=False)
        return _answer(batch, repeat=True)

    def _manifest_key(self, batch: Batch) -> str:
        return keys.manifest(batch.pipeline, batch.outcome, self.trigger.time, batch.id)


def _answer(batch: Batch, repeat: bool) -> Answer:
    answer = {"pipeline": batch.pipeline, "batch": batch.id, "outcome": batch.outcome, "reason": batch.reason}
    log = logger.error if batch.outcome == "failed" else logger.info
    log("Extract ended", extra={**answer, "repeat": repeat, "parts": len(batch.parts)})
    return {**answer, "repeat": repeat}
