"""Stands in for Lambda's runtime: imports a built function, gives it events, and times each call.

Run by Lambda's Python with only the build on its path. Argument: a JSON list of events.
"""

import json
import sys
import time
from types import SimpleNamespace

started = time.perf_counter()

import app  # noqa: E402, I001
from tablefeed.aws import clients  # noqa: E402
from tablefeed.aws.bucket import Bucket  # noqa: E402

in_moto = []


def set_apart(method):
    def call(*arguments, **options):
        clients.s3()  # making the client is the function's own time
        began = time.perf_counter()
        try:
            return method(*arguments, **options)
        finally:
            in_moto.append((began, time.perf_counter()))

    return call


def union(spans):
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total, reached = total + max(end - max(start, reached), 0), max(end, reached)
    return total


for name in ("head", "read", "write", "download", "upload"):
    setattr(Bucket, name, set_apart(getattr(Bucket, name)))
context = SimpleNamespace(
    function_name="load",
    memory_limit_in_mb=3008,
    invoked_function_arn="",
    aws_request_id="bench",
    get_remaining_time_in_millis=lambda: 900_000,
)
calls = []
for event in json.loads(sys.argv[1]):
    assert app.handler(event, context) == {"batchItemFailures": []}
    calls.append((time.perf_counter() - started - union(in_moto), union(in_moto)))
    in_moto.clear()
    started = time.perf_counter()
print(json.dumps(calls))
