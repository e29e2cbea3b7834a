"""A column's type follows its first values, and a new declaration."""

import pytest

from tablefeed.errors import RunError
from tablefeed.postgres import column_types
from tablefeed.postgres.session import Session
from tests.loader import MODES, counts, csv, table


def declaring(kind):
    return {"data": {"columns": {"id": "bigint", "v": kind}}}


def statement_in(report):
    return next(note for note in report.notes if "alter table" in note).rpartition("run  ")[2]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("route", [{}, {"sql": "from data"}])
def test_an_empty_column_takes_the_type_of_its_first_values(loader, db, both_paths, mode, route):
    loader.pipeline(table(mode, **route)).load("id,v,name\n1,,Ada\n")
    loader.load("id,v,name\n1,,Ada\n")
    assert "t.v has its first values, and is now date." in loader.load("id,v,name\n2,2026-03-01,7\n").notes
    assert list(db.types("t").items()) == [("id", "bigint"), ("v", "date"), ("name", "text")]
    assert db.values("t", "id")[-1] == ("2", "2026-03-01", "7")


def test_a_column_that_was_added_empty_does_too(loader, db):
    loader.pipeline(table("append")).load("id\n1\n")
    loader.load('[{"id": 2, "v": null}]')
    loader.load('[{"id": 3, "v": 1.50}]')
    assert (db.types("t")["v"], db.values("t", "id")[-1]) == ("numeric", ("3", "1.50"))


def test_text_far_down_the_table_keeps_the_column_text_and_is_searched_for_once(loader, db, monkeypatch):
    loader.pipeline(table("append")).load(csv("id,v", ([n, ""] for n in range(2000))))
    db.run("insert into t values (0, 'by hand')")
    statements, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda s, sql, **k: statements.append(sql) or run(s, sql, **k))
    for value in ("", "", "5", "6"):
        assert counts(loader.load(f"id,v\n-1,{value}\n")) == {"new": 1}
    assert sum('"v" is not null' in sql for sql in statements) == 1
    assert db.run("select v from t where v is not null order by v") == [["5"], ["6"], ["by hand"]]


@pytest.mark.parametrize(
    "obstacle", ["create view w as select v from t", "create table c (id bigint references t)", None]
)
def test_a_type_that_cannot_change_does_not_fail_the_load(loader, db, monkeypatch, obstacle):
    loader.pipeline(table("upsert")).load("id,v\n1,\n")
    db.run(obstacle or "select")
    monkeypatch.setattr(column_types, "MAX_REWRITTEN_BYTES", 10**9 if obstacle else 0)
    report = loader.load("id,v\n2,1.50\n")
    assert 'alter table "t" alter "v" type numeric' in statement_in(report)
    assert (db.types("t")["v"], db.values("t", "id")[-1]) == ("text", ("2", "1.50"))


def test_an_older_snapshot_sees_the_rows_when_a_type_changes(loader, db):
    loader.pipeline(table("append")).load("id,v\n1,\n")
    with db.database.connect() as reader:
        reader.run("begin isolation level repeatable read; select 1")
        loader.load("id,v\n2,5\n")
        assert reader.run("select id from t") == [[1]]


def test_a_column_that_has_held_text_stays_text_in_an_emptied_table(loader, db):
    loader.pipeline(table("append")).load("id,zip\n1,01234\n")
    db.run("delete from t")
    assert (counts(loader.load("id,zip\n2,98765\n")), db.types("t")["zip"]) == ({"new": 1}, "text")


def test_read_text_keeps_an_empty_column_text(loader, db):
    loader.pipeline(table("append"), sources={"data": {"read": {"text": True}}}).load("id,v\n1,\n")
    assert (counts(loader.load("id,v\n2,5\n")), db.types("t")["v"]) == ({"new": 1}, "text")


