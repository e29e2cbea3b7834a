import json
from datetime import UTC, datetime, timedelta

import pytest
from botocore.exceptions import EndpointConnectionError

from tablefeed.aws import keys
from tablefeed.aws.clients import client
from tablefeed.aws.lease import OverlapError, lease
from tablefeed.aws.receipts import recent_receipts
from tablefeed.errors import PassingError, UsageError
from tests.aws.conftest import COURSES_REPLY
from tests.extract.api_server import Answer

SIX = datetime(2027, 1, 1, 6, tzinfo=UTC)
HOUR = timedelta(hours=1)
ORDERS = """\
variables: {region: north}
sources:
  orders:
    http:
      url: ${env:BATCH_API_URL}/orders
      %s
destinations:
  - {table: orders, mode: append}
"""


def statuses(cloud, pipeline="courses"):
    return [receipt.status for receipt in recent_receipts(cloud.bucket, pipeline)]


def test_a_schedule_event_ends_as_rows(cloud, db):
    assert cloud.extract("courses", SIX)["outcome"] == "landed"
    assert [cloud.bucket.read(key)[0] for key in cloud.bucket.keys(keys.RAW)] == [COURSES_REPLY]
    assert cloud.pump() == 0
    assert db.run("select course_name, total_enrolled from etl_table order by 1")[0] == [
        "Linear Algebra",
        120,
    ]
    assert cloud.take_events() == []  # nothing that load wrote starts a load


def test_an_event_delivered_twice_makes_one_batch(cloud, api):
    first, second = cloud.extract("courses", SIX), cloud.extract("courses", SIX)
    assert second == first | {"repeat": True}
    assert len(api.seen) == len(cloud.take_events()) == 1


def test_an_event_delivered_again_during_its_fetch_makes_one_batch(cloud, api):
    inner = []

    def answer(seen):
        if len(api.seen) == 1:
            inner.append(cloud.extract("courses", SIX))
        return COURSES_REPLY

    api.answer = answer
    outer = cloud.extract("courses", SIX)
    assert (inner[0]["repeat"], outer["repeat"]) == (False, True)
    assert len(cloud.take_events()) == 1


def test_a_run_is_skipped_and_logged_while_the_last_is_going(cloud, api, db):
    with lease(cloud.bucket, "courses", "courses.earlier", seconds=900):
        assert cloud.extract("courses", SIX)["outcome"] == "skipped"
    assert api.seen == []
    assert cloud.extract("courses", SIX + HOUR)["outcome"] == "landed"
    cloud.pump()
    assert db.run("select status from tablefeed.runs order by batch_time") == [["skipped"], ["loaded"]]


@pytest.mark.parametrize(
    ("setting", "outcome"), [("", "landed"), ("incremental: {field: id, param: after}", "skipped")]
)
def test_overlap_can_be_allowed_where_there_is_no_cursor(cloud, setting, outcome):
    cloud.add("orders", "overlap: allow\n" + ORDERS % setting)
    with lease(cloud.bucket, "orders", "orders.earlier", seconds=900):
        assert cloud.extract("orders", SIX)["outcome"] == outcome


def test_an_expired_lease_is_taken_and_its_old_holder_cannot_release_it(cloud):
    expired, live = (
        lease(cloud.bucket, "courses", batch, seconds) for batch, seconds in (("a", -1), ("b", 900))
    )
    expired.__enter__()
    with live:
        expired.__exit__(None, None, None)
        with pytest.raises(OverlapError, match="run of b"), lease(cloud.bucket, "courses", "c", 900):
            pass


def test_a_final_failure_is_logged_and_counted_but_not_retried(cloud, api, db, output):
    api.answer = lambda seen: Answer(b"no such report", 404)
    assert cloud.extract("courses", SIX)["outcome"] == "failed"
    cloud.pump()
    [[status, error]] = db.run("select status, error from tablefeed.runs")
    assert status == "failed" and "404" in error
    assert (output.total("FailedExtracts"), output.total("FailedRuns")) == (1, 0)


