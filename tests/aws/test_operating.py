"""What an operator can do with only the bucket."""

import io
import json
from unittest.mock import patch

import pytest

from tablefeed.aws import keys
from tablefeed.aws.clients import client
from tablefeed.aws.events import Trigger
from tablefeed.aws.receipts import all_rejects, batch_receipts, pipelines_with_receipts, recent_receipts
from tablefeed.aws.requests import send_request
from tablefeed.aws.stack import Stack
from tablefeed.errors import RunError
from tablefeed.report import REJECTS_SHOWN
from tests.aws.conftest import PEOPLE
from tests.stack.deployment import Deployment

CODES = b"id,name\n" + b"".join(b"A%d,Ada\n" % n for n in range(REJECTS_SHOWN + 20))


@pytest.fixture
def failed(cloud):
    cloud.drop("people", "codes.csv", CODES)
    cloud.pump()
    return recent_receipts(cloud.bucket, "people")[0]


def test_receipts_list_newest_first_and_are_found_by_batch(cloud):
    for rows in range(1, 4):
        cloud.drop("people", "a.csv", b"id,name\n" + b"1,Ada\n" * rows)
        cloud.pump()
    newest, before = recent_receipts(cloud.bucket, "people", limit=2)
    assert (newest.rows_read, before.rows_read) == (3, 2)
    assert batch_receipts(cloud.bucket, before.batch) == [before]
    assert batch_receipts(cloud.bucket, "people.absent") == []
    assert pipelines_with_receipts(cloud.bucket) == ["people"]


def test_every_reject_is_in_the_bucket(cloud, failed, tmp_path):
    rejects = list(all_rejects(cloud.bucket, failed, tmp_path))
    assert [reject.line for reject in rejects] == list(range(2, REJECTS_SHOWN + 22))
    assert failed.rejects == rejects[:REJECTS_SHOWN]


def test_a_reload_request_loads_with_the_corrected_pipeline_once(cloud, db, failed):
    cloud.add("people", (PEOPLE % "append").replace("integer", "text"))
    send_request(cloud.bucket, "reload", failed)
    for event in cloud.take_events() * 2:
        cloud.invoke("load", event)
    assert db.run("select count(*) from people") == [[REJECTS_SHOWN + 20]]
    assert [receipt.status for receipt in recent_receipts(cloud.bucket, "people")] == ["loaded", "failed"]
    assert batch_receipts(cloud.bucket, failed.batch)[0].status == "loaded"


def test_a_file_dropped_before_its_pipeline_was_deployed_can_be_reloaded(cloud, db):
    cloud.drop("staff", "a.csv", b"id,name\n1,Ada\n")
    cloud.pump()
    for _ in range(2):
        send_request(cloud.bucket, "reload", recent_receipts(cloud.bucket, "staff")[0])
        cloud.pump()
        cloud.add("staff", PEOPLE % "append")
    assert [receipt.status for receipt in recent_receipts(cloud.bucket, "staff")] == [
        "loaded",
        "failed",
        "failed",
    ]


def test_a_batch_can_be_skipped_without_its_pipeline(cloud, db, failed):
    (cloud.pipelines / "people.yaml").unlink()
    send_request(cloud.bucket, "skip", failed)
    assert cloud.pump() == 0
    assert batch_receipts(cloud.bucket, failed.batch)[0].status == "skipped"


def test_a_request_that_is_not_one_goes_back_to_the_queue(cloud, output):
    cloud.bucket.write(keys.request("people", "odd"), b'{"action": "drop"}')
    assert cloud.pump() == 1
    assert "is not a request that tablefeed wrote" in output.text


def test_a_stack_is_found_by_the_outputs_that_the_template_has(cloud):
    known = {"DeadLetterQueue": cloud.queue_url, "Bucket": cloud.bucket.name}
    deployment = Deployment(attributes=known)
    outputs = [
        {"OutputKey": name, "OutputValue": deployment.resolve(output["Value"])}
        for name, output in deployment.template["Outputs"].items()
    ]
    with patch.object(
        client("cloudformation"), "describe_stacks", return_value={"Stacks": [{"Outputs": outputs}]}
    ):
        stack = Stack.named("tablefeed")
    assert (stack.bucket, stack.extract_function) == (cloud.bucket, "ExtractFunction")
    cloud.drop("people", "a.csv", b"")
    assert stack.dead_letters() == 1


def test_a_trigger_gives_the_answer_or_the_error_of_extract(cloud):
    def invoke(FunctionName, Payload):
        try:
            return {"Payload": io.StringIO(json.dumps(cloud.invoke(FunctionName, json.loads(Payload))))}
        except Exception as error:
            return {
                "FunctionError": "Unhandled",
                "Payload": io.StringIO(json.dumps({"errorMessage": str(error)})),
            }

    stack, trigger = Stack(cloud.bucket, "extract", cloud.queue_url), Trigger("courses")
    with patch.object(client("lambda"), "invoke", invoke):
        assert stack.extract(trigger)["batch"] == trigger.batch_id
        with pytest.raises(RunError, match="Nothing was fetched"):
            stack.extract(Trigger("no such name"))
