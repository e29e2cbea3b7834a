"""A batch that holds only some of a source's rows deletes no others, and loses none in a join."""

import pytest

from tests.loader import counts, refusal, table

JOIN = "select id, name, item from orders join people using (id)"
ORDERS, PEOPLE = "id,item\n1,tea\n", "id,name\n1,Ada\n"


def api(field, **more):
    return {"http": {"url": "https://example.com", "incremental": {"field": field, "param": "since"}, **more}}


def files(path="*.csv", **more):
    return {"ftp": {"host": "example.com", "path": path, **more}}


def deliver(loader, content, partial=("data",)):
    return loader.deliver(loader.batch(content, partial=list(partial)))


@pytest.mark.parametrize("mode", ["replace", "sync"])
@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (api("id"), {}),
        (api("id"), {"scope": "day"}),
        (api("day", each={"shop": [1, 2]}), {"scope": "day"}),
        (api("day"), {"scope": "day", "sql": "select id, day // 7 as day from data"}),
        (api("day"), {"scope": "day", "sql": "select * replace (day // 7 as day) from data"}),
        (api("day") | {"columns": {"id": {}, "day": {"from": "id"}}}, {"scope": "day"}),
    ],
)
def test_an_incremental_source_may_not_replace_part_of_a_scope(loader, mode, source, settings):
    error = refusal(
        deliver(loader.pipeline(table(mode, **settings), sources={"data": source}), "id,day\n1,1\n")
    )
    assert "Use mode upsert" in error and "add a scope" not in error


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (files(), {"scope": "day"}),
        (api("day"), {"scope": ["day"]}),
        (api("day") | {"columns": {"id": {}, "date": {"from": "day"}}}, {"scope": "date"}),
        (api("day"), {"scope": "date", "sql": "select day as date, max(id) as id from data group by day"}),
    ],
)
def test_whole_scopes_are_replaced(loader, db, source, settings):
    deliver(loader.pipeline(table("replace", **settings), sources={"data": source}), "id,day\n1,1\n2,2\n")
    assert counts(deliver(loader, "id,day\n3,2\n")) == {"new": 1, "deleted": 1}


@pytest.mark.parametrize("columns", [{}, {"columns": {"id": "integer", "name": "text"}}])
@pytest.mark.parametrize(
    "sql",
    [
        JOIN,
        "from orders where id in (select id from people)",
        "with p as (from people) select id from orders except select id from p",
        None,
    ],
)
def test_a_file_that_comes_without_its_partner_is_refused(loader, columns, sql):
    (loader.folder / "join.py").write_text("def join(orders, people):\n    return {'t': orders}\n")
    route, transform = ({"sql": sql}, {}) if sql else ({}, {"transform": "join.py:join"})
    loader.pipeline(
        table("append", **route), sources={"orders": files(), "people": files() | columns}, **transform
    )
    error = refusal(deliver(loader, {"orders": ORDERS}, partial=["people"]))
    assert "orders 1 and people none" in error and "Declare" not in error
    both = deliver(loader, {"orders": ORDERS, "people": "id,name\n1,Ada\n"}, partial=["orders", "people"])
    assert both.status == "loaded", both.error


def test_new_files_are_not_joined_with_a_lookup_that_has_not_come(loader):
    loader.pipeline(table("append", sql=JOIN), sources={"orders": files(), "people": files(take="all")})
    assert "people none" in refusal(deliver(loader, {"orders": ORDERS}, partial=["people"]))


def test_two_incremental_sources_are_not_joined(loader):
    loader.pipeline(table("append", sql=JOIN), sources={"orders": api("id"), "people": api("id")})
    report = deliver(loader, {"orders": ORDERS, "people": PEOPLE}, partial=["orders", "people"])
    assert "would never meet" in refusal(report)


def test_new_rows_may_be_joined_with_a_whole_source(loader):
    loader.pipeline(table("append", sql=JOIN), sources={"orders": api("id"), "people": files(take="all")})
    assert counts(deliver(loader, {"orders": ORDERS, "people": PEOPLE}, partial=["orders"])) == {"new": 1}


def test_a_union_needs_no_partner(loader):
    sources = {"orders": files(), "people": files() | {"columns": {"id": "bigint"}}}
    sql = "select * from (select id from orders union all select id from people)"
    loader.pipeline(table("append", sql=sql), sources=sources)
    assert counts(deliver(loader, {"orders": ORDERS}, partial=["people"])) == {"new": 1}


def test_a_table_whose_source_has_nothing_new_is_left_alone_and_supersedes_nothing(loader, db):
    sources = {name: files(f"{name}.csv") for name in ("orders", "people")}
    loader.pipeline(*(table("replace", name, **{"from": name}) for name in sources), sources=sources)
    older = loader.batch({"orders": "id,item\n9,old\n", "people": PEOPLE})
    assert "There was nothing new for people." in deliver(loader, {"orders": ORDERS}, ["people"]).notes
    loader.deliver(older)
    assert (db.values("orders"), db.values("people")) == ([("1", "tea")], [("1", "Ada")])