def test_a_passing_failure_raises_and_does_not_block_its_retry(cloud):
    cloud.faults["ListObjectsV2"] = EndpointConnectionError(endpoint_url=cloud.endpoint)
    with pytest.raises(PassingError, match="Could not list"):
        cloud.extract("courses", SIX)
    cloud.pump()
    assert cloud.extract("courses", SIX)["outcome"] == "landed"
    cloud.pump()
    assert statuses(cloud) == ["loaded", "failed"]


@pytest.fixture
def orders(cloud, api):
    """An incremental source that has one new order each time it is asked."""
    cloud.add("orders", ORDERS % "incremental: {field: id, param: after}")
    api.answer = lambda seen: [
        {"id": n} for n in range(int(seen.query.get("after", 0)) + 1, len(api.seen) + 1)
    ]


def test_the_cursor_moves_only_when_a_batch_has_landed(cloud, api, db, orders):
    cloud.extract("orders", SIX)
    working = api.answer
    api.answer = lambda seen: Answer(status=403)
    cloud.extract("orders", SIX + HOUR)
    api.answer = working
    cloud.extract("orders", SIX + 2 * HOUR)
    cloud.pump()
    assert [seen.query.get("after") for seen in api.seen] == [None, "1", "1"]
    assert db.run("select id from orders order by id") == [[1], [2], [3]]


def test_a_late_event_does_not_make_an_incremental_source_fetch_rows_twice(cloud, db, orders):
    outcomes = [cloud.extract("orders", SIX + hours * HOUR)["outcome"] for hours in (1, 0, 2)]
    cloud.pump()
    assert outcomes == ["landed", "skipped", "landed"]
    assert db.run("select id from orders order by id") == [[1], [2]]


def test_variables_come_from_the_event_and_make_a_batch_of_their_own(cloud, api):
    cloud.add("orders", ORDERS % "query: {region: '${var:region}'}")
    assert cloud.extract("orders", SIX)["batch"] != cloud.extract("orders", SIX, region="south")["batch"]
    assert [seen.query["region"] for seen in api.seen] == ["north", "south"]


def test_secrets_reach_the_source_and_nothing_else(cloud, api, output):
    token, tenant = "planted-token-4711", "planted-tenant-0815"
    name = cloud.bucket.name
    client("secretsmanager").create_secret(Name=name, SecretString=json.dumps({"token": token}))
    client("ssm").put_parameter(Name=f"/{name}/tenant", Value=tenant, Type="SecureString")
    cloud.add(
        "orders", ORDERS % f"query: {{key: '${{secret:{name}#token}}', tenant: '${{ssm:/{name}/tenant}}'}}"
    )
    api.answer = lambda seen: [{"id": 1}]
    cloud.extract("orders", SIX)
    api.answer = lambda seen: Answer(f"bad request {seen.target}".encode(), 400)
    cloud.extract("orders", SIX + HOUR)
    cloud.pump()
    assert api.seen[0].query == {"key": token, "tenant": tenant}
    assert sorted(statuses(cloud, "orders")) == ["failed", "loaded"]
    stored = b"".join(cloud.bucket.read(key)[0] for key in cloud.bucket.keys("")).decode()
    assert "planted" not in stored + output.text


@pytest.mark.parametrize(
    ("pipeline", "reason"),
    [
        ("corses", "no pipeline corses. Its pipelines: courses, orders, people"),
        ("people", "Drop a file in s3://"),
        ("orders", "secret absent: it does not exist"),
    ],
)
def test_a_trigger_that_cannot_work_says_why_in_the_run_log(cloud, db, pipeline, reason):
    cloud.add("orders", ORDERS % "auth: {bearer: '${secret:absent}'}")
    assert cloud.extract(pipeline, SIX)["outcome"] == "failed"
    assert cloud.pump() == 0
    assert reason in db.run("select error from tablefeed.runs")[0][0]


@pytest.mark.parametrize(
    "event",
    [
        {},
        [],
        {"pipeline": "../x"},
        {"pipeline": "courses", "vars": {}},
        {"pipeline": "a", "scheduled_time": "2027"},
    ],
)
def test_a_wrong_event_is_refused(cloud, event):
    with pytest.raises(UsageError, match="Nothing was fetched"):
        cloud.invoke("extract", event)
