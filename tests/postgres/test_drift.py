import pytest

from tests.loader import MODES, counts, csv, refusal, table


def test_a_table_that_tablefeed_inferred_takes_new_columns(loader, db, both_paths):
    loader.pipeline(table("upsert")).load("id,name\n1,Ada\n")
    assert loader.load("id,name,age\n2,Bob,40\n").notes == ['t has new columns: "age" bigint.']
    assert db.values("t", "id") == [("1", "Ada", None), ("2", "Bob", "40")]


@pytest.mark.parametrize("is_declared", [False, True])
def test_other_tables_leave_a_new_column_out_with_a_note(loader, db, is_declared):
    sources = {"data": {"columns": {"id": "integer"}}} if is_declared else None
    db.run("select" if is_declared else "create table t (id int)")
    loader.pipeline(table("append"), sources=sources).load("id\n1\n")
    assert any("age" in note and "left out" in note for note in loader.load("id,age\n2,40\n").notes)
    assert db.values("t") == [("1",), ("2",)]


def test_a_missing_column_keeps_its_values_in_old_rows(loader, db):
    loader.pipeline(table("upsert")).load("id,name,age\n1,Ada,36\n")
    assert "has no age" in loader.load("id,name\n1,Eve\n2,Bob\n").notes[0]
    assert db.values("t", "id") == [("1", "Eve", "36"), ("2", "Bob", None)]


def test_a_missing_column_fails_when_it_is_needed_or_declared(loader, db):
    db.run("create table t (id int, name text not null)")
    assert "cannot do without name" in refusal(loader.pipeline(table("append")).load("id\n1\n"))
    loader.pipeline(table("append", "u"), sources={"data": {"columns": {"id": "int", "name": "text"}}})
    assert "declared columns are missing: name" in refusal(loader.load("id\n1\n"))


@pytest.mark.parametrize("mode", MODES)
def test_an_inferred_integer_widens_and_no_value_changes(loader, db, mode):
    loader.pipeline(table(mode)).load('id,n,s\n1,9007199254740993,"a\tb\n\\N"\n')
    old = db.values("t")
    report = loader.load("id,n,s,extra\n2,1.5,x,y\n")
    assert "t.n was widened from bigint to numeric; no value changed." in report.notes, report.error
    kept = [(*old[0], None)] if mode in ("append", "upsert") else []
    assert db.values("t", "id") == [*kept, ("2", "1.5", "x", "y")]
    assert counts(report).get("deleted", 0) == 1 - len(kept)


def test_a_fraction_past_the_sample_widens_too(loader, db):
    loader.pipeline(table("append")).load("n\n1\n")
    assert counts(loader.load(csv("n", ([n] for n in [*range(5000), "0.5"])))) == {"new": 5001}
    assert db.value("select sum(n) = 12497501.5 from t")


def test_a_type_that_someone_chose_never_widens(loader, db):
    db.run("create table t (n bigint)")
    assert '"1.5"' in refusal(loader.pipeline(table("append")).load("n\n1.5\n"))
    assert db.types("t") == {"n": "bigint"}


@pytest.mark.parametrize(
    ("obstacle", "way_out"),
    [
        ("create view v as select n from t", "Drop what uses the column"),
        ("create table child (id bigint references t)", 'run  alter table "t" alter "n" type numeric'),
    ],
)
def test_widening_that_cannot_be_done_says_what_to_do(loader, db, obstacle, way_out):
    loader.pipeline(table("upsert")).load("id,n\n1,1\n")
    db.run(obstacle)
    report = loader.load("id,n\n2,1.5\n")
    assert way_out in refusal(report)
    assert (db.values("t"), report.notes) == ([("1", "1")], [])
