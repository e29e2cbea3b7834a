"""What other sessions see and feel while a load runs."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tablefeed.run import actions
from tests.loader import MODES, counts, people, table
from tests.run.proxy import BEFORE_COMMIT, cutting

OLD, NEW = [[1, "p1"], [2, "p2"]], [[1, "x1"], [2, "x2"], [3, "x3"]]
ROWS = "select id, name from t order by id, name"


def seen_by_an_older_snapshot(db, loader, content):
    with db.database.connect() as reader:
        reader.run("begin isolation level repeatable read; select 1")
        counts(loader.load(content))
        return reader.run(ROWS)


@pytest.mark.parametrize("mode", MODES)
def test_an_older_snapshot_sees_a_whole_table(loader, db, both_paths, mode):
    loader.pipeline(table(mode)).load(people(2))
    assert seen_by_an_older_snapshot(db, loader, people(3, "x")) == (NEW if mode == "replace" else OLD)


@pytest.mark.parametrize("mode", MODES)
def test_an_older_snapshot_sees_a_whole_table_when_it_widens(loader, db, mode):
    loader.pipeline(table(mode)).load(people(2))
    seen = seen_by_an_older_snapshot(db, loader, "id,name\n0.5,half\n")
    assert seen == ([[0.5, "half"]] if mode == "replace" else OLD)


@pytest.mark.parametrize(
    "definition",
    [
        "(id int primary key, name text); create table child (id int references t)",
        "(id int, name text) partition by list (id); create table rest partition of t default",
        "(id int, name text, address inet)",
    ],
    ids=["referenced", "partitioned", "cast by Postgres"],
)
def test_a_replace_that_cannot_freeze_leaves_older_snapshots_the_old_rows(loader, db, definition):
    db.run(f"create table t {definition}")
    loader.pipeline(table("replace")).load(people(2))
    assert seen_by_an_older_snapshot(db, loader, "id,name,address\n1,x,10.0.0.1\n") == OLD


@pytest.mark.parametrize("mode", ["append", "upsert", "sync"])
def test_readers_and_these_modes_never_wait_for_each_other(loader, db, mode):
    loader.pipeline(table(mode)).load(people(2))
    seen = []
    with db.database.connect() as long_reader:
        long_reader.run(f"begin; {ROWS}")
        with cutting(
            db, BEFORE_COMMIT, lambda: seen.append(db.run(f"set lock_timeout = 1; {ROWS}"))
        ) as proxy:
            assert loader.load(people(3, "x"), url=proxy.url).status == "loaded"
    assert seen == [OLD]


def test_a_long_reader_makes_replace_give_way_and_retry(loader, db, monkeypatch):
    monkeypatch.setattr(actions, "LOCK_WAIT", "50ms")
    loader.pipeline(table("replace")).load(people(2))
    batch = loader.batch(people(3, "x"))
    with db.database.connect() as long_reader:
        long_reader.run(f"begin; {ROWS}")
        report = loader.deliver(batch)
        assert (report.status, report.unfinished) == ("retrying", True)
        assert "held a lock" in report.error
        assert db.run(f"set lock_timeout = '1s'; {ROWS}") == OLD
        assert db.value("select status from tablefeed.runs where batch = :id", id=batch.id) == "retrying"
    assert loader.deliver(batch).status == "loaded"
    assert db.run("select status from tablefeed.runs") == [["loaded"], ["loaded"]]


def test_a_table_swapped_while_the_load_waits_is_loaded_in_its_own_types(loader, db, wait_for_waiters):
    db.run("create table t (n bigint); create table next (n float8)")
    with ThreadPoolExecutor() as pool, db.database.connect() as admin:
        admin.run("begin; alter table t rename to old; alter table next rename to t")
        loading = pool.submit(loader.pipeline(table("append")).load, "n\n72\n")
        wait_for_waiters(1)
        admin.run("commit")
    assert (counts(loading.result()), db.values("t")) == ({"new": 1}, [("72",)])
