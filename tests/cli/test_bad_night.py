"""A batch fails, the operator finds out why, corrects the pipeline, tries it and reloads."""

import csv
import shlex

from tests.cli.conftest import PEOPLE, drop


def test_the_bad_night(cloud, feed, pipelines, printed, db):
    drop(cloud, "id,name\n1,Ada\n")
    drop(cloud, "id,name\n2,Grace\nn/a,Visitor\n", name="night shift/$(date) 1.csv")
    drop(cloud, "id,name\n3,Edsger\n")
    assert [name for _, name in db.values("people")] == ["Ada", "Edsger"]

    status = printed("status")
    [state] = feed.command("status")["pipelines"]
    [batch] = [failure["batch"] for failure in state["failures"]]
    assert "█x█" in status
    assert 'line 3, column id: "n/a"' in status
    assert f"tablefeed reload {batch}" in status

    assert "n/a" in printed("rejects", batch)
    printed("rejects", "people", "--csv", "rejects.csv")
    with (feed.folder / "rejects.csv").open(encoding="utf-8-sig") as file:
        assert [(row["line"], row["column"], row["value"]) for row in csv.DictReader(file)] == [
            ("3", "id", "n/a")
        ]

    line = printed("download", batch).splitlines()[-1]
    program, *trial = shlex.split(line)
    assert (program, trial[-2:]) == ("tablefeed", ["--dry-run", "--local"])
    trial[-1:] = ["--database-url", db.url]
    assert feed.command(*trial).exit == 1
    assert feed.command("reload", batch).exit == 1

    (pipelines / "people.yaml").write_text(
        PEOPLE.replace("    columns", "    read: {nulls: n/a}\n    columns")
    )
    assert feed.command(*trial)["status"] == "would load"
    assert len(db.values("people")) == 2

    reloaded = feed.command("reload", batch)
    assert (reloaded.exit, reloaded["status"], reloaded["rows_read"]) == (0, "loaded", 2)
    assert db.values("people", "id") == [("1", "Ada"), ("2", "Grace"), ("3", "Edsger"), (None, "Visitor")]
    assert feed.command("status")["status"] == "ok"
    assert [run["status"] for run in feed.command("runs", batch)["runs"]] == ["loaded", "failed", "failed"]
