"""The custom resource that creates the loader's and the readers' roles in the stack's own database."""

import json
from pathlib import Path

import urllib3

from tablefeed.aws.events import Event
from tablefeed.aws.login import stack_database

MAX_REASON = 1000  # CloudFormation refuses an answer over 4 kB


def create_roles() -> None:
    with stack_database().connect() as connection:
        connection.run(Path(__file__).with_suffix(".sql").read_text())


def answer_cloudformation(event: Event, failure: str | None) -> None:
    answer = {
        "Status": "FAILED" if failure else "SUCCESS",
        "Reason": (failure or "")[:MAX_REASON],
        "PhysicalResourceId": "roles",
        **{field: event[field] for field in ("StackId", "RequestId", "LogicalResourceId")},
    }
    retries = urllib3.Retry(5, backoff_factor=1, status_forcelist=(500, 502, 503))
    body = json.dumps(answer).encode()
    urllib3.request("PUT", event["ResponseURL"], body=body, retries=retries, timeout=10)
