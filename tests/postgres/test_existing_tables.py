import pytest

from tests.loader import MODES, counts, people, refusal, table

NAMES = "name\nAda\nBob\n"
HOSTILE = '"Our Schema"."a:b ""c""; drop table x --\'%s\\"'
TYPED = (
    "id,mood,token,doc,tags,moods,price,address,span\n"
    '1,glad,6F9619FF-8B86-D011-B42D-00C04FC964FF,"{""a"": [1.10]}","{a,""b c""}",{sad},1.50,10.0.0.1,1 day\n'
)


@pytest.mark.parametrize("column", ["serial primary key", "int generated always as identity"])
def test_replace_restarts_ids_and_keeps_the_view_and_the_index(loader, db, both_paths, column):
    db.run(f"create table t (id {column}, name text unique); create view v as select * from t")
    loader.pipeline(table("replace"))
    for _ in range(2):
        assert counts(loader.load(NAMES))["new"] == 2
        assert db.values("v", "id") == [("1", "Ada"), ("2", "Bob")]
    assert "line 3" in refusal(loader.load("name\nCy\nCy\n"))
    assert db.value("insert into t (name) values ('Cy') returning id") == 3


@pytest.mark.parametrize("mode", MODES)
def test_supplied_ids_move_the_sequence_and_postgres_fills_the_rest(loader, db, mode):
    db.run(
        "create table t (id int generated always as identity primary key, name text, "
        "loud text generated always as (upper(name)) stored, state text not null default 'new', spare int)"
    )
    assert counts(loader.pipeline(table(mode)).load("id,name,loud\n7,Ada,ignored\n")) == {"new": 1}
    assert db.values("t") == [("7", "Ada", "ADA", "new", None)]
    assert db.value("insert into t (name) values ('Bob') returning id") == 8


def test_an_identity_that_is_not_the_key_may_be_supplied_but_not_changed(loader, db):
    db.run("create table t (id int generated always as identity, email text, name text)")
    loader.pipeline(table("upsert", key="email")).load("id,email,name\n5,a@x,Ada\n")
    assert counts(loader.load("id,email,name\n5,a@x,Eve\n")) == {"changed": 1}
    assert "would change 5 to 6" in refusal(loader.load("id,email,name\n6,a@x,Eve\n"))


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_enums_uuids_json_arrays_and_domains(loader, db, both_paths, mode):
    db.run(
        "create type mood as enum ('sad', 'glad'); create domain price as numeric(6, 2) check (value > 0); "
        "create table t (id int, mood mood, token uuid, doc jsonb, tags text[], moods mood[], price price, "
        "address inet, span interval)"
    )
    assert counts(loader.pipeline(table(mode)).load(TYPED)) == {"new": 1}
    token = "6f9619ff-8b86-d011-b42d-00c04fc964ff"
    assert db.values("t") == [
        ("1", "glad", token, '{"a": [1.10]}', '{a,"b c"}', "{sad}", "1.50", "10.0.0.1/32", "1 day")
    ]
    assert counts(loader.load(TYPED)) == ({"unchanged": 1} if mode == "sync" else {"new": 1, "deleted": 1})
    assert "line 2, column mood" in refusal(loader.load(TYPED.replace("glad", "mad")))


def test_types_that_binary_copy_takes_need_no_staging(loader, db):
    db.run(
        "create type mood as enum ('glad'); create domain code as varchar(2); "
        "create table t (mood mood, token uuid, doc json, code code, n float8)"
    )
    token = "6f9619ff-8b86-d011-b42d-00c04fc964ff"
    loader.pipeline(table("append")).load(f"mood,token,doc,code,n\nglad,{token},[1],ab,72\n")
    assert db.values("t") == [("glad", token, "[1]", "ab", "72")]


@pytest.mark.parametrize(
    ("kind", "fits", "stored", "too_much"),
    [("numeric(4,2)[]", "{1.5}", "{1.50}", "{1.555}"), ("varchar(2)[]", "{ab}", "{ab}", "{abc}")],
)
def test_no_element_of_an_array_is_rounded_or_cut(loader, db, kind, fits, stored, too_much):
    db.run(f"create table t (id int, v {kind})")
    loader.pipeline(table("append")).load(f"id,v\n1,{fits}\n")
    assert too_much in refusal(loader.load(f"id,v\n2,{too_much}\n"))
    assert db.values("t") == [("1", stored)]


