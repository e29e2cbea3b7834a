"""No row goes missing between reading and Postgres, and no batch shrinks a table unasked."""

import pytest

from tablefeed.duck import Engine
from tablefeed.postgres.copy import Copy
from tests.loader import counts, csv, people, refusal, table


def lose_a_row(monkeypatch, times):
    arrow, left = Engine.arrow, iter(range(times))

    def lossy(engine, query, rows_at_once):
        return arrow(engine, query + " offset 1" * (next(left, None) is not None), rows_at_once)

    monkeypatch.setattr(Engine, "arrow", lossy)


@pytest.mark.parametrize("mode", ["append", "upsert"])
@pytest.mark.parametrize("route", [{}, {"sql": "select id, upper(name) as name from data"}])
def test_a_stream_that_loses_a_row_is_staged(loader, db, monkeypatch, mode, route):
    lose_a_row(monkeypatch, times=1)
    assert counts(loader.pipeline(table(mode, **route)).load(people(1500))) == {"new": 1500}


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_staged_rows_that_do_not_all_arrive_fail_the_batch(loader, db, monkeypatch, mode):
    lose_a_row(monkeypatch, times=2)
    assert "has 1,500 rows for t, and 1,499 reached it" in refusal(
        loader.pipeline(table(mode)).load(people(1500))
    )
    assert not db.exists("t")


@pytest.mark.parametrize(
    ("sql", "rows", "copies"),
    [
        ("select id from data", 1500, 1),
        ("select max(id) from data", 1, 2),
        ("select unnest([id, 0]) from data", 3000, 2),
    ],
)
def test_sql_streams_unless_it_changes_the_count(loader, monkeypatch, sql, rows, copies):
    made, into = [], Copy.into
    monkeypatch.setattr(Copy, "into", lambda c, *a, **k: made.append(c) or into(c, *a, **k))
    report = loader.pipeline(table("replace", sql=sql, min_rows=1)).load(people(1500))
    assert (counts(report), len(made)) == ({"new": rows}, copies)


@pytest.mark.parametrize("size", [900, 1100])
def test_sql_that_returns_no_rows_creates_its_table(loader, db, size):
    assert counts(loader.pipeline(table("append", sql="from data where id < 0")).load(people(size))) == {}
    assert db.types("t") == {"id": "bigint", "name": "text"}


def test_a_header_alone_creates_no_table_through_sql(loader):
    assert "and no rows" in refusal(loader.pipeline(table("append", sql="from data")).load("id,name\n"))


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_a_batch_may_not_leave_under_a_tenth_of_the_table(loader, db, both_paths, mode):
    loader.pipeline(table(mode)).load(people(1000))
    assert "would leave 99 rows of the 1,000 in t" in refusal(loader.load(people(99)))
    assert db.value("select count(*) from t") == 1000
    assert loader.load(people(100)).status == "loaded"
    assert "min_rows: 1 " in refusal(loader.load(people(1)))
    assert loader.pipeline(table(mode, min_rows=1)).load(people(1)).status == "loaded"


def test_a_small_table_may_shrink(loader):
    loader.pipeline(table("replace")).load(people(99))
    assert counts(loader.load(people(1))) == {"new": 1, "deleted": 99}


def test_with_a_scope_the_tenth_is_of_the_scope(loader):
    loader.pipeline(table("replace", scope="day")).load(csv("id,day", ([n, "mon"] for n in range(200))))
    assert counts(loader.load("id,day\n1,tue\n")) == {"new": 1}
    assert "of the 200 in that scope of t" in refusal(loader.load("id,day\n1,mon\n"))


def test_a_role_that_cannot_count_goes_by_the_statistics(loader, as_role):
    url = as_role(
        "create table t as select id, '' as name from generate_series(1, 1000) as id; analyze t; "
        "grant insert, truncate on t to ROLE"
    )
    assert "under a tenth" in refusal(loader.pipeline(table("replace")).load(people(1), url=url))
