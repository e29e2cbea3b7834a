"""Runs a built function under AWS's own runtime client, against a small Lambda Runtime API."""

import json
import subprocess
import time
from contextlib import contextmanager
from queue import Queue

from tablefeed.local.cloud import PROJECT
from tests.extract.api_server import Answer, api_server

PYTHON = PROJECT / ".tools/runtime/bin/python"


def lambda_environment(build):
    return {"PYTHONPATH": str(build / "CoreLayer/python"), "PYTHONDONTWRITEBYTECODE": "1"}


@contextmanager
def running(build, function, environment):
    """Gives a call that sends one event and returns the handler's answer."""
    events, answers = Queue(), Queue()

    def runtime_api(seen):
        if seen.path.endswith("/next"):
            event = events.get()
            headers = {
                "Content-Type": "application/json",
                "Lambda-Runtime-Aws-Request-Id": "request",
                "Lambda-Runtime-Deadline-Ms": int(time.time() + 900) * 1000,
            }
            return Answer(event, headers=headers)
        answers.put(seen)
        return Answer(status=202)

    def invoke(event):
        events.put(event)
        answer = answers.get(timeout=120)
        assert answer.path.endswith("/response"), answer.body.decode()
        return json.loads(answer.body)

    with api_server(runtime_api) as server:
        lambda_sets = {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": function,
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "3008",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        process = subprocess.Popen(
            [PYTHON, "-m", "awslambdaric", "app.handler"],
            cwd=build / function,
            env=lambda_environment(build) | lambda_sets | environment,
        )
        try:
            yield invoke
        finally:
            process.kill()
            process.wait()
            events.put({})  # frees the request that was waiting for the next event
