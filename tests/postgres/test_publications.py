"""Loads into a database whose tables are all published for logical replication."""

import pytest

from tests.loader import MODES, counts, people, refusal, table

NUMBERS = {"data": {"columns": {"id": "integer", "name": "text"}}}


@pytest.fixture(autouse=True)
def published(db):
    db.run("create publication p for all tables")


@pytest.mark.parametrize("destination", [*map(table, MODES), table("replace", scope="id")], ids=str)
def test_every_mode_loads_and_logs_its_rejects(loader, db, destination):
    loader.pipeline(destination, sources=NUMBERS, max_rejects=1).load(people(3) + "x,y\n")
    db.run("update tablefeed.runs set started_at = now() - interval '500 days'")
    assert counts(loader.load(people(2, "new") + "x,y\n"))["rejected"] == 1
    assert db.value("select count(*) from t where name like 'new%'") == 2
    assert len(db.values("tablefeed.rejects")) == 1


@pytest.mark.parametrize(("mode", "verb"), [("upsert", "update"), ("sync", "delete")])
@pytest.mark.parametrize(
    ("definition", "lacking"),
    [("", "t"), (" partition by list (id); create table rest partition of t default", "rest")],
)
def test_a_table_with_no_replica_identity_gets_its_statement(loader, db, mode, verb, definition, lacking):
    db.run(f"create table t (id int, name text){definition}; insert into t values (1, 'old')")
    error = refusal(loader.pipeline(table(mode)).load(people(1)))
    assert f"will not {verb}" in error
    statement = f"alter table {lacking} replica identity full"
    assert statement in error
    db.run(statement)
    assert counts(loader.load(people(1))) == {"changed": 1}


@pytest.mark.parametrize("mode", ["append", "replace", "upsert"])
def test_a_load_that_updates_and_deletes_nothing_needs_no_identity(loader, db, mode):
    db.run("create table t (id int, name text); insert into t values (9, 'old')")
    assert counts(loader.pipeline(table(mode)).load(people(1)))["new"] == 1
