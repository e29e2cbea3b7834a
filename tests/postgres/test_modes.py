import pytest

from tablefeed.postgres.copy import Copy
from tests.loader import MODES, counts, csv, people, refusal, table

OLD = "id,name\n1,Ada\n2,Bob\n3,Cy\n"
NEW = "id,name\n1,Ada\n2,Bo\n4,Di\n"
DAYS = "id,day\n1,mon\n2,mon\n3,tue\n4,\n"
AGES = {"data": {"columns": {"id": "integer", "age": "integer"}}}


@pytest.mark.parametrize(
    ("mode", "names", "expected"),
    [
        ("replace", "Ada Bo Di", {"new": 3, "deleted": 3}),
        ("append", "Ada Ada Bo Bob Cy Di", {"new": 3}),
        ("upsert", "Ada Bo Cy Di", {"new": 1, "changed": 1, "unchanged": 1}),
        ("sync", "Ada Bo Di", {"new": 1, "changed": 1, "unchanged": 1, "deleted": 1}),
    ],
)
def test_each_mode(loader, db, both_paths, mode, names, expected):
    assert counts(loader.pipeline(table(mode)).load(OLD)) == {"new": 3}
    assert counts(loader.load(NEW)) == expected
    assert [name for _, name in db.values("t", "id, name")] == names.split()


def test_the_last_row_of_a_key_wins_and_a_new_table_gets_the_key(loader, db, both_paths):
    report = loader.pipeline(table("upsert", key=["a", "b"])).load("a,b,v\n1,x,old\n1,y,other\n1,x,new\n")
    assert counts(report) == {"new": 2, "repeated": 1}
    assert db.values("t", "b") == [("1", "x", "new"), ("1", "y", "other")]
    key = (
        "select pg_get_constraintdef(oid) from pg_constraint where conrelid = 't'::regclass and contype = 'p'"
    )
    assert db.value(key) == "PRIMARY KEY (a, b)"


def test_a_row_without_its_key_is_rejected(loader, db, both_paths):
    db.run("create table t (id int, name text)")
    report = loader.pipeline(table("upsert"), max_rejects=1).load("id,name\n1,Ada\n,Bob\n")
    assert counts(report) == {"new": 1, "rejected": 1}
    assert [(reject.line, reject.column) for reject in report.rejects] == [(3, "id")]


def test_a_missing_key_column_is_named(loader):
    assert "key column id of t is missing" in refusal(loader.pipeline(table("sync")).load("a,b\n1,x\n"))


def test_unchanged_rows_are_not_written_and_take_no_numbers(loader, db):
    db.run("create table t (n serial, id int, name text)")
    loader.pipeline(table("sync")).load(OLD)
    version = "select xmin::text, ctid::text from t where id = 1"
    before = db.run(version)
    loader.load(NEW)
    assert db.run(version) == before
    assert db.run("select id, n from t order by id") == [[1, 1], [2, 2], [4, 4]]


def test_a_change_that_a_collation_ignores_is_still_written(loader, db):
    db.run(
        "create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false); "
        "create table t (id int, name text collate caseless); insert into t values (1, 'ADA')"
    )
    assert counts(loader.pipeline(table("upsert")).load("id,name\n1,Ada\n")) == {"changed": 1}


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_a_scope_leaves_other_values_alone_and_null_is_a_value(loader, db, both_paths, mode):
    loader.pipeline(table(mode, scope="s")).load(DAYS.replace("day", "s"))
    assert counts(loader.load("id,s\n5,mon\n"))["deleted"] == 2
    assert counts(loader.load("id,s\n6,\n"))["deleted"] == 1
    assert db.values("t", "id") == [("3", "tue"), ("5", "mon"), ("6", None)]


def test_the_scope_includes_the_value_of_an_overtaken_row(loader, db):
    loader.pipeline(table("sync", scope="day")).load(DAYS)
    assert counts(loader.load("id,day\n1,mon\n1,wed\n")) == {"changed": 1, "repeated": 1, "deleted": 1}


@pytest.mark.parametrize("mode", ["replace", "sync"])
@pytest.mark.parametrize("empty", ["id,name\n", "[]"])
def test_an_empty_batch_deletes_only_when_min_rows_allows_it(loader, db, mode, empty):
    loader.pipeline(table(mode)).load(OLD)
    assert "has no rows for t" in refusal(loader.load(empty))
    assert counts(loader.pipeline(table(mode, min_rows=0)).load(empty)) == {"deleted": 3}
    assert db.values("t") == []


@pytest.mark.parametrize(("mode", "min_rows"), [("replace", 5), ("sync", "45%"), ("replace", "50%")])
def test_min_rows_counts_after_the_transform(loader, db, both_paths, mode, min_rows):
    loader.pipeline(table(mode, min_rows=min_rows, sql="from data where name like 'p%'")).load(people(10))
    assert "has 4 rows for t" in refusal(loader.load(people(4) + "5,x\n6,y\n"))
    assert len(db.values("t")) == 10
    assert loader.load(people(5)).status == "loaded"


