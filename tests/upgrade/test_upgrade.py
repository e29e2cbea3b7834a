"""Carries on from a run log, manifests, a receipt and cursors that commit 7d31d68 wrote.

`orders` and `members` ran by hand. `sales` ran on the stack, and its fetch was paused at page 2. Of the three
batches of `people`, the first and the last have loaded, and the last has a reject.
"""

import json
import os
import shutil
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import pytest

from tablefeed.aws import keys
from tablefeed.aws.receipts import batch_receipts
from tablefeed.batch import Batch
from tablefeed.extract.run import extract
from tablefeed.local.cloud import local_cloud
from tablefeed.local.sftp_server import sftp_server
from tablefeed.pipeline.file import read_pipeline
from tablefeed.run.log import read_runs
from tests.extract.api_server import api_server
from tests.loader import Loader, counts


@pytest.fixture(autouse=True)
def old(feed, db):
    shutil.copytree(Path(__file__).with_name("written_by_7d31d68"), feed.folder, dirs_exist_ok=True)
    db.run(Path("database.sql").read_text())


@pytest.fixture
def api(monkeypatch):
    def answer(seen):
        ids = [{"id": n} for n in range(int(seen.query.get("after", 0)) + 1, 7)]
        return ids[2 * int(seen.query["page"]) - 2 :][:2]

    with api_server(answer) as server:
        monkeypatch.setenv("ORDERS_URL", server.url)
        yield server


def manifest(name):
    return Batch.from_manifest(Path(f"bucket/{name}.json").read_bytes())


def deliver(db, batch, **options):
    return Loader(db.url, Path("pipelines"), batch.pipeline).deliver(batch, **options)


def run(feed, name, *options, url=None):
    return feed.command("run", name, "--database-url", url or feed.db.url, *options)


def test_a_cursor_goes_on(feed, db, api):
    assert run(feed, "orders").counts("new") == (2,)
    assert (api.seen[0].query["after"], db.value("select count(*) from orders")) == ("4", 6)


def test_a_truncated_table_is_noticed_at_the_first_load(feed, db, api):
    db.run("truncate orders")
    assert "orders was truncated" in run(feed, "orders")["error"]
    assert run(feed, "orders", "--start-over").counts("new") == (6,)


def test_a_paused_fetch_goes_on(feed, db, api):
    last = manifest("sales.1")
    batch = Batch(
        "sales", "sales.2", last.time + timedelta(1), cursors=last.cursors, location="bucket/sales.2"
    )
    batch = extract(read_pipeline(Path("pipelines/sales.yaml")), batch, Path("bucket"), {}.get)
    assert (api.seen[0].query["page"], counts(deliver(db, batch))) == ("2", {"new": 2})
    assert db.run("select id from sales order by id") == [[n] for n in range(1, 7)]


def test_taken_files_stay_taken_and_an_empty_column_takes_a_type(feed, db, monkeypatch):
    (served := Path("served")).mkdir()
    (served / "a.csv").write_text("id,zip,left_on\n1,01234,\n")
    os.utime(served / "a.csv", (1_700_000_000,) * 2)
    (served / "b.csv").write_text("id,zip,left_on\n2,98765,2026-03-01\n")
    with sftp_server(served) as account:
        for name, value in asdict(account).items():
            monkeypatch.setenv(f"SFTP_{name.upper()}", str(value))
        assert run(feed, "members").counts("new") == (1,)
    assert db.types("members") == {"id": "bigint", "zip": "text", "left_on": "date"}
    assert db.values("members", "id") == [("1", "01234", None), ("2", "98765", "2026-03-01")]


def test_old_batches_load_once_and_in_order(db):
    assert deliver(db, manifest("people.3")).repeat
    assert deliver(db, manifest("people.2")).status == "loaded"
    assert db.values("people", "id") == [("1", "20"), ("2", "31")]


def test_a_receipt_still_agrees_with_the_run_log(db):
    deliver(db, manifest("people.1"))
    with db.database.connect() as session:
        (logged,) = read_runs(session, "batch = 'people.3'", 1)
    receipt = Path("receipt.json").read_bytes()
    with local_cloud(db.url) as cloud:
        cloud.bucket.write(keys.receipt("people", logged.started_at, logged.run, logged.batch, True), receipt)
        assert batch_receipts(cloud.bucket, "people.3") == [logged]
    assert json.loads(receipt)["format"] == 1


def test_a_second_role_goes_on_loading_once_the_owner_has_upgraded(feed, db, api, as_role):
    url = as_role(
        "grant usage on schema tablefeed to ROLE; grant select, insert on orders to ROLE; "
        "grant select, insert, update, delete on all tables in schema tablefeed to ROLE"
    )
    assert "role that owns" in feed.command("check", "orders", "--database-url", url)["error"]
    assert "role that owns" in run(feed, "orders", url=url)["error"]
    assert feed.command("check", "orders", "people", "--database-url", db.url).exit == 0
    assert db.value("select max(version) from tablefeed.migrations") == 1
    deliver(db, manifest("people.2"))
    assert feed.command("check", "orders", "--database-url", url).exit == 0
    assert run(feed, "orders", url=url).counts("new") == (2,)
    assert db.run("select pipeline, source from tablefeed.feeds") == [["orders", "orders"]]


def test_old_tables_load_under_a_publication(feed, db):
    db.run("create publication p for all tables")
    result = feed.load("id\n1\n9\n", "--mode", "sync", "--key", "id", table="orders")
    assert result.counts("new", "deleted") == (1, 3)