@pytest.mark.parametrize("mode", MODES)
def test_partitions(loader, db, mode):
    db.run(
        "create table t (id int primary key, name text) partition by range (id); "
        "create table low partition of t for values from (0) to (2); "
        "create table high partition of t for values from (2) to (4); insert into t values (0, 'old')"
    )
    assert counts(loader.pipeline(table(mode)).load(people(3)))["new"] == 3
    assert db.values("high", "id") == [("2", "p2"), ("3", "p3")]
    assert len(db.values("low")) == (1 if mode in ("replace", "sync") else 2)
    assert 'line 2: the row "9,far"' in refusal(loader.load("id,name\n9,far\n"))


@pytest.mark.parametrize("mode", ["replace", "sync"])
@pytest.mark.parametrize("action", ["no action", "cascade", "set null"])
def test_a_delete_never_reaches_another_table(loader, db, mode, action):
    db.run(
        "create table t (id int primary key, name text); insert into t values (1, 'p1'), (2, 'p2'); "
        f"create table child (t int references t on delete {action}); insert into child values (2)"
    )
    error = refusal(loader.pipeline(table(mode)).load(people(1)))
    assert "foreign key" in error and "upsert" in error
    assert (len(db.values("t")), db.values("child")) == (2, [("2",)])
    db.run("delete from child")
    assert loader.load(people(1)).status == "loaded"


@pytest.mark.parametrize(
    "tables",
    [
        "create table t (id serial primary key, name text); insert into t (name) values ('Cy'); "
        "create table child (t int references t deferrable initially deferred)",
        "create table t (id int, name text); create table heir (primary key (id)) inherits (t); "
        "insert into heir values (1, 'Cy'); create table child (t int references heir on delete cascade)",
    ],
    ids=["renumbered under a deferred key", "cascade from an inheriting table"],
)
def test_replace_sees_foreign_keys_that_postgres_would_let_pass(loader, db, tables):
    db.run(f"{tables}; insert into child values (1)")
    assert "A foreign key of child" in refusal(loader.pipeline(table("replace")).load(NAMES))


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_a_table_that_points_at_itself(loader, db, mode):
    db.run("create table t (id int primary key, boss int references t on delete cascade)")
    loader.pipeline(table(mode)).load("id,boss\n2,1\n1,\n")
    assert loader.load("id,boss\n2,3\n3,\n").status == "loaded"
    assert db.values("t", "id") == [("2", "3"), ("3", None)]


@pytest.mark.parametrize("mode", ["replace", "upsert"])
def test_triggers_run_and_rows_that_they_drop_are_noted(loader, db, mode):
    db.run(
        "create table t (id int, name text, stamp text not null); "
        "create function stamp() returns trigger language plpgsql as "
        "$$ begin new.stamp = 'seen'; return case when new.id <> 2 then new end; end $$; "
        "create trigger stamp before insert on t for each row execute function stamp()"
    )
    report = loader.pipeline(table(mode)).load(people(2))
    assert counts(report) == {"new": 1, "unchanged": 1}
    assert "A trigger on t kept 1 of the rows out of it." in report.notes
    assert db.values("t") == [("1", "p1", "seen")]


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_names_stay_names(loader, db, both_paths, mode):
    db.run(
        f'create schema "Our Schema"; create table {HOSTILE} ("ID" serial, "Full Name" text, "select" int, t int)'
    )
    loader.pipeline(table(mode, HOSTILE)).load("id,full name,select,t\n1,Ada,1,1\n2,Bob,2,2\n")
    assert counts(loader.load("id,full name,select,t\n1,'); drop table x,1,1\n"))["deleted"]
    assert db.run(f"select * from {HOSTILE}") == [[1, "'); drop table x", 1, 1]]


def test_a_new_table_brings_its_schema(loader, db):
    assert counts(loader.pipeline(table("sync", HOSTILE)).load(people(1))) == {"new": 1}
    assert counts(loader.load("id,name,age\n1.5,Ada,3\n")) == {"new": 1, "deleted": 1}


def test_what_is_not_a_users_table_is_refused(loader, db):
    db.run("create view v as select 1 as id")
    assert "v is a view" in refusal(loader.pipeline(table("append", "v")).load(people(1)))
    assert "a table of your own" in refusal(
        loader.pipeline(table("replace", "tablefeed.batches")).load(people(1))
    )
