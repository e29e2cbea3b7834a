import os

import pytest

from tablefeed.local.cloud import EXAMPLES
from tablefeed.local.examples import example_cloud
from tests.cli.conftest import PEOPLE
from tests.extract.api_server import Answer, api_server

FETCHED = "sources: {a: {http: {url: '%s', paging: page_number}}}\ndestinations: [{table: t, mode: append}]"


def statuses(result):
    return {step["subject"]: step["status"] for step in result["steps"]}


def test_the_examples_pass_every_step_and_nothing_is_written(feed, db):
    with example_cloud(db.url):
        result = feed.command("check", "--pipelines", EXAMPLES, "--database-url", db.url)
        assert set(statuses(result).values()) == {"ok"}, result["error"]
        assert {"members, source members", "courses, table etl_table", "run log"} <= statuses(result).keys()
        os.environ["MEMBERS_USER"] = "nobody"
        assert feed.command("check", "members", "--pipelines", EXAMPLES).exit == 1
    assert not db.exists("tablefeed.runs") and not db.exists("etl_table")


def test_a_source_whose_values_are_not_set_is_skipped(feed):
    result = feed.command("check", EXAMPLES / "courses.yaml")
    assert (result.exit, result["steps"][2]["detail"]) == (0, "not set here: BATCH_API_URL")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (PEOPLE.replace("columns", "colums"), "did you mean columns?"),
        (PEOPLE.replace("append}", "append, sql: select * from stuff}"), "no such source or output"),
        (PEOPLE.replace("1 hour", "8 days"), "cannot be deployed"),
    ],
)
def test_a_wrong_file_exits_2_and_the_others_are_still_checked(feed, pipelines, text, problem):
    (pipelines / "other.yaml").write_text(text)
    result = feed.command("check", "--offline")
    assert (result.exit, statuses(result)) == (2, {"other": "failed", "people": "ok"})
    assert problem in result["error"]


def test_an_api_gets_one_request_and_none_when_offline(feed, pipelines):
    with api_server(lambda seen: [{"id": len(api.seen)}]) as api:
        (pipelines / "orders.yaml").write_text(FETCHED % api.url)
        assert (feed.command("check", "--offline").exit, len(api.seen)) == (0, 0)
        assert (feed.command("check").exit, len(api.seen)) == (0, 1)
        api.answer = lambda seen: Answer(status=503)
        result = feed.command("check")
    assert (result.exit, len(api.seen)) == (1, 2)
    assert "503" in result["error"]


def test_a_role_that_lacks_rights_is_told_which(feed, pipelines, db):
    role = f"{db.database.name}_limited"
    db.run(f"create role {role} login password 'sample'; create table people (id int)")
    url = f"postgresql://{role}:sample@{db.url.partition('@')[2]}"
    result = feed.command("check", "--database-url", url)
    assert result.exit == 1
    assert (
        'grant insert on "people"' in result["error"]
        and "may not create it in the schema tablefeed" in result["error"]
    )
    db.run(f"grant insert on people to {role}; create schema tablefeed authorization {role}")
    assert feed.command("check", "--database-url", url).exit == 0
    refused = feed.command("check", "--database-url", url.replace(":sample", ":wrong"))
    assert (refused.exit, statuses(refused)["database"]) == (1, "failed")


def test_a_stack_is_checked_without_its_database(cloud, feed):
    assert statuses(feed.command("check", "--config-env", "default")) == {
        "people": "ok",
        "bucket": "ok",
        "dead-letter queue": "ok",
        "database": "skipped",
        "people, columns": "ok",
        "people, table people": "ok",
    }
    assert feed.command("check", "--bucket", "absent").exit == 1
