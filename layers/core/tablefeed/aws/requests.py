"""An operator's requests to reload or skip a batch. Writing one to the bucket starts the load function."""

import json
import uuid
from dataclasses import dataclass
from typing import Literal

from tablefeed.aws import keys
from tablefeed.aws.bucket import Address, Bucket
from tablefeed.batch import Batch
from tablefeed.errors import UsageError
from tablefeed.report import Report

Action = Literal["reload", "skip"]


@dataclass(frozen=True)
class Request:
    id: str
    action: Action
    batch: Batch  # without its parts, so that a batch whose files have expired can still be skipped


def send_request(bucket: Bucket, action: Action, receipt: Report) -> str:
    """Asks load to act on the batch that the receipt is for, and gives the request's id."""
    if not receipt.batch_location:
        raise UsageError(f"The batch {receipt.batch} is not in the bucket, so the stack cannot {action} it.")
    batch = Batch(
        receipt.pipeline,
        receipt.batch,
        receipt.batch_time,
        location=receipt.batch_location,
        sequence=Address.parse(receipt.batch_location).sequence,
    )
    request_id = uuid.uuid4().hex
    request = {"action": action, "batch": json.loads(batch.to_manifest())}
    bucket.write(keys.request(batch.pipeline, request_id), json.dumps(request, indent=1).encode())
    return request_id


def read_request(address: Address) -> Request:
    bucket = Bucket(address.bucket)
    try:
        request = json.loads(bucket.read(address.key, address.version)[0])
        if request["action"] not in ("reload", "skip"):
            raise ValueError
        batch = Batch.from_manifest(json.dumps(request["batch"]).encode())
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{bucket.url(address.key)} is not a request that tablefeed wrote.") from None
    return Request(keys.id_in(address.key), request["action"], batch)
