import json
import os
import subprocess
import sys
import tempfile

import pytest
from botocore.exceptions import ClientError

from tablefeed.aws import bucket, keys
from tablefeed.aws.clients import s3
from tablefeed.aws.receipts import recent_receipts
from tablefeed.aws.storage import BucketStorage
from tablefeed.errors import PassingError
from tablefeed.local.cloud import PROJECT
from tablefeed.local.postgres import free_port
from tests.aws.conftest import PEOPLE

ADA, BOB, BAD = b"id,name\n1,Ada\n", b"id,name\n2,Bob\n", b"id,name\nthree,Cy\n"
DONE = {"batchItemFailures": []}
SLOW_DOWN = ClientError({"Error": {"Code": "SlowDown", "Message": "Reduce your request rate."}}, "any")


def names(db):
    return [name for (name,) in db.run("select name from people order by id")]


def s3_records(cloud):
    return [
        record
        for event in cloud.take_events()
        for record in json.loads(event["Records"][0]["body"])["Records"]
    ]


def test_a_dropped_file_loads_in_three_calls(cloud, db):
    cloud.drop("people", "2027/März report+50%25?.csv", ADA)
    assert cloud.pump() == 0
    assert names(db) == ["Ada"]
    assert cloud.calls == ["HeadObject", "GetObject", "PutObject"]


def test_each_version_of_one_name_loads_once_with_its_own_bytes(cloud, db, output):
    cloud.add("people", PEOPLE % "append")
    cloud.drop("people", "download.csv", ADA)
    cloud.drop("people", "download.csv", BOB)
    for event in cloud.take_events() * 2:
        assert cloud.invoke("load", event) == DONE
    assert names(db) == ["Ada", "Bob"]
    assert (
        len(list(cloud.bucket.keys(keys.RECEIPTS))) == output.total("Runs") == output.total("RowsRead") == 2
    )


def test_the_sequencer_orders_uploads_of_one_second(cloud, db, monkeypatch):
    cloud.add("people", PEOPLE % "upsert, key: id")
    cloud.drop("people", "a.csv", b"id,name\n1,Old\n2,Bob\n")
    cloud.drop("people", "a.csv", b"id,name\n1,New\n")
    older, newer = s3_records(cloud)
    older["s3"]["object"]["sequencer"], newer["s3"]["object"]["sequencer"] = "FF", "0100"
    second, read_head = cloud.bucket.head(keys.inbox("people", "a.csv")).time, bucket._head
    monkeypatch.setattr(bucket, "_head", lambda reply: read_head({**reply, "LastModified": second}))
    assert cloud.invoke("load", {"Records": [newer, older]}) == DONE
    assert names(db) == ["New", "Bob"]
    for location, time, sequence in db.run("select location, batch_time, sequence from tablefeed.batches"):
        again = BucketStorage(cloud.bucket).batch_at(location)
        assert (again.time, again.sequence) == (time, sequence)


def test_large_objects_travel_in_ranges(cloud, db, monkeypatch):
    monkeypatch.setattr(bucket, "LARGE_BYTES", 10)
    cloud.extract("courses")
    assert cloud.pump() == 0
    assert db.run("select count(*) from etl_table") == [[3]]


def test_test_events_and_folder_markers_are_no_runs(cloud):
    cloud.drop("people", "archive/", b"")
    test_event = {"Service": "Amazon S3", "Event": "s3:TestEvent"}
    queued = {"Records": [{"messageId": "1", "body": json.dumps(test_event)}]}
    assert [cloud.invoke("load", event) for event in (test_event, queued, *cloud.take_events())] == [DONE] * 3
    assert cloud.calls == []


def test_only_the_message_that_failed_comes_back(cloud, db):
    cloud.drop("people", "a.csv", ADA)
    records = [{"messageId": "junk", "body": "not JSON"}, *cloud.take_events()[0]["Records"]]
    assert cloud.invoke("load", {"Records": records}) == {"batchItemFailures": [{"itemIdentifier": "junk"}]}
    assert names(db) == ["Ada"]


def test_bad_data_is_logged_and_counted_once_and_not_retried(cloud, db, output):
    cloud.drop("people", "a.csv", BAD)
    assert [cloud.invoke("load", event) for event in cloud.take_events() * 2] == [DONE, DONE]
    assert db.run("select status from tablefeed.runs") == [["failed"]]
    assert (output.total("FailedRuns"), output.total("Loads")) == (1, 0)


def test_a_database_that_is_down_sends_the_event_back(cloud, db, output):
    cloud.drop("people", "a.csv", ADA)
    [event] = cloud.take_events()
    down = f"postgresql://nobody@127.0.0.1:{free_port()}/none"
    for url, status in [(down, "retrying"), (db.url, "loaded"), (down, "loaded")]:
        cloud.overrides["TABLEFEED_DATABASE_URL"] = url
        assert (cloud.invoke("load", event) == DONE) is (url == db.url)
        assert [receipt.status for receipt in recent_receipts(cloud.bucket, "people")] == [status]
    assert (output.total("Runs"), output.total("FailedRuns")) == (1, 0)


