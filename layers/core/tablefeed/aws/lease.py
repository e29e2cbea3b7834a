"""Keeps two runs of one pipeline from overlapping, with nothing to clear by hand after a crash."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tablefeed.aws import keys
from tablefeed.aws.bucket import Bucket
from tablefeed.aws.clients import ChangedError
from tablefeed.errors import PassingError


class OverlapError(Exception):
    """Another run of the pipeline has the lease."""


@contextmanager
def lease(bucket: Bucket, pipeline: str, batch: str, seconds: float) -> Iterator[None]:
    """`seconds` is the longest that the holder can live."""
    key = keys.lease(pipeline)
    etag = _take(bucket, key, batch, time.time() + seconds)
    try:
        yield
    finally:
        with suppress(PassingError):  # it expires by itself
            bucket.write(key, _content(batch, expires=0), IfMatch=etag)


def _take(bucket: Bucket, key: str, batch: str, expires: float) -> str:
    with suppress(ChangedError):
        return bucket.write(key, _content(batch, expires), IfNoneMatch="*")
    for _ in range(3):
        content, head = bucket.read(key)
        holder = json.loads(content)
        # A retry of the same batch may take the lease over. Only one of the two can write the manifest.
        if holder["expires"] > time.time() and holder["batch"] != batch:
            raise OverlapError(f"The run of {holder['batch']} was still going.")
        with suppress(ChangedError):
            return bucket.write(key, _content(batch, expires), IfMatch=head.etag)
    raise PassingError(f"{bucket.url(key)} keeps changing. Nothing was fetched.")


def _content(batch: str, expires: float) -> bytes:
    return json.dumps({"batch": batch, "expires": expires}).encode()
