"""The handlers under the template's own notifications, environment and policies."""

import json
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
from botocore.client import BaseClient

from scripts.template import updated
from tablefeed.errors import UsageError
from tablefeed.local.cloud import PROJECT, LocalCloud, local_cloud
from tests.extract.api_server import api_server
from tests.stack.deployment import ACCOUNT, TEMPLATE, Deployment

COURSES_REPLY = (PROJECT / "events/courses-reply.json").read_bytes()
PEOPLE = """\
sources:
  people:
    columns: {id: integer, name: text}
destinations:
  - {table: people, mode: %s}
"""
WRITES = ("PutObject", "CreateMultipartUpload", "UploadPart", "CompleteMultipartUpload")


def permissions(operation, given):
    """What IAM checks for one call: (action, resource, context)."""
    bucket, here = f"arn:aws:s3:::{given.get('Bucket')}", f"us-east-1:{ACCOUNT}"
    key = f"{bucket}/{given.get('Key')}"
    if operation in ("GetObject", "HeadObject"):
        return [("s3:GetObjectVersion" if "VersionId" in given else "s3:GetObject", key, {})]
    if operation in WRITES:
        return [("s3:PutObject", key, {})] + [("s3:GetObject", key, {})] * ("IfMatch" in given)
    if operation == "CopyObject":
        return [("s3:PutObject", key, {}), ("s3:GetObject", f"{bucket}/{given['CopySource']['Key']}", {})]
    if operation == "ListObjectsV2":
        return [("s3:ListBucket", bucket, {"s3:prefix": given["Prefix"]})]
    if operation == "GetParameter":
        return [("ssm:GetParameter", f"arn:aws:ssm:{here}:parameter/{given['Name'].lstrip('/')}", {})]
    if operation == "GetSecretValue":
        name = given["SecretId"]
        arn = name if name.startswith("arn:") else f"arn:aws:secretsmanager:{here}:secret:{name}-AbCdEf"
        return [("secretsmanager:GetSecretValue", arn, {})]
    return [(operation, "a call that these tests do not know", {})]


@dataclass(frozen=True)
class TemplateCloud(LocalCloud):
    pipelines: Path
    parameters: dict
    overrides: dict  # of the load function's environment
    calls: list
    faults: dict  # operation → the error that its next call raises

    def add(self, name, text):
        (self.pipelines / f"{name}.yaml").write_text(text)

    def deployment(self):
        try:
            template = updated(TEMPLATE, self.pipelines)
        except UsageError:  # a test of a pipeline that the build would have refused
            template = TEMPLATE
        stack = self.bucket.name.partition(f"-{ACCOUNT}")[0]
        declared = Deployment(template).template["Parameters"]
        return Deployment(template, stack, **{k: v for k, v in self.parameters.items() if k in declared})

    def invoke(self, function, event, seconds=900):
        stack, resource = self.deployment(), f"{function.capitalize()}Function"
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("TABLEFEED_", "POWERTOOLS_"))}
        environment |= {**stack.environment(resource), "TABLEFEED_PIPELINES": str(self.pipelines)}
        environment |= self.overrides if function == "load" else {}
        make_call, denied = BaseClient._make_api_call, []

        def checked(client, operation, given):
            self.calls.append(operation)
            denied.extend(need for need in permissions(operation, given) if not stack.allows(resource, *need))
            if fault := self.faults.pop(operation, None):
                raise fault
            return make_call(client, operation, given)

        with (
            patch.dict(os.environ, environment, clear=True),
            patch.object(BaseClient, "_make_api_call", checked),
        ):
            try:
                return super().invoke(function, event, seconds)
            finally:
                assert denied == []


class Output:
    """What the handlers print: JSON logs and metrics."""

    def __init__(self, capsys):
        self._capsys, self._text = capsys, ""

    @property
    def text(self):
        self._text += "".join(self._capsys.readouterr())
        return self._text

    def metrics(self, name):
        return [line for line in map(json.loads, self.text.splitlines()) if "_aws" in line and name in line]

    def total(self, name):
        return sum(value for line in self.metrics(name) for value in line[name])


@pytest.fixture
def output(capsys):
    return Output(capsys)


@pytest.fixture
def api():
    with api_server(lambda seen: COURSES_REPLY) as server:
        yield server


@pytest.fixture
def cloud(db, api, tmp_path, output):
    stack = Deployment(stack=f"test-{uuid.uuid4().hex[:8]}")
    with local_cloud(
        db.url, tmp_path, name=stack.bucket, notified=stack.notified_prefixes(), logs=True
    ) as plain:
        login = {"TABLEFEED_DATABASE_URL": db.url, "TABLEFEED_DATABASE_LOGIN": ""}
        cloud = TemplateCloud(*vars(plain).values(), tmp_path, {"BatchApiUrl": api.url}, login, [], {})
        cloud.add("courses", (PROJECT / "pipelines/courses.yaml").read_text())
        cloud.add("people", PEOPLE % "replace")
        yield cloud