def test_with_no_queue_an_unfinished_load_raises(cloud):
    cloud.drop("people", "a.csv", ADA)
    cloud.faults["GetObject"] = SLOW_DOWN
    with pytest.raises(PassingError, match="Send the event again"):
        cloud.invoke("load", {"Records": s3_records(cloud)})


@pytest.mark.parametrize("operation", ["HeadObject", "GetObject", "PutObject", "CopyObject"])
def test_a_redelivery_completes_what_s3_interrupted(cloud, db, operation):
    cloud.add("people", PEOPLE % "append" + "  - {file: all/people.csv}\n")
    cloud.drop("people", "a.csv", ADA)
    cloud.faults[operation] = SLOW_DOWN
    assert (cloud.pump(), cloud.pump()) == (1, 0)
    assert names(db) == ["Ada"]
    [receipt] = recent_receipts(cloud.bucket, "people")
    assert (receipt.status, receipt.unpublished, receipt.error) == ("loaded", {}, None)
    assert receipt.files == [cloud.bucket.url("outputs/people/all/people.csv")]
    assert cloud.bucket.read("outputs/people/all/people.csv")[0] == ADA


def test_a_load_with_no_time_left_comes_back(cloud, db):
    cloud.drop("people", "a.csv", ADA)
    [event] = cloud.take_events()
    assert cloud.invoke("load", event, seconds=0) != DONE
    assert db.run("select to_regclass('people')") == [[None]]
    assert cloud.invoke("load", event) == DONE


@pytest.mark.parametrize(
    ("key", "error"),
    [
        ("inbox/a.csv", "in no pipeline's folder"),
        ("inbox/peple/a.csv", "no pipeline peple"),
        ("inbox/courses/a.csv", "takes no files"),
        ("inbox/broken/a.csv", "line 1, sorces: unknown key"),
        ("batches/courses/a.json", "not one that tablefeed wrote"),
    ],
)
def test_an_object_that_cannot_load_is_a_failed_run(cloud, db, key, error):
    cloud.add("broken", "sorces: {}")
    cloud.bucket.write(key, ADA)
    assert cloud.pump() == 0
    [receipt] = recent_receipts(cloud.bucket, keys.pipeline_of(key))
    assert receipt.status == "failed" and error in receipt.error
    assert db.run("select error from tablefeed.runs") == [[receipt.error]]


def test_a_file_erased_before_its_load_is_a_failed_run(cloud):
    cloud.drop("people", "a.csv", ADA)
    key = keys.inbox("people", "a.csv")
    s3().delete_object(Bucket=cloud.bucket.name, Key=key, VersionId=cloud.bucket.head(key).version)
    assert cloud.pump() == 0
    assert "does not exist" in recent_receipts(cloud.bucket, "people")[0].error


def test_a_crashed_process_is_cleaned_up_after_and_a_live_one_is_not(cloud, tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    crash = (
        "import os, tempfile; from tablefeed.aws.invocation import scratch_space\n"
        "with scratch_space(): tempfile.mkdtemp(); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", crash], env={**os.environ, "TMPDIR": str(scratch)})
    assert len(list(scratch.iterdir())) == 1
    others = {scratch / f"tablefeed-process-{os.getppid()}-x", scratch / "tablefeed-by-hand"}
    for folder in others:
        folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    cloud.drop("people", "a.csv", ADA)
    assert cloud.pump() == 0
    assert set(scratch.iterdir()) == others


def test_alarms_and_the_dashboard_watch_metrics_that_the_handlers_emit(cloud, output):
    cloud.extract("courses")
    cloud.extract("absent")
    cloud.drop("people", "a.csv", BAD)
    cloud.pump()
    stack = cloud.deployment()
    extract_metric = stack["FailedExtractAlarm"]["Metrics"][1]["MetricStat"]["Metric"]
    for watched in (stack["FailedRunAlarm"], stack["CoursesLateAlarm"], extract_metric):
        dimensions = {each["Name"]: each["Value"] for each in watched["Dimensions"]}
        [line] = [
            line for line in output.metrics(watched["MetricName"]) if dimensions.items() <= line.items()
        ]
        [emitted] = line["_aws"]["CloudWatchMetrics"]
        assert (emitted["Namespace"], set(*emitted["Dimensions"])) == (watched["Namespace"], set(dimensions))
        assert json.dumps(line[watched["MetricName"]]) == "[1.0]"
    for widget in json.loads(stack["Dashboard"]["DashboardBody"])["widgets"]:
        search = widget["properties"]["metrics"][0][0]["expression"]
        assert {line["pipeline"] for line in output.metrics(search.split('"')[3])} >= {"courses", "people"}


def test_the_example_events_fit_together(cloud, db):
    def example(name):
        return json.loads(
            (PROJECT / "events" / name).read_text().replace("tablefeed-local", cloud.bucket.name)
        )

    cloud.invoke("extract", example("schedule.json"))
    assert cloud.invoke("load", example("sqs.json")) == cloud.invoke("load", example("s3.json")) == DONE
    assert db.run("select status, rows_read from tablefeed.runs") == [["loaded", 3]]