def test_min_rows_counts_a_repeated_key_once(loader):
    assert "has 1 row for t" in refusal(loader.pipeline(table("sync", min_rows=2)).load("id\n1\n1\n"))


def test_a_share_is_of_the_scope(loader):
    loader.pipeline(table("replace", scope="day", min_rows="100%")).load(DAYS)
    assert "needs 2 or more" in refusal(loader.load("id,day\n5,mon\n"))
    assert counts(loader.load("id,day\n5,tue\n")) == {"new": 1, "deleted": 1}


def test_sync_keeps_the_old_version_of_a_rejected_row(loader, db, both_paths):
    loader.pipeline(table("sync"), sources=AGES, max_rejects=1).load("id,age\n1,10\n2,20\n3,30\n")
    assert counts(loader.load("id,age\n1,11\n2,old\n")) == {"changed": 1, "rejected": 1, "deleted": 1}
    assert db.values("t", "id") == [("1", "11"), ("2", "20")]


@pytest.mark.parametrize(
    ("bad_row", "route"),
    [
        ("two,20", {}),
        ("2,20,extra", {}),
        ("2,old", {"sql": "select id, age from data"}),
        ("2,200", {"sql": "from data", "columns": {"id": {}, "age": {"check": "age < 130"}}}),
        ("2,old", {"from": "same"}),
    ],
)
def test_sync_deletes_nothing_when_a_rejected_key_is_unknown(loader, db, both_paths, bad_row, route):
    (loader.folder / "same.py").write_text("def same(data):\n    return {'same': list(data)}\n")
    transform = {"transform": "same.py:same"} if "from" in route else {}
    loader.pipeline(table("sync", **route), sources=AGES, max_rejects=1, **transform)
    loader.load("id,age\n1,10\n2,20\n3,30\n")
    report = loader.load(f"id,age\n1,11\n3,30\n{bad_row}\n")
    assert db.values("t", "id") == [("1", "11"), ("2", "20"), ("3", "30")]
    assert "Nothing was deleted from t: a rejected row's key is unknown." in report.notes


def test_sync_frees_a_unique_value_before_it_is_used_again(loader, db):
    db.run(
        "create table t (id int primary key, name text unique); insert into t values (1, 'Ada'); "
        "create table child (id int references t)"
    )
    assert counts(loader.pipeline(table("sync")).load("id,name\n2,Ada\n")) == {"new": 1, "deleted": 1}


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_a_partial_batch_needs_a_scope(loader, db, mode):
    loader.pipeline(table(mode)).load(DAYS)
    partial = "id,day\n5,tue\n"
    assert "brought only some" in refusal(loader.deliver(loader.batch(partial, partial=["data"])))
    loader.pipeline(table(mode, scope="day"))
    assert counts(loader.deliver(loader.batch(partial, partial=["data"]))) == {"new": 1, "deleted": 1}


def test_a_partial_batch_with_nothing_new_supersedes_nothing(loader, db):
    loader.pipeline(table("replace"))
    full, quiet = loader.batch(OLD), loader.batch({}, partial=["data"])
    assert loader.deliver(quiet).notes == ["There was nothing new."]
    assert counts(loader.deliver(full)) == {"new": 3}


@pytest.mark.parametrize("mode", MODES)
def test_a_bad_value_late_in_a_stream_loads_the_other_rows_once(loader, db, monkeypatch, mode):
    copies, into = [], Copy.into
    monkeypatch.setattr(
        Copy, "into", lambda c, *a, **k: copies.append(c.rows.is_numbered) or into(c, *a, **k)
    )
    db.run("create table t (id int, age int); insert into t values (0, 0)")
    rows = csv("id,age", ((n, "old" if n == 4900 else n) for n in range(1, 5001)))
    assert "line 4901, column age" in refusal(loader.pipeline(table(mode)).load(rows))
    assert db.values("t") == [("0", "0")]
    copies.clear()
    found = counts(loader.pipeline(table(mode), max_rejects=1).load(rows))
    assert copies[:2] == [False, True]
    assert (found["new"], found["rejected"]) == (4999, 1)
    assert db.run("select count(*), count(distinct id) from t where id > 0") == [[4999, 4999]]


def test_a_dry_run_changes_nothing_not_even_a_sequence(loader, db):
    db.run("create table t (id serial, name text)")
    report = loader.pipeline(table("append"), {"file": "t.csv"}).load(OLD, dry_run=True)
    assert (report.status, report.destinations[0].new) == ("would load", 3)
    assert (db.values("t"), db.values("tablefeed.runs"), loader.files()) == ([], [], {})
    assert db.value("select nextval('t_id_seq')") == 1
