"""trigger, reload, skip and download, and how they find their stack."""

import os
import shlex
from pathlib import Path

import pytest

from tablefeed.cli import waiting
from tablefeed.errors import PassingError
from tests.cli.conftest import drop
from tests.extract.api_server import Answer, api_server

BAD = "id,name\nx,Ada\n"
ORDERS = """\
variables: {region: north}
sources:
  orders:
    http: {url: "%s/${each:page}", each: {page: [1, 2]}}
    columns: {id: integer}
destinations:
  - {table: orders, mode: append, sql: "select id, $region as region from orders"}
"""


@pytest.fixture
def api(pipelines):
    with api_server(lambda seen: [{"id": int(seen.path[1:])}]) as server:
        (pipelines / "orders.yaml").write_text(ORDERS % server.url)
        yield server


def test_trigger_waits_for_the_load(cloud, feed, api, db):
    result = feed.command("trigger", "orders", "--var", "region=south")
    assert (result.exit, result["status"]) == (0, "loaded")
    assert db.values("orders") == [("1", "south"), ("2", "south")]


def test_a_failed_fetch_exits_1_and_is_open_until_the_next_load(cloud, feed, api, printed):
    working, api.answer = api.answer, lambda seen: Answer(status=404)
    failed = feed.command("trigger", "orders")
    assert failed.exit == 1 and "404" in failed["error"]
    assert "tablefeed trigger orders" in printed("status")
    for command in ("reload", "download"):
        assert "has no files" in feed.command(command, failed["batch"])["error"]
    api.answer = working
    printed("trigger", "orders", "--bucket", cloud.bucket.name, "--function", "extract")
    assert feed.command("status")["status"] == "ok"


def test_without_waiting_the_answer_names_the_run_to_come(cloud, feed, api, db):
    result = feed.command("trigger", "orders", "--no-wait")
    assert (result.exit, result["status"], db.exists("orders")) == (0, "requested", False)
    cloud.pump()
    assert feed.command("runs", "orders")["runs"][0]["run"] == result["run"]


def test_skip_closes_a_failure_and_keeps_its_rejects(cloud, feed):
    drop(cloud, BAD)
    skipped = feed.command("skip", "people")
    assert (skipped.exit, skipped["status"]) == (0, "skipped")
    assert feed.command("status")["pipelines"][0]["failures"] == []
    assert feed.command("rejects", skipped["batch"]).reject_lines == [2]


def test_a_request_reports_its_own_run_and_not_an_earlier_one(cloud, feed):
    drop(cloud, BAD)
    earlier = feed.command("reload", "people", "--no-wait")
    skipped = feed.command("skip", earlier["batch"])
    assert (skipped["status"], skipped["run"] != earlier["run"]) == ("skipped", True)


def test_a_pipeline_stands_for_a_batch_only_when_one_has_failed(cloud, feed):
    drop(cloud, "id,name\n1,Ada\n")
    assert "no failed batch" in feed.command("reload", "people")["error"]
    for _ in range(2):
        drop(cloud, BAD)
    result = feed.command("skip", "people")
    assert result.exit == 2 and "2 failed batches" in result["error"]
    assert cloud.take_events() == []


def out_of_reach(*_):
    raise PassingError("Could not list the bucket.")


@pytest.mark.parametrize("look", [lambda *_: None, out_of_reach])
def test_an_outcome_that_does_not_come_is_unknown(cloud, feed, look):
    drop(cloud, BAD)
    waiting.run_receipt = look  # the cloud's patch puts the real one back
    result = feed.command("reload", "people", "--timeout", "1")
    assert (result.exit, result["status"]) == (3, "unknown")
    assert "The request stands" in result["error"]


def test_download_gives_every_part_in_order_with_the_variables(cloud, feed, api, db):
    batch = feed.command("trigger", "orders", "--var", "region=it's; far")["batch"]
    trial = shlex.split(feed.command("download", batch)["command"])[1:-2]
    feed.command(*trial, "--database-url", db.url)
    assert db.values("orders") == [("1", "it's; far"), ("2", "it's; far")] * 2
    assert len(api.seen) == 2


def test_a_dropped_name_cannot_choose_where_it_is_downloaded(cloud, feed):
    drop(cloud, BAD, name="a/..\\..\\`x`\x1b[2J.csv")
    [file] = feed.command("download", "people", "--output", "saved")["files"]
    assert Path(file["path"]).parent.parent == Path("saved")
    assert (Path(file["path"]).name, Path(file["path"]).read_text()) == ("1-a_.._.._x_2J.csv", BAD)


def test_samconfig_gives_the_stack_its_region_and_its_profile(cloud, feed):
    feed.write("aws", "[profile ops]\naws_access_key_id = testing\naws_secret_access_key = testing\n")
    os.environ |= {
        "AWS_CONFIG_FILE": "aws",
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_REGION": "eu-west-1",
    }
    feed.write(
        "samconfig.toml",
        '[prod.global.parameters]\nstack_name = "other"\n'
        '[prod.deploy.parameters]\nstack_name = "feeds"\nregion = "us-east-1"\nprofile = "ops"\n',
    )
    assert "no environment test. It has prod" in feed.command("runs", "--config-env", "test")["error"]
    assert "Name a stack" in feed.command("runs")["error"]
    assert feed.command("runs", "--config-env", "prod").exit == 0
    assert (os.environ["AWS_PROFILE"], os.environ.get("AWS_ACCESS_KEY_ID")) == ("ops", None)
    assert "find the stack absent" in feed.command("runs", "--stack", "absent")["error"]
