"""`check` fails what `run` would, passes what it would load, and warns where it cannot know."""

import json

import pytest

from tests.extract.api_server import api_server

ROWS = {"data": [{"id": 1, "name": "Ada", "day": "2026-03-01", "later": None}]}
COLUMNS = {"id": "integer", "name": "text"}
INCREMENTAL = {"incremental": {"field": "id", "param": "after"}}


@pytest.fixture
def api():
    def answer(seen):
        is_first = "cursor" not in seen.query
        return ROWS | {"next": "2"} if is_first else {"data": [{"id": 2, "later": 5}], "next": None}

    with api_server(answer) as server:
        yield server


@pytest.fixture
def write(feed, api):
    def write(source=None, http=None, fetched=True, **destination):
        remote = {"url": api.url, "paging": {"by": "cursor", "next": "next"}, **(http or {})}
        source = ({"http": remote, "select": "data"} if fetched else {}) | (source or {})
        transform = {"transform": destination.pop("transform")} if "transform" in destination else {}
        destinations = [{"table": "t", "mode": "append"} | destination]
        return feed.write(
            "feed.yaml", json.dumps({"sources": {"s": source}, "destinations": destinations} | transform)
        )

    return write


def check(feed, path, url=None):
    result = feed.command("check", path, "--database-url", url or feed.db.url)
    worst = next(s for s in ("failed", "warning", "ok") if s in {step["status"] for step in result["steps"]})
    return worst, "\n".join(step["detail"] for step in result["steps"] if step["status"] == worst)


@pytest.mark.parametrize(
    ("setup", "settings", "problem"),
    [
        ("", {"sql": "select nope from s"}, "nope"),
        ("", {"mode": "upsert", "key": "nope"}, "key column nope"),
        ("", {"mode": "replace", "scope": "nope"}, "scope column nope"),
        ("", {"mode": "upsert", "key": "id", "newest": "nope"}, "newest column nope"),
        ("", {"source": {"columns": {"id": {"type": "integer", "check": "nope > 0"}}}}, "nope"),
        ("", {"columns": {"id": {"check": "nope > 0"}}}, "nope"),
        ("", {"source": {"select": "nope"}}, "nope"),
        ("", {"source": {"columns": {"day": {"type": "date", "format": "%Q"}}}}, "%Q"),
        ("", {"source": {"columns": {"day": {"format": "%Q"}}}}, "%Q"),
        ("", {"source": {"columns": {"name": "integer"}}}, '"Ada"'),
        ("", {"mode": "replace", "http": INCREMENTAL}, "would delete the rest"),
        ("", {"mode": "replace", "scope": "day", "http": INCREMENTAL}, "earlier rows with the same day"),
        ("create view t as select 1 as id", {}, "is a view"),
        ("create table t (id int, needed text not null)", {}, "cannot do without needed"),
        (
            "create table t (id int); create publication p for table t",
            {"mode": "sync", "key": "id"},
            "identity",
        ),
    ],
)
def test_both_fail(feed, db, write, setup, settings, problem):
    db.run(setup or "select")
    path = write(**settings)
    status, detail = check(feed, path)
    assert (status, problem in detail, db.exists("tablefeed.runs")) == ("failed", True, False), detail
    assert problem in feed.command("run", path, "--database-url", db.url)["error"]


@pytest.mark.parametrize(
    ("mode", "rights", "loads"),
    [
        ("replace", "insert, truncate", True),
        ("replace", "insert, select, delete", True),
        ("replace", "insert, delete", False),
        ("upsert", "insert, select, update", True),
        ("sync", "insert, select, update", False),
    ],
)
def test_both_ask_for_the_same_rights(feed, write, as_role, mode, rights, loads):
    url = as_role(f"create table t (id int); grant {rights} on t to ROLE")
    path = write(mode=mode, key="id")
    assert (check(feed, path, url)[0] == "ok") is loads
    assert (feed.command("run", path, "--database-url", url).exit == 0) is loads


def test_a_column_that_the_first_page_leaves_empty_is_only_a_doubt(feed, db, write):
    path = write(sql="select sum(later) as total from s")
    assert check(feed, path)[0] == "warning"
    assert feed.command("run", path, "--database-url", db.url).exit == 0


@pytest.mark.parametrize(
    ("setup", "settings", "offline", "online"),
    [
        ("", {"sql": "select anything from s", "mode": "upsert", "key": "id"}, "ok", "ok"),
        ("", {"source": {"columns": COLUMNS}, "sql": "select nope from s"}, "failed", "failed"),
        ("", {"source": {"columns": COLUMNS}, "sql": "select s.nope from s"}, "failed", "failed"),
        ("", {"source": {"columns": COLUMNS}, "sql": "from s", "key": "nope"}, "failed", "failed"),
        ("", {"source": {"columns": {"day": {"format": "%Q"}}}}, "failed", "failed"),
        ("", {"source": {"columns": {"n": {"check": "n > 0"}}}}, "warning", "warning"),
        ("", {"source": {"columns": {"n": {}}}, "sql": "select sum(n) from s"}, "warning", "warning"),
        ("", {"source": {"columns": COLUMNS}, "key": "other"}, "warning", "failed"),
        ("(id int, other int)", {"source": {"columns": COLUMNS}, "key": "other"}, "warning", "ok"),
        (
            "(id int, other int)",
            {"source": {"columns": {"id": {"type": "int", "check": "other > 0"}}}},
            "warning",
            "ok",
        ),
        ("(id int)", {"key": "other"}, "ok", "failed"),
        ("(id int, other int not null)", {}, "ok", "ok"),
        ("(id int, other int not null)", {"source": {"columns": COLUMNS}}, "ok", "warning"),
        ("(id int, other int not null)", {"source": {"columns": COLUMNS}, "sql": "from s"}, "ok", "failed"),
        ("(id int)", {"transform": "f.py:f", "key": "id"}, "ok", "ok"),
        ("", {"transform": "f.py:f", "columns": COLUMNS, "key": "nope"}, "warning", "failed"),
    ],
)
def test_with_no_sample_it_goes_by_what_is_declared(feed, db, write, setup, settings, offline, online):
    db.run(f"create table t {setup}" if setup else "select")
    feed.write("f.py", "def f(s):\n    return {'first': [next(iter(s))]}\n")
    path = write(fetched=False, **settings)
    assert feed.command("check", path, "--offline")["steps"][0]["status"] == offline
    status, detail = check(feed, path)
    assert status == online, detail


def test_a_transform_gets_the_first_page(feed, write):
    feed.write("f.py", "def f(s):\n    print('noise')\n    return {'out': [{'n': row['id']} for row in s]}\n")
    assert check(feed, write(transform="f.py:f", key="n"))[0] == "ok"
    assert check(feed, write(transform="f.py:f", key="id"))[0] == "failed"


def test_it_takes_no_lock_on_a_table(feed, db, write):
    path = write(mode="replace")
    feed.command("run", path, "--database-url", db.url)
    with db.database.connect() as other:
        other.run("begin; lock table t in exclusive mode")
        db.run(f"alter database {db.database.name} set statement_timeout = '20s'")
        assert check(feed, path)[0] == "ok"
