"""Of the versions of a row, the newest is kept, in whatever order they come."""

import itertools
import json

import pytest

from tests.loader import counts, csv, refusal, table

VERSIONS = [("2026-03-01T12:00:00+02:00", "old"), ("2026-03-01T11:00:00+00:00", "new")]


def incremental(field="updatedAt", format=None, **source):
    cursor = {"field": field, "param": "since", **({"format": format} if format else {})}
    return {"data": {"http": {"url": "https://example.com", "incremental": cursor}, **source}}


def records(versions):
    return json.dumps([{"id": 1, "updatedAt": at, "meta": {"at": at}, "v": v} for at, v in versions])


@pytest.mark.parametrize("mode", ["upsert", "sync"])
@pytest.mark.parametrize("read", [{}, {"text": True}])
def test_the_greatest_value_wins_null_is_oldest_and_a_tie_goes_to_the_last(
    loader, db, both_paths, mode, read
):
    loader.pipeline(table(mode, newest="Version"), sources={"data": {"read": read}})
    report = loader.load("id,version,v\n1,10,yes\n1,9,no\n1,,no\n2,5,no\n2,5,yes\n3,,no\n3,,yes\n")
    assert counts(report) == {"new": 3, "repeated": 4}
    assert {v for *_, v in db.values("t")} == {"yes"}


def test_upsert_ends_the_same_however_the_versions_are_split(loader, db):
    loader.pipeline(table("upsert", newest="version"))
    orders = list(enumerate(itertools.permutations([(1, "no"), (2, "yes"), ("", "no")])))
    for step in range(3):
        report = loader.load(csv("id,version,v", ((key, *order[step]) for key, order in orders)))
    assert counts(report) == {"changed": 2, "repeated": 4}
    assert {v for *_, v in db.values("t")} == {"yes"}


def test_sync_makes_the_table_equal_the_batch_even_if_that_is_older(loader):
    loader.pipeline(table("sync", newest="version")).load("id,version\n1,2\n")
    assert counts(loader.load("id,version\n1,1\n")) == {"changed": 1}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("sources", "route"),
    [
        (incremental(), {}),
        (incremental(read={"text": True}), {}),
        (incremental(columns={"id": {}, "v": {}, "changed": {"from": "updatedAt"}}), {}),
        (incremental("meta.at", columns={"id": {}, "v": {}, "at": {"from": "meta.at"}}), {}),
        (incremental(columns={"id": "integer", "v": "text"}), {}),
        (incremental("meta.at", columns={"id": "integer", "v": "text"}), {}),
        (incremental(), {"columns": {"id": {}, "v": {}, "changed": {"from": "updated_at"}}}),
        (incremental(), {"sql": "select id, v, d.updated_at as changed from data as d"}),
        (incremental(), {"sql": "select * rename (updated_at as changed) from data"}),
        (incremental(), {"sql": "with rows as (from data) from rows"}),
    ],
)
def test_the_cursor_field_decides_by_default(loader, db, both_paths, sources, route, order):
    report = loader.pipeline(table("upsert", **route), sources=sources).load(records(VERSIONS[::order]))
    assert (counts(report), db.value("select v from t")) == ({"new": 1, "repeated": 1}, "new")


def test_a_cursor_in_a_format_of_its_own_decides_too(loader, db):
    loader.pipeline(table("upsert"), sources=incremental(format="%d/%m/%Y", read={"text": True}))
    loader.load(records([("01/04/2026", "new"), ("02/03/2026", "old")]))
    assert db.value("select v from t") == "new"


def test_sql_that_drops_the_cursor_field_loads_unless_the_order_is_in_doubt(loader, db, both_paths):
    loader.pipeline(table("upsert", sql="select id, v from data"), sources=incremental())
    assert "without updatedAt nothing says" in refusal(loader.load(records(VERSIONS[::-1])))
    assert counts(loader.load(records((at, "same") for at, _ in VERSIONS[::-1])))["repeated"] == 1
    loader.load(records(VERSIONS))
    assert db.value("select v from t") == "new"


@pytest.mark.parametrize(
    ("newest", "problem"), [("v", '"v9" cannot be put in order'), ("w", "newest column w")]
)
def test_a_column_that_cannot_decide_is_refused(loader, newest, problem):
    assert problem in refusal(loader.pipeline(table("upsert", newest=newest)).load("id,v\n1,v9\n1,v10\n"))