@pytest.mark.parametrize(
    ("old", "kind", "new"),
    [
        ("5", "text", "A-7"),
        ("5", "numeric(8,2)", "1.50"),
        ("2026-03-01", "timestamp", "2026-03-01 10:00:00"),
        ("1.5", "text", "1.10"),
    ],
)
@pytest.mark.parametrize("place", ["source", "destination"])
def test_a_declaration_changes_an_inferred_type(loader, db, both_paths, old, kind, new, place):
    loader.pipeline(table("upsert")).load(f"id,v\n1,{old}\n")
    if place == "source":
        loader.pipeline(table("upsert"), sources=declaring(kind))
    else:
        loader.pipeline(table("upsert", **declaring(kind)["data"]))
    assert f"t.v is now {kind}, as declared; no value changed." in loader.load(f"id,v\n2,{new}\n").notes
    assert db.types("t")["v"].startswith(kind)
    assert db.value(f"select count(*) from t where (id, v) in ((1, '{old}'), (2, '{new}'))") == 2


def test_a_declaration_reaches_the_table_through_sql(loader, db):
    loader.pipeline(table("append", sql="select id, v as code from data")).load("id,v\n1,5\n")
    loader.pipeline(table("append", sql="select id, v as code from data"), sources=declaring("text"))
    loader.load("id,v\n2,007\n")
    assert db.values("t", "id") == [("1", "5"), ("2", "007")]


def test_a_changed_declaration_is_followed_and_a_change_by_hand_is_not_undone(loader, db):
    loader.pipeline(table("append"), sources=declaring("smallint")).load("id,v\n1,5\n")
    loader.pipeline(table("append"), sources=declaring("integer")).load("id,v\n2,70000\n")
    assert db.types("t")["v"] == "integer"
    db.run("alter table t alter v type bigint")
    assert (counts(loader.load("id,v\n3,5\n")), db.types("t")["v"]) == ({"new": 1}, "bigint")


@pytest.mark.parametrize(
    ("old", "kind", "new"),
    [
        ("007", "bigint", "8"),
        ("1.239", "numeric(8,2)", "1.25"),
        ("abcd", "varchar(2)", "ab"),
        ("word", "date", "2026-03-01"),
        ("2026-03-01", "timestamptz", ""),
    ],
)
def test_a_declaration_that_would_alter_a_value_leaves_the_table_as_it_is(loader, db, old, kind, new):
    loader.pipeline(table("append")).load(f"id,v\n1,{old}\n")
    before = db.types("t")
    report = loader.pipeline(table("append"), sources=declaring(kind)).load(f"id,v\n2,{new}\n")
    assert f'alter "v" type {kind}' in statement_in(report)
    assert (db.types("t"), db.values("t", "id")) == (before, [("1", old), ("2", new or None)])


def test_text_with_two_readings_is_never_converted_in_the_table(loader, db):
    loader.pipeline(table("append")).load("id;n;d\n1;1.234;03/04/2024\n")
    columns = {"id": "bigint", "n": "numeric", "d": "date"}
    loader.pipeline(table("append"), sources={"data": {"columns": columns, "read": {"decimal": ","}}})
    notes = loader.load("id;n;d\n2;2,5;25/04/2024\n").notes
    assert list(db.types("t").values()) == ["bigint", "text", "text"]
    with pytest.raises(RunError, match="ambiguous 03/04/2024"):
        db.run(next(note for note in notes if 'alter "d"' in note).rpartition("  ")[2])


def test_a_table_of_the_user_gets_the_statement_even_when_the_load_fails(loader, db):
    db.run("create table t (id bigint, v bigint); insert into t values (1, 5)")
    report = loader.pipeline(table("append"), sources=declaring("text")).load("id,v\n2,A-7\n")
    assert (report.status, db.types("t")["v"]) == ("failed", "bigint")
    db.run(statement_in(report))
    assert (loader.load("id,v\n2,A-7\n").notes, db.values("t", "id")) == ([], [("1", "5"), ("2", "A-7")])
