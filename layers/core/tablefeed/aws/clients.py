"""AWS clients, made on first use and kept for warm starts, and their failures as tablefeed's errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from tablefeed.errors import PassingError, RunError

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

PARALLEL_TRANSFERS = 10

_SETTINGS = ("AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_REGION", "AWS_DEFAULT_REGION")
_MISSING = ("404", "NoSuchKey", "NoSuchVersion", "ResourceNotFoundException", "ParameterNotFound")


class MissingError(RunError):
    """The object, secret or parameter does not exist."""


class ChangedError(PassingError):
    """A conditional write lost to another writer."""


def client(service: str) -> Any:
    return _client(service, tuple(map(os.environ.get, _SETTINGS)))


def s3() -> "S3Client":
    return cast("S3Client", client("s3"))


@lru_cache(maxsize=16)
def _client(service: str, settings: tuple[str | None, ...]) -> Any:
    from botocore.config import Config

    config = Config(
        connect_timeout=5,
        # A call to a function lasts as long as the function runs.
        read_timeout=910 if service == "lambda" else 30,
        retries={"mode": "standard"},
        max_pool_connections=2 * PARALLEL_TRANSFERS,
    )
    return _session(settings).client(service, config=config)


@lru_cache(maxsize=1)
def _session(settings: tuple[str | None, ...]) -> Any:
    import boto3

    return boto3.Session(region_name=os.environ.get("AWS_REGION"))


@contextmanager
def calling(action: str) -> Iterator[None]:
    """Turns a failed call into tablefeed's own error. `action` follows "Could not"."""
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.parsers import ResponseParserError

    try:
        yield
    except ClientError as error:
        code, message = (error.response["Error"].get(field) for field in ("Code", "Message"))
        if code in _MISSING:
            raise MissingError(f"Could not {action}: it does not exist, or has expired.") from error
        # Access denied is retried too, so that the event waits in a queue while the policy is fixed.
        kind = ChangedError if code == "PreconditionFailed" else PassingError
        raise kind(f"Could not {action}: {str(message).rstrip('.')} ({code}).") from error
    except (BotoCoreError, Boto3Error, ResponseParserError) as error:
        raise PassingError(f"Could not {action}: {str(error)[:500].rstrip('.')}.") from error
