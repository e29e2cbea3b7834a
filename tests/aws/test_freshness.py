"""A run that brings nothing new keeps neither the alarm nor `status` from saying that a feed is late."""

import json
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import pytest

from tablefeed.cli import status
from tablefeed.cli.main import main
from tablefeed.local.sftp_server import sftp_server


def add(cloud, **sources):
    tables = [{"table": name, "from": name, "mode": "upsert", "key": "id"} for name in sources]
    cloud.add("feed", json.dumps({"expect_every": "1 hour", "sources": sources, "destinations": tables}))


def fresh_runs(cloud, output, *changes):
    """Makes each change, runs the pipeline, and gives what the alarm was told."""
    for turn, change in enumerate(changes):
        change()
        cloud.extract("feed", datetime.now(UTC) - timedelta(minutes=10 - turn))
        cloud.pump()
    return [line["Loads"][0] for line in output.metrics("Loads")]


@pytest.mark.parametrize("beside_an_api", [False, True])
@pytest.mark.parametrize("take", ["new", "all"])
def test_only_a_new_file_counts(cloud, output, api, tmp_path, take, beside_an_api):
    (root := tmp_path / "served").mkdir()
    api.answer = lambda seen: [{"id": 1}]
    with sftp_server(root, "password") as account:
        files = {"sftp": asdict(account) | {"path": "*.csv", "settle": "0 seconds", "take": take}}
        add(cloud, files=files, **({"rates": {"http": {"url": api.url}}} if beside_an_api else {}))
        a, b = (lambda name=name: (root / name).write_text("id\n1\n") for name in ("a.csv", "b.csv"))
        assert fresh_runs(cloud, output, a, lambda: None, b) == [1, 0, 1]
    assert output.total("FailedRuns") == 0


def test_only_a_record_beyond_the_cursor_counts(cloud, output, api):
    records = []
    api.answer = lambda seen: records
    add(cloud, api={"http": {"url": api.url, "incremental": {"field": "id", "param": "since", "overlap": 5}}})
    changes = (
        lambda: records.append({"id": 9}),
        lambda: None,
        records.clear,
        lambda: records.append({"id": 10}),
    )
    assert fresh_runs(cloud, output, *changes) == [1, 0, 0, 1]


def test_status_looks_past_quiet_runs(cloud, output, api, db, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(status, "RUNS_SEARCHED", 2)
    api.answer = lambda seen: [] if "since" in seen.query else [{"id": 1}]
    add(cloud, api={"http": {"url": api.url, "incremental": {"field": "id", "param": "since"}}})
    assert fresh_runs(cloud, output, *[lambda: None] * 4) == [1, 0, 0, 0]

    def is_late():
        main(["status", "feed", "--pipelines", str(tmp_path), "--database-url", db.url, "--json"])
        return json.loads(capsys.readouterr().out)["pipelines"][0]["late"]

    assert is_late() is False
    db.run("update tablefeed.runs set started_at = started_at - interval '2 hours' where rows_read > 0")
    assert is_late() is True
