"""Several destinations at once, and those that are files."""

import csv
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pytest

from tests.loader import counts, people, refusal, table

FAMILY = {"parents": {}, "children": {}}
TYPES = {"n": "numeric", "big": "bigint", "day": "date", "seen": "timestamptz", "doc": "jsonb", "s": "text"}
EXACT = (
    "n,big,day,seen,doc,s\n"
    '12345678901234567890.123456789,9007199254740993,2026-01-02,2026-01-02T03:04:05.678901Z,"{""a"":0.10000000000000000001}","a,""b""\né"\n'
    ',1,,,,""\n'
)


def test_tables_and_files_commit_together(loader, db):
    db.run("create table second (id int check (id < 3), name text)")
    loader.pipeline(table("replace"), {"file": "t.csv"}, table("append", "second")).load(people(2))
    assert "line 4" in refusal(loader.load(people(3, "x")))
    assert db.values("t") == db.values("second") == [("1", "p1"), ("2", "p2")]
    assert loader.files() == {"t.csv": people(2)}


def test_two_names_for_one_table_are_refused(loader, db):
    db.run("create table t (id int, name text)")
    loader.pipeline(table("replace"), table("replace", "public.t"))
    assert "t and public.t are one table" in refusal(loader.load(people(1)))


@pytest.mark.parametrize("action", ["no action", "cascade"])
@pytest.mark.parametrize("modes", [("replace", "replace"), ("sync", "sync"), ("sync", "replace")])
def test_parents_and_children_load_in_either_order(loader, db, modes, action):
    db.run(
        f"create table p (id int primary key); create table c (id int, p int references p on delete {action})"
    )
    parent, child = table(modes[0], "p", sql="from parents"), table(modes[1], "c", sql="from children")
    loader.pipeline(child, parent, sources=FAMILY).load(
        {"parents": "id\n1\n2\n", "children": "id,p\n7,1\n8,2\n"}
    )
    report = loader.load({"parents": "id\n2\n3\n", "children": "id,p\n7,3\n9,2\n"})
    assert [written.destination for written in report.destinations] == ["c", "p"], report.error
    assert (db.values("p", "id"), db.values("c", "id")) == ([("2",), ("3",)], [("7", "3"), ("9", "2")])


def test_files_hold_exact_values(loader, db):
    files = [{"file": f"{{date}}/all.{suffix}"} for suffix in ("csv", "jsonl", "parquet")]
    report = loader.pipeline(*files, sources={"data": {"columns": TYPES}}).load(EXACT)
    assert [counts(report, n) for n in range(3)] == [{"new": 2}] * 3
    as_csv, as_jsonl, as_parquet = (loader.out / f"2026-03-01/all.{s}" for s in ("csv", "jsonl", "parquet"))
    assert sorted(report.files) == list(map(str, (as_csv, as_jsonl, as_parquet)))

    n, big, text = Decimal("12345678901234567890.123456789"), 2**53 + 1, 'a,"b"\né'
    first, second = (json.loads(line, parse_float=Decimal) for line in as_jsonl.read_text().splitlines())
    assert datetime.fromisoformat(first.pop("seen")) == datetime(2026, 1, 2, 3, 4, 5, 678901, UTC)
    assert first == {
        "n": n,
        "big": big,
        "day": "2026-01-02",
        "doc": {"a": Decimal("0.10000000000000000001")},
        "s": text,
    }
    assert second == dict.fromkeys(TYPES) | {"big": 1, "s": ""}

    found = duckdb.connect().execute(
        "select n, big, day, epoch_us(seen), doc, s from read_parquet(?)", [str(as_parquet)]
    )
    assert found.fetchall() == [
        (n, big, date(2026, 1, 2), 1767323045678901, '{"a":0.10000000000000000001}', text),
        (None, 1, None, None, None, ""),
    ]

    loader.pipeline(table("replace"), sources={"data": {"columns": TYPES}}).load(EXACT)
    original = db.values("t")
    assert counts(loader.load(as_csv.read_text())) == {"new": 2, "deleted": 2}
    assert db.values("t") == original


def test_a_late_batch_writes_only_the_files_that_no_later_one_has(loader):
    loader.pipeline({"file": "now.csv"}, {"file": "{date}.csv"})
    loader.deliver(loader.batch(people(2), hour=30))
    loader.deliver(loader.batch(people(1), hour=1))
    assert loader.files() == {"now.csv": people(2), "2026-03-02.csv": people(2), "2026-03-01.csv": people(1)}


def test_a_held_file_never_replaces_a_later_batchs(loader):
    loader.pipeline({"file": "now.csv"}).storage.fail("publish")
    older = loader.batch(people(1))
    assert loader.deliver(older).unfinished
    loader.load(people(2))
    assert not loader.deliver(older).unfinished
    assert loader.files() == {"now.csv": people(2)}


FORMULAS = ["=1+1", "+44 20", "-2+3", "@SUM(A1)", "\t=1", "\r=1"]


@pytest.mark.parametrize(("settings", "mark"), [({}, "'"), ({"formulas": "keep"}, "")])
def test_text_that_a_spreadsheet_would_run_is_marked_in_a_csv_file(loader, settings, mark):
    records = [{"s": text, "n": -5, "span": "-1 day"} for text in [*FORMULAS, "-5.5", "a=b", None]]
    columns = {"=s": {"from": "s"}, "n": "integer", "span": "interval"}
    loader.pipeline({"file": "t.csv", **settings}, sources={"data": {"columns": columns}})
    report = loader.load(json.dumps(records))
    with (loader.out / "t.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == [f"{mark}=s", "n", "span"]
    texts = [*(mark + text for text in FORMULAS), "-5.5", "a=b", ""]
    assert rows == [[text, "-5", "-1 day"] for text in texts]
    assert any("before 7 values" in note for note in report.notes) == bool(mark)
