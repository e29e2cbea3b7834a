"""status, runs and rejects, from a stack's receipts and from the run log."""

import csv
import shutil

import pytest

from tablefeed.aws.clients import client
from tests.cli.conftest import PEOPLE, drop

GOOD, BAD = "id,name\n1,Ada\n", "id,name\nx,Ada\n"


@pytest.fixture(params=["stack", "database"])
def where(request, cloud, db):
    return ["--stack", "feeds"] if request.param == "stack" else ["--database-url", db.url]


def written_rejects(feed, *words):
    result = feed.command("rejects", *words, "--csv", "out.csv")
    with (feed.folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return result, list(csv.DictReader(file))


def test_before_any_run(feed, where, printed):
    assert printed("status", *where).splitlines()[1].split() == ["people", "never"]
    assert feed.command("runs", *where)["runs"] == []
    for command in ("status", "runs", "rejects"):
        assert feed.command(command, "poeple", *where).exit == 2


def test_runs_are_newest_first_and_can_be_narrowed(cloud, feed, where, printed):
    for content in (BAD, GOOD, GOOD + "2,Grace\n"):
        drop(cloud, content)
    assert [run["rows_read"] for run in feed.command("runs", "--limit", "2", *where)["runs"]] == [2, 1]
    [failed] = feed.command("runs", "people", "--status", "failed", *where)["runs"]
    assert failed["batch"] in printed("runs", *where).splitlines()[3]
    assert 'column id: "x"' in printed("runs", failed["batch"], *where)
    assert "x▄█" in printed("status", *where)


def test_a_search_goes_past_the_newest_runs(cloud, feed, where, monkeypatch):
    monkeypatch.setattr("tablefeed.cli.history.LOOK_BACK", (1, 2, 5))
    for content in (BAD, GOOD, GOOD):
        drop(cloud, content)
    assert feed.command("rejects", "people", *where).reject_lines == [2]


def test_freshness_counts_from_the_last_load(cloud, feed, where, pipelines, printed):
    def late():
        return feed.command("status", *where)["pipelines"][0]["late"]

    drop(cloud, BAD)
    assert late() is True
    drop(cloud, GOOD)
    assert late() is False
    (pipelines / "people.yaml").write_text(PEOPLE.replace("1 hour", "0.001 seconds"))
    assert "LATE" in printed("status", *where)
    (pipelines / "people.yaml").write_text("sources: [")
    assert late() is None


def test_status_counts_dead_letters(cloud, feed):
    client("sqs").send_message(QueueUrl=f"{cloud.queue_url}-dead", MessageBody="{}")
    result = feed.command("status")
    assert (result["status"], result["dead_letters"]) == ("attention", 1)


def test_status_never_repeats_a_password(cloud, db, printed):
    drop(cloud, BAD)
    status = printed("status", "--database-url", db.url)
    assert "tablefeed rejects" in status and db.database.password not in status


def test_no_cell_of_the_csv_is_a_formula(cloud, feed, where):
    values = ["=1+1", "+A1", "-A1", "@SUM(A1)", "a; =1", "a;=1", "a\n=1", "\x1b[2J"]
    drop(cloud, "id,name\n" + "".join(f'"{value}",Ada\n' for value in values), name="=cmd.csv")
    result, rows = written_rejects(feed, "people", *where)
    safe = ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "a;' =1", "a;'=1", "a\n'=1", r"\x1b[2J"]
    assert [row["value"] for row in rows] == safe
    assert {row["file"] for row in rows} == {"'=cmd.csv"}
    assert not any(row["row"].lstrip('" ').startswith(tuple("=+-@")) for row in rows)
    assert [reject["value"] for reject in result["rejects"]] == values


def test_the_csv_has_every_reject_or_says_that_it_has_not(feed, db):
    feed.declared("id,name\n" + "x,Ada\n" * 1200, {"id": "integer"})
    result, rows = written_rejects(feed, "feed", "--database-url", db.url, "--limit", "150")
    assert (len(rows), result.reject_lines, result.stderr) == (1200, list(range(2, 152)), "")
    shutil.rmtree(feed.folder / ".tablefeed")
    result, rows = written_rejects(feed, "feed", "--database-url", db.url)
    assert f"only {len(rows):,} of the 1,200" in result.stderr
