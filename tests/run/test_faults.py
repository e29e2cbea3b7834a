"""After any fault and a redelivery, tables, files and run log are those of a clean run."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tablefeed.aws.receipts import recent_receipts
from tablefeed.local.cloud import local_cloud
from tablefeed.local.postgres import free_port, private_postgres
from tablefeed.run import coordinator
from tests.conftest import Db
from tests.loader import Loader, people, table
from tests.run.proxy import AFTER_COMMIT, AFTER_COPY, BEFORE_COMMIT, BEFORE_COPY, DURING_COPY, cutting

POINTS = {
    "before COPY": BEFORE_COPY,
    "during COPY": DURING_COPY,
    "after COPY": AFTER_COPY,
    "before the commit": BEFORE_COMMIT,
    "after the commit": AFTER_COMMIT,
}
SOURCES = {"data": {"columns": {"id": "integer", "name": "text"}}}
# Each is a pipeline's destinations and the batch that meets the fault.
SCENES = {
    "several": (
        [
            table("replace"),
            table("append", "log"),
            table("sync", "copy"),
            {"file": "a.csv"},
            {"file": "b.jsonl"},
        ],
        people(2000, "new") + "bad,row\n",
    ),
    "streamed": ([table("append")], people(2000, "new")),
}


def stage(loader, scene="several"):
    destinations, content = SCENES[scene]
    assert loader.pipeline(*destinations, sources=SOURCES, max_rejects=1).load(people(3)).status == "loaded"
    return loader.batch(content)


def tables(db):
    return {name: db.values(name, "id, name") for name in ("t", "log", "copy") if db.exists(name)}


def everything(db, loader):
    varying = "array['started_at', 'seconds']"
    log = [
        db.run(
            f"select replace((to_jsonb(t) - {varying})::text, :folder, '') from tablefeed.{name} as t order by 1",
            folder=str(loader.folder),
        )
        for name in ("runs", "batches", "rejects")
    ]
    rejects = {path.name: path.read_text() for path in loader.folder.glob("state/rejects/*")}
    return tables(db), loader.files(), log, rejects


@pytest.fixture(scope="module")
def clean(postgres, tmp_path_factory):
    found = {}
    for scene in SCENES:
        Db(postgres.url).run(f"create database clean_{scene}")
        db = Db(f"{postgres.url.rpartition('/')[0]}/clean_{scene}")
        loader = Loader(db.url, tmp_path_factory.mktemp(scene))
        assert loader.deliver(stage(loader, scene)).status == "loaded"
        found[scene] = everything(db, loader)
        Db(postgres.url).run(f"drop database clean_{scene} with (force)")
    return found


@pytest.mark.parametrize(
    ("scene", "point"), [*(("several", point) for point in POINTS), ("streamed", "during COPY")]
)
def test_the_loader_is_killed(loader, db, clean, tmp_path, scene, point):
    batch = stage(loader, scene)
    old_tables, old_files = tables(db), loader.files()
    with cutting(db, POINTS[point], lambda: process.kill()) as proxy:
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.loader", proxy.url, batch.location],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"TMPDIR": str(tmp_path)},
        )
        assert process.wait() == -signal.SIGKILL
    committed = point == "after the commit"
    assert tables(db) == (clean[scene][0] if committed else old_tables)
    assert old_files.items() <= loader.files().items()
    report = loader.deliver(batch)
    assert (report.status, report.repeat, report.unfinished) == ("loaded", committed, False)
    assert everything(db, loader) == clean[scene]


@pytest.mark.parametrize("point", ["before the commit", "after the commit"])
def test_a_cut_at_the_commit_is_settled_at_once(loader, db, clean, point):
    batch = stage(loader)
    with cutting(db, POINTS[point]) as proxy:
        report = loader.deliver(batch, proxy.url)
    assert (report.status, report.repeat, report.unfinished) == ("loaded", False, False)
    assert everything(db, loader) == clean["several"]


@pytest.mark.parametrize(
    ("point", "status"),
    [("during COPY", "retrying"), ("before the commit", "unknown"), ("after the commit", "unknown")],
)
def test_the_connection_is_cut_and_stays_down(loader, db, clean, monkeypatch, point, status):
    monkeypatch.setattr(coordinator, "_RECONNECT_PAUSES", (0, 0))
    batch = stage(loader)
    with cutting(db, POINTS[point], stays_down=True) as proxy:
        report = loader.deliver(batch, proxy.url)
    assert (report.status, report.unfinished) == (status, True)
    assert loader.deliver(batch).status == "loaded"
    assert everything(db, loader) == clean["several"]


def test_an_unknown_outcome_exits_with_3(feed, db, monkeypatch):
    monkeypatch.setattr(coordinator, "_RECONNECT_PAUSES", (0, 0))
    feed.load(people(1))
    with cutting(db, AFTER_COMMIT, stays_down=True) as proxy:
        result = feed.command(
            "load", feed.write("a.csv", people(1)), "--table", "t", "--database-url", proxy.url
        )
    assert (result.exit, result["status"]) == (3, "unknown")
    assert result["run"] in result["error"]
    assert db.value("select status from tablefeed.runs where run = :run", run=result["run"]) == "loaded"


@pytest.mark.parametrize("point", ["during COPY", "after the commit"])
def test_postgres_crashes_and_restarts(clean, tmp_path, point):
    with private_postgres(settings={"fsync": "off", "timezone": "UTC"}) as server:
        db = Db(server.url)
        loader = Loader(db.url, tmp_path)
        batch = stage(loader)
        with cutting(db, POINTS[point], lambda: server.restart(crash=True)) as proxy:
            report = loader.deliver(batch, proxy.url)
        assert report.status == ("retrying" if point == "during COPY" else "loaded")
        assert loader.deliver(batch).status == "loaded"
        assert everything(db, loader) == clean["several"]


def test_a_database_that_is_down_is_a_passing_failure(loader):
    report = loader.pipeline(table("append")).load(people(1), url=f"postgresql://x@127.0.0.1:{free_port()}/x")
    assert (report.status, report.unfinished) == ("retrying", True)


@pytest.mark.parametrize(
    ("method", "after"), [("download", 0), ("keep_rejects", 0), ("hold", 1), ("publish", 0), ("publish", 1)]
)
def test_storage_fails(loader, db, clean, method, after):
    batch = stage(loader)
    old_tables = tables(db)
    loader.storage.fail(method, after)
    report = loader.deliver(batch)
    assert report.unfinished and f"Storage failed in {method}" in report.error
    assert tables(db) == (clean["several"][0] if method == "publish" else old_tables)
    assert not loader.deliver(batch).unfinished
    assert everything(db, loader) == clean["several"]


def test_two_loaders_are_given_one_event(loader, db, clean, wait_for_waiters):
    batch = stage(loader)
    with ThreadPoolExecutor() as pool, db.database.connect() as gate:
        gate.run("begin; lock tablefeed.batches")
        loads = [pool.submit(loader.deliver, batch) for _ in range(2)]
        wait_for_waiters(2)
        gate.run("commit")
    assert sorted((load.result().status, load.result().repeat) for load in loads) == [
        ("loaded", False),
        ("loaded", True),
    ]
    assert everything(db, loader) == clean["several"]


def test_two_load_handlers_are_given_one_event(db, tmp_path, wait_for_waiters):
    Loader(db.url, tmp_path).pipeline(table("append"), {"file": "all.csv"})
    with local_cloud(db.url, tmp_path) as cloud:
        cloud.drop("feed", "a.csv", people(1).encode())
        assert cloud.pump() == 0
        cloud.drop("feed", "a.csv", people(2).encode())
        [event] = cloud.take_events()
        with ThreadPoolExecutor() as pool, db.database.connect() as gate:
            gate.run("begin; lock tablefeed.batches")
            calls = [pool.submit(cloud.invoke, "load", event) for _ in range(2)]
            wait_for_waiters(2)
            gate.run("commit")
        assert [call.result() for call in calls] == [{"batchItemFailures": []}] * 2
        assert cloud.bucket.read("outputs/feed/all.csv")[0].decode() == people(2)
        assert len(recent_receipts(cloud.bucket, "feed")) == 2
    assert (len(db.values("t")), len(db.values("tablefeed.runs"))) == (3, 2)


def test_pipelines_create_the_run_log_a_schema_and_a_shared_table_at_once(db, tmp_path, wait_for_waiters):
    targets = {"a": "shop.shared", "b": "shop.shared", "c": "shop.own"}
    loaders = [Loader(db.url, tmp_path, name).pipeline(table("append", t)) for name, t in targets.items()]
    with ThreadPoolExecutor(3) as pool, db.database.connect() as gate:
        gate.run("begin; create schema tablefeed")  # holds them all until each has found no run log
        loads = [pool.submit(loader.load, people(1)) for loader in loaders]
        wait_for_waiters(3)
        gate.run("rollback")
    assert [(load.result().status, load.result().error) for load in loads] == [("loaded", None)] * 3
    assert (len(db.values("shop.shared")), len(db.values("tablefeed.runs"))) == (2, 3)


SLOW_TRIGGER = (
    "create function slow() returns trigger language plpgsql as $$ begin perform pg_sleep(600); end $$; "
    "create trigger slow before insert on t for each row execute function slow()"
)
STUBBORN = "def spin(data):\n    while data is not None:\n        try:\n            sum(range(9999))\n        except Exception:\n            pass\n    return {'rows': data}\n"  # noqa: E501


@pytest.mark.parametrize("stuck_in", ["python", "duckdb", "duckdb under COPY", "COPY", "a lock wait"])
def test_a_load_at_its_deadline_rolls_back_and_says_so(loader, db, stuck_in):
    loader.pipeline(table("replace")).load(people(1))
    content = people(2)
    with db.database.connect() as other:
        if stuck_in == "python":
            (loader.folder / "spin.py").write_text(STUBBORN)
            loader.pipeline(table("replace"), transform="spin.py:spin")
        elif stuck_in == "duckdb":
            loader.pipeline(table("replace", sql="select id, name from data, range(1000000000000)"))
        elif stuck_in == "duckdb under COPY":
            loader.pipeline(
                table("replace", sql="select id, concat(name, sleep_ms(600000)) as name from data")
            )
            content = people(2000)
        elif stuck_in == "COPY":
            other.run(SLOW_TRIGGER)
            content = people(2000, "wide" * 2000)  # more than the sockets hold
        else:
            other.run("begin; lock t")
        batch = loader.batch(content)
        report = loader.deliver(batch, deadline=time.monotonic() + (1 if "COPY" in stuck_in else 0.4))
    assert report.status == "retrying"
    assert "ran out of time and was rolled back" in report.error
    assert db.run("set lock_timeout = '5s'; select * from t") == [[1, "p1"]]
    assert db.value("select error from tablefeed.runs where batch = :id", id=batch.id) == report.error
