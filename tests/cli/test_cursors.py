"""A cursor that no longer matches its tables is noticed, and each way out that the error names works."""

import json
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from tablefeed.aws.receipts import batch_receipts
from tablefeed.local.sftp_server import sftp_server
from tablefeed.run.log import RunLog
from tests.extract.api_server import api_server

APPEND = {"table": "t", "mode": "append"}
UPSERT = {"table": "u", "mode": "upsert", "key": "id"}


class Orders:
    """A source with a cursor. `add` gives it one more row."""

    def __init__(self, feed, folder):
        self._feed, self.folder, self.ids, self.section = feed, folder, [], {}

    def add(self):
        self.ids.append(len(self.ids) + 1)
        (self.folder / f"{self.ids[-1]}.csv").write_text(f"id\n{self.ids[-1]}\n")
        return self

    def write(self, *destinations, name="feed", source="orders", **settings):
        document = {"sources": {source: self.section}, "destinations": destinations or [APPEND], **settings}
        (self._feed.folder / "pipelines" / f"{name}.yaml").write_text(json.dumps(document))
        self.name = name
        return self

    def run(self, *options):
        return self._feed.command("run", self.name, "--database-url", self._feed.db.url, *options)

    def ask_from(self, start):
        if "http" in self.section:
            self.section["http"]["incremental"]["start"] = start
        else:
            self.section["sftp"]["take"] = "all"
        return self


@pytest.fixture(params=["http", "sftp"])
def orders(request, feed, pipelines):
    (folder := feed.folder / "served").mkdir()
    orders = Orders(feed, folder)
    if request.param == "sftp":
        with sftp_server(folder) as account:
            orders.section = {"sftp": asdict(account) | {"path": "*.csv", "settle": "0 seconds"}}
            yield orders.add().write()
        return
    with api_server(
        lambda seen: [{"id": n} for n in orders.ids if n > int(seen.query.get("after", 0))]
    ) as api:
        orders.section = {"http": {"url": api.url, "incremental": {"field": "id", "param": "after"}}}
        yield orders.add().write()


@pytest.fixture
def on_stack(cloud, orders):
    times = (datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=hours) for hours in count())

    def run():
        batch = cloud.extract(orders.name, next(times))["batch"]
        cloud.pump()
        return batch_receipts(cloud.bucket, batch)[0]

    return run


def ids(db, table="t"):
    return [n for (n,) in db.run(f"select id from {table} order by id")]


def test_a_cursor_overrules_overlap_allow(orders, db):
    with db.database.connect() as session:
        assert RunLog(session, "feed").try_lease()
        assert orders.write(overlap="allow").run()["status"] == "skipped"


@pytest.mark.parametrize("renamed", [{"name": "other"}, {"source": "other"}])
def test_a_rename_does_not_append_everything_again(orders, db, renamed):
    orders.run()
    assert "--renamed" in orders.add().write(**renamed).run()["error"]
    assert orders.run("--renamed").counts("new") == (1,)
    assert (orders.add().run().exit, ids(db)) == (0, [1, 2, 3])


def test_a_new_table_is_noticed_after_a_rename(orders):
    orders.run()
    assert orders.write(name="other").run("--renamed").exit == 0
    assert "u is new" in orders.write(APPEND, UPSERT, name="other").run()["error"]


def test_a_renamed_pipeline_may_refill_a_truncated_table_or_upsert(orders, db):
    orders.write(APPEND, UPSERT).run()
    db.run("truncate t")
    assert orders.add().write(APPEND, UPSERT, name="other").run().exit == 0
    assert (orders.add().run().exit, ids(db), ids(db, "u")) == (0, [1, 2, 3], [1, 2, 3])


def test_another_source_may_append_to_the_same_table(orders, db):
    orders.run()
    assert orders.write(name="other", variables={"region": "south"}).run().exit == 0
    assert "Leave --renamed out" in orders.run("--renamed")["error"]


@pytest.mark.parametrize("is_quiet", [False, True])
def test_a_truncated_table_is_refilled_by_starting_over(orders, db, is_quiet):
    orders.run()
    db.run("truncate t")
    error = (orders if is_quiet else orders.add()).run()["error"]
    assert "t was truncated" in error and "--start-over" in error
    assert (orders.run("--start-over").exit, orders.add().run().exit, ids(db)) == (0, 0, orders.ids)
    assert "would add its rows to t again" in orders.run("--start-over")["error"]


def test_a_table_that_is_drained_goes_on_loading(orders, db):
    orders.run()
    db.run("delete from t")
    assert "All rows of t had been deleted" in orders.add().run().notes
    db.run("truncate t")
    assert (orders.add().write(APPEND | {"backfill": False}).run().exit, ids(db)) == (0, [3])


def test_a_table_that_has_had_no_rows_yet_is_not_taken_for_truncated(orders, db):
    orders.write(APPEND | {"sql": "from orders where id > 2"}).run()
    assert (orders.add().run().exit, orders.add().run().exit, ids(db)) == (0, 0, [3])


def test_a_new_destination_is_refused_until_it_can_have_the_old_rows(orders, db):
    orders.run()
    error = orders.add().write(APPEND, UPSERT).run()["error"]
    assert "u is new" in error and "add them to t twice" in error
    db.run("truncate t")
    assert (orders.run("--start-over").exit, ids(db), ids(db, "u")) == (0, [1, 2], [1, 2])
    db.run("drop table u")
    assert "u was dropped" in orders.add().run()["error"]


def test_on_the_stack_a_truncated_table_is_refilled_by_asking_again(orders, on_stack, db):
    on_stack()
    db.run("truncate t")
    orders.add()
    assert "t was truncated" in on_stack().error
    orders.ask_from(0).write()
    assert (on_stack().status, ids(db)) == ("loaded", [1, 2])


def test_on_the_stack_a_rename_is_refused_and_the_feed_can_go_on(orders, on_stack, db):
    on_stack()
    orders.write(name="other")
    assert "If one was renamed" in on_stack().error
    if "http" in orders.section:
        orders.ask_from(1).write(name="other")
    orders.add()
    assert (on_stack().status, ids(db)) == ("loaded", [1, 2])


def test_a_source_that_has_brought_no_rows_yet_creates_its_table_later(feed, db):
    (folder := feed.folder / "served").mkdir()
    with sftp_server(folder) as account:
        sources = {
            name: {"sftp": asdict(account) | {"path": f"{name}*", "settle": "0 seconds"}} for name in "tu"
        }
        destinations = [{"table": name, "from": name, "mode": "replace", "scope": "id"} for name in "tu"]
        for name in ("t1", "t2", "u1"):
            (folder / name).write_text("id\n1\n")
            assert feed.run({"sources": sources, "destinations": destinations}).exit == 0
    assert ids(db, "u") == [1]
