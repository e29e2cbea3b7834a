"""The load function's work: one run for each new manifest, dropped file or request."""

from pathlib import Path

from tablefeed.aws import keys
from tablefeed.aws.bucket import Address, Bucket
from tablefeed.aws.deployed import open_pipeline
from tablefeed.aws.events import Event, created_objects
from tablefeed.aws.login import stack_database
from tablefeed.aws.receipts import write_receipt
from tablefeed.aws.requests import read_request
from tablefeed.aws.storage import BucketStorage
from tablefeed.aws.telemetry import logger, record_run
from tablefeed.batch import Batch
from tablefeed.errors import RunError, UsageError
from tablefeed.pipeline.model import Pipeline
from tablefeed.postgres.session import Database
from tablefeed.report import Report
from tablefeed.run.actions import fail_batch, load_batch, skip_batch


def load_message(message: Event | str, pipelines: Path, deadline: float) -> bool:
    """False when the message must be delivered again. A failed object holds up no other."""
    try:
        addresses = list(created_objects(message))
    except (ValueError, KeyError, TypeError, AttributeError):
        logger.exception("The message is not an S3 event. Nothing was loaded.")
        return False
    finished = True
    for address in addresses:
        try:
            finished &= not _load_object(address, pipelines, deadline).unfinished
        except Exception:
            logger.exception("The load stopped, and will be tried again.", extra={"object": str(address)})
            finished = False
    return finished


def _load_object(address: Address, pipelines: Path, deadline: float) -> Report:
    bucket, database = Bucket(address.bucket), stack_database()
    request = read_request(address) if address.key.startswith(keys.REQUESTS) else None
    batch = request.batch if request else _unopened(address)
    if request and request.action == "skip":
        report = skip_batch(batch, database, request.id)
    else:
        batch, report = _load(batch, bucket, database, pipelines, deadline, request.id if request else None)
    record_run(report, extract_failed=batch.outcome == "failed")
    write_receipt(bucket, report)
    return report


def _load(
    batch: Batch, bucket: Bucket, database: Database, pipelines: Path, deadline: float, reload: str | None
) -> tuple[Batch, Report]:
    pipeline: Pipeline | None = None
    problem = ""
    try:
        pipeline = _pipeline_for(batch, pipelines)
    except UsageError as error:
        problem = str(error)
    storage = BucketStorage(bucket, *(pipeline.inbox_sources if pipeline else []))
    try:
        # Opened even without a pipeline, so that the run log has its true time for a later reload.
        batch = storage.batch_at(batch.location or "")
    except RunError as error:
        pipeline, problem = None, str(error)
    if pipeline is None:
        return batch, fail_batch(batch, database, batch.reason or problem, reload)
    return batch, load_batch(pipeline, batch, database, storage, deadline=deadline, reload=reload)


def _pipeline_for(batch: Batch, pipelines: Path) -> Pipeline:
    key = Address.parse(batch.location or "").key
    if batch.pipeline == keys.NO_PIPELINE:
        raise UsageError(f"{key} is in no pipeline's folder. Drop files in {keys.inbox('PIPELINE', '')}.")
    pipeline = open_pipeline(batch.pipeline, pipelines)
    if key.startswith(keys.INBOX) and not pipeline.inbox_sources:
        raise UsageError(
            f"{key} was dropped for {pipeline.name}, which fetches its sources and takes no files."
        )
    return pipeline


def _unopened(address: Address) -> Batch:
    """A batch made from the event alone, which is enough to log one that cannot be opened."""
    dropped = address.key.startswith(keys.INBOX)
    batch_id = keys.dropped_batch_id(address.key, address.version) if dropped else keys.id_in(address.key)
    return Batch(keys.pipeline_of(address.key), batch_id, None, location=str(address))
