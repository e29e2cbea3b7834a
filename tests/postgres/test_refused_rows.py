"""Whatever refuses a row in Postgres, the error gives its line."""

import pytest

from tests.loader import csv, people, refusal, table

RULES = {
    "check": "create table t (id int, name text check (name <> 'bad'))",
    "domain": "create domain good as text check (value <> 'bad'); create table t (id int, name good)",
    "unique": "create table t (id int, name text unique); insert into t values (0, 'bad')",
    "foreign key": "create table names (name text primary key); "
    "insert into names select 'p' || generate_series(1, 1500); "
    "create table t (id int, name text references names)",
    "trigger": "create table t (id int, name text); create function guard() returns trigger language plpgsql as "
    "$$ begin if new.name = 'bad' then raise 'no'; end if; return new; end $$; "
    "create trigger guard after insert or update on t for each row execute function guard()",
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("mode", "rows"), [("append", 1500), ("upsert", 20)])
def test_a_new_row(loader, db, rule, mode, rows):
    db.run(RULES[rule])
    before = db.values("t")
    error = refusal(loader.pipeline(table(mode)).load(people(rows).replace("\n13,p13\n", "\n\n13,bad\n")))
    assert error.startswith('data.csv, line 15: the row "13,bad" cannot go into t. Postgres refused')
    assert db.values("t") == before


@pytest.mark.parametrize(
    ("mode", "rule"), [("sync", "domain"), ("sync", "trigger"), ("replace", "foreign key")]
)
def test_a_changed_row(loader, db, both_paths, mode, rule):
    db.run(RULES[rule])
    loader.pipeline(table(mode)).load(people(9))
    assert 'line 5: the row "4,bad"' in refusal(
        loader.load(people(9).replace("p4", "bad").replace("p2", "p3"))
    )
    assert len(db.values("t")) == 9


def test_the_second_of_two_rows_that_collide(loader, db):
    db.run("create table t (id int, name text unique)")
    assert 'line 9: the row "8,p2"' in refusal(
        loader.pipeline(table("upsert")).load(people(9).replace("p8", "p2"))
    )


def test_a_row_whose_parent_comes_later_is_not_blamed(loader, db):
    db.run("create table t (id int primary key, boss int references t)")
    rows = csv("id,boss", [(1, 4), (2, ""), (3, 99), (4, "")])
    assert 'line 4: the row "3,99"' in refusal(loader.pipeline(table("append")).load(rows))


def test_a_value_that_only_postgres_can_parse(loader, db):
    db.run("create table t (id int, at point)")
    rows = 'id,at\n1,"(1,2)"\n2,nowhere\n3,"(3,4)"\n'
    assert 'line 3: the row "2,nowhere"' in refusal(loader.pipeline(table("append")).load(rows))


def test_a_row_that_sql_made_is_shown_by_its_values(loader, db):
    db.run(RULES["domain"])
    loader.pipeline(table("upsert", sql="select id * 11 as id, lower(name) as name from data"))
    error = refusal(loader.load("id,name\n1,Ada\n2,BAD\n"))
    assert "22" in error and "bad" in error


def test_a_deferred_constraint_fails_the_run_with_its_key(loader, db):
    db.run("create table t (id int unique deferrable initially deferred)")
    assert "(id)=(5)" in refusal(loader.pipeline(table("append")).load("id\n5\n5\n"))
