import pytest

from tests.loader import counts, people, refusal, table

TABLE = "create table t (id int, name text); insert into t values (1, 'old'), (9, 'old')"
TENANTS = (
    "create table t (n serial, id int, name text); insert into t (id, name) values (1, 'old'), (100, 'theirs'); "
    "alter table t enable row level security; grant all on t, t_n_seq to ROLE; "
)


@pytest.mark.parametrize(
    ("mode", "rights", "rows"),
    [
        ("append", "insert", 4),
        ("replace", "insert, truncate", 2),
        ("replace", "insert, select, delete", 2),
        ("upsert", "insert, select, update", 3),
        ("sync", "insert, select, update, delete", 2),
    ],
)
def test_the_least_rights_of_each_mode(loader, db, as_role, mode, rights, rows):
    url = as_role(f"{TABLE}; grant {rights} on t to ROLE")
    assert loader.pipeline(table(mode)).load(people(2), url=url).status == "loaded"
    assert len(db.values("t")) == rows


def test_a_missing_right_is_named_with_its_grant(loader, as_role):
    url = as_role(f"{TABLE}; grant insert, select on t to ROLE")
    assert 'grant update, delete on "t"' in refusal(loader.pipeline(table("sync")).load(people(2), url=url))
    assert 'grant delete on "t"' in refusal(loader.pipeline(table("replace")).load(people(2), url=url))


def test_a_mode_that_needs_a_temporary_table_says_so(loader, db, as_role):
    url = as_role(
        f"{TABLE}; grant all on t to ROLE; revoke temporary on database {db.database.name} from public"
    )
    assert "grant temporary" in refusal(loader.pipeline(table("upsert")).load(people(1), url=url))
    assert counts(loader.pipeline(table("append")).load(people(1), url=url)) == {"new": 1}


def test_only_the_owner_restarts_ids(loader, db, as_role):
    url = as_role(
        "create table t (id serial, name text); grant all on t to ROLE; grant usage on t_id_seq to ROLE"
    )
    assert "or use mode sync" in refusal(loader.pipeline(table("replace")).load("name\nAda\n", url=url))
    assert "on sequence public.t_id_seq" in refusal(loader.load(people(1), url=url))
    assert counts(loader.pipeline(table("sync", key="name")).load("name\nAda\n", url=url)) == {"new": 1}


def test_a_cascade_that_cannot_be_checked_is_refused(loader, as_role):
    child = "alter table t add primary key (id); create table child (t int references t on delete cascade)"
    url = as_role(f"{TABLE}; {child}; grant all on t to ROLE")
    assert "which this role cannot read" in refusal(loader.pipeline(table("sync")).load(people(1), url=url))


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_row_security_keeps_other_rows_and_their_numbers(loader, db, as_role, mode):
    url = as_role(f"{TENANTS} create policy ours on t using (id < 100)")
    assert loader.pipeline(table(mode)).load(people(2), url=url).status == "loaded"
    assert [name for *_, name in db.values("t", "id")] == ["p1", "p2", "theirs"]
    assert db.value("select count(distinct n) from t") == 3
    assert 'line 3: the row "200,x"' in refusal(loader.load(people(1) + "200,x\n", url=url))


@pytest.mark.parametrize(("mode", "verb"), [("upsert", "update"), ("replace", "delete")])
def test_a_policy_that_would_silently_skip_rows_fails_the_load(loader, as_role, mode, verb):
    policies = (
        "create policy r on t for select using (true); create policy w on t for insert with check (true)"
    )
    url = as_role(TENANTS + policies)
    assert f"may not {verb}" in refusal(loader.pipeline(table(mode)).load(people(1), url=url))


def test_a_role_named_tablefeed_does_not_put_tables_in_the_run_log(loader, db, as_role):
    url = as_role("grant create on schema public to ROLE", name="tablefeed")
    for name in ("runs", "batches"):  # before its schema exists, and after
        assert counts(loader.pipeline(table("replace", name)).load(people(1), url=url)) == {"new": 1}
        assert db.values(f"public.{name}") == [("1", "p1")]
    assert len(db.values("tablefeed.runs")) == 2


def test_a_run_log_that_the_role_cannot_use_keeps_the_batch_in_the_queue(loader, as_role):
    loader.pipeline(table("append")).load(people(1))
    report = loader.load(people(1), url=as_role("grant all on t to ROLE"))
    assert report.status == "retrying"
    assert "grant this role usage" in report.error
