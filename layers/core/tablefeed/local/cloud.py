"""The stack on one machine: moto stands in for S3 and SQS, and the real handlers run in this process."""

import logging
import os
import runpy
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tablefeed.aws import keys
from tablefeed.aws.bucket import Bucket
from tablefeed.aws.clients import client, s3
from tablefeed.aws.events import Event, Trigger
from tablefeed.aws.telemetry import logger
from tablefeed.errors import UsageError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries functions/ and pipelines/ beside the package; a checkout has them at its root.
PROJECT = _PACKAGE.parents[2] if _PACKAGE.parent.name == "core" else _PACKAGE.with_name("tablefeed_examples")
EXAMPLES = PROJECT / "pipelines"


@dataclass
class Context:
    """What Lambda passes to a handler beside the event."""

    function_name: str
    seconds: float = 900
    memory_limit_in_mb: int = 3008
    invoked_function_arn: str = ""
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started: float = field(default_factory=time.monotonic)

    def get_remaining_time_in_millis(self) -> int:
        return int((self.started + self.seconds - time.monotonic()) * 1000)


@cache
def handler_of(function: str) -> Callable[[Event, Context], Any]:
    module = runpy.run_path(str(PROJECT / f"functions/{function}/app.py"))
    handler: Callable[[Event, Context], Any] = module["handler"]
    return handler


@dataclass(frozen=True)
class LocalCloud:
    endpoint: str
    bucket: Bucket
    queue_url: str

    def invoke(self, function: str, event: Event, seconds: float = 900) -> Any:
        return handler_of(function)(event, Context(function, seconds))

    def extract(self, pipeline: str, time: datetime | None = None, **variables: str) -> dict[str, Any]:
        """Sends extract the event that a schedule would."""
        trigger = Trigger(pipeline, time or datetime.now(UTC), variables)
        answer: dict[str, Any] = self.invoke("extract", trigger.to_event())
        return answer

    def drop(self, pipeline: str, name: str, content: bytes) -> None:
        self.bucket.write(keys.inbox(pipeline, name), content)

    def take_events(self) -> list[Event]:
        """Empties the queue into events as Lambda would give them to load, one message each."""
        sqs, url, events = client("sqs"), self.queue_url, []
        while received := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
            for each in received:
                sqs.delete_message(QueueUrl=url, ReceiptHandle=each["ReceiptHandle"])
                record = {"messageId": each["MessageId"], "eventSource": "aws:sqs", "body": each["Body"]}
                events.append({"Records": [record]})
        return events

    def pump(self) -> int:
        """Passes each waiting event to load once. Requeues those that fail, and returns how many did."""
        again = [event for event in self.take_events() if self.invoke("load", event)["batchItemFailures"]]
        for event in again:
            client("sqs").send_message(QueueUrl=self.queue_url, MessageBody=event["Records"][0]["body"])
        return len(again)


@contextmanager
def local_cloud(
    database_url: str,
    pipelines: Path = EXAMPLES,
    environment: Mapping[str, str] = {},
    *,
    name: str | None = None,
    logs: bool = False,
    notified: Sequence[str] = keys.STARTS_A_LOAD,
) -> Iterator[LocalCloud]:
    """Until the block ends, every AWS call of this process and its children goes to the stand-in.

    `environment` has the pipelines' ${env:} values. `logs` prints the handlers' logs and metrics.
    """
    name = name or f"tablefeed-{uuid.uuid4().hex[:8]}"  # moto's state outlives a server
    with _moto() as endpoint, _logging(logs):
        settings = {
            **{key: value for key, value in os.environ.items() if not key.startswith("AWS_")},
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1,localhost",
            "POWERTOOLS_SERVICE_NAME": "tablefeed",
            "POWERTOOLS_METRICS_DISABLED": str(not logs),
            "TABLEFEED_BUCKET": name,
            "TABLEFEED_PIPELINES": str(pipelines),
            "TABLEFEED_DATABASE_URL": database_url,
            "TABLEFEED_DATABASE_LOGIN": "",
            **environment,
        }
        with patch.dict(os.environ, settings, clear=True):
            cloud = LocalCloud(endpoint, Bucket(name), _create_resources(name, notified))
            cloud.take_events()  # S3's test event
            yield cloud


def _create_resources(name: str, prefixes: Sequence[str]) -> str:
    sqs = client("sqs")
    queue_url: str = sqs.create_queue(QueueName=name)["QueueUrl"]
    queue = sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=["QueueArn"])["Attributes"]
    notifications: Any = [
        {
            "QueueArn": queue["QueueArn"],
            "Events": ["s3:ObjectCreated:*"],
            "Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": prefix}]}},
        }
        for prefix in prefixes
    ]
    s3().create_bucket(Bucket=name)
    s3().put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    s3().put_bucket_notification_configuration(
        Bucket=name, NotificationConfiguration={"QueueConfigurations": notifications}
    )
    return queue_url


@contextmanager
def _moto() -> Iterator[str]:
    try:
        from moto.server import ThreadedMotoServer
    except ImportError:
        raise UsageError('This needs the demo extra. In a checkout, run  pip install ".[demo]"') from None

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


@contextmanager
def _logging(shown: bool) -> Iterator[None]:
    handler = logger.registered_handler
    with patch.object(handler, "emit", lambda record: shown and print(handler.format(record))):
        yield
