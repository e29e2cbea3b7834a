import io
import json
from unittest.mock import patch

import pytest

from tablefeed.aws.clients import client
from tablefeed.cli import waiting
from tablefeed.cli.main import main
from tablefeed.local.cloud import local_cloud

PEOPLE = """\
expect_every: 1 hour
sources:
  staff:
    columns: {id: integer, name: text}
destinations:
  - {table: people, mode: append}
"""


@pytest.fixture
def pipelines(feed):
    folder = feed.folder / "pipelines"
    folder.mkdir()
    (folder / "people.yaml").write_text(PEOPLE)
    return folder


@pytest.fixture
def cloud(feed, pipelines, monkeypatch):
    """The stack of samconfig.toml, seen from a laptop. Load runs whenever a command looks for a receipt."""
    feed.write("samconfig.toml", '[default.global.parameters]\nstack_name = "feeds"\n')
    with local_cloud(feed.db.url, pipelines) as cloud:
        dead_letters = client("sqs").create_queue(QueueName=f"{cloud.bucket.name}-dead")["QueueUrl"]
        outputs = {
            "BucketName": cloud.bucket.name,
            "ExtractFunctionName": "extract",
            "DeadLetterQueueUrl": dead_letters,
        }
        template = {
            "Resources": {"Topic": {"Type": "AWS::SQS::Queue"}},
            "Outputs": {name: {"Value": value} for name, value in outputs.items()},
        }
        client("cloudformation").create_stack(StackName="feeds", TemplateBody=json.dumps(template))
        look = waiting.run_receipt

        def load_then_look(*arguments):
            cloud.pump()
            return look(*arguments)

        def invoke(FunctionName, Payload, **_):
            return {"Payload": io.StringIO(json.dumps(cloud.invoke(FunctionName, json.loads(Payload))))}

        with (
            patch.object(waiting, "run_receipt", load_then_look),
            patch.object(client("lambda"), "invoke", invoke),
            # The stand-in sets this for load. A laptop has no route to the database.
            patch("tablefeed.cli.options.URL_VARIABLE", "NO_DATABASE_HERE"),
        ):
            yield cloud
        client("cloudformation").delete_stack(StackName="feeds")


@pytest.fixture
def printed(capsys):
    """Runs a command that must succeed, and gives its standard output."""

    def run(*words):
        status = main(list(map(str, words)))
        output = capsys.readouterr()
        assert status == 0, output.err
        return output.out

    return run


def drop(cloud, content, name="staff.csv"):
    cloud.drop("people", name, content.encode())
    cloud.pump()
