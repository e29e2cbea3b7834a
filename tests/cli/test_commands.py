import json
import subprocess
import sys

import pytest

from tablefeed.cli.main import COMMANDS, main
from tablefeed.pipeline.file import read_pipeline

MESSY = (
    "Sales, March\n\nOrder No;Net;Sold On;Fee $;Fee %\n007;1.204,5;25.03.2024;1;2\n008;3,25;01.03.2024;3;4\n"
)


def test_without_a_database_the_message_names_all_three_ways(feed):
    result = feed.command("load", feed.write("a.csv", "a\n1\n"), "--table", "t")
    assert result.exit == 2
    assert all(way in result["error"] for way in ("--database-url", "TABLEFEED_DATABASE_URL", "--local"))


@pytest.mark.parametrize(
    "words",
    [
        ["load", "a.csv"],
        ["load", "nowhere.csv", "--table", "t", "--local"],
        ["load", "a.csv", "--table", "t", "--mode", "upsert", "--local"],
        ["load", "a.csv", "--table", "t", "--database-url", "postgresql://u:se/cret@host/db"],
        ["run", "nowhere.yaml", "--local"],
    ],
)
def test_a_wrong_call_exits_2_and_still_prints_json(feed, words):
    feed.write("a.csv", "a\n1\n")
    result = feed.command(*words)
    assert (result.exit, result["status"], result["rows_read"], result["rejects"]) == (2, "failed", 0, [])
    assert "cret" not in result["error"]


def test_a_run_ends_with_counts_and_prints_no_control_codes(feed, capsys, monkeypatch):
    monkeypatch.setenv("TABLEFEED_DATABASE_URL", feed.db.url)
    file = feed.write("a.csv", "n,v\n1,a\n2,b\n\x1b[2J,c,d\n")
    assert main(["load", str(file), "--table", "t", "--max-rejects", "1"]) == 0
    printed = capsys.readouterr()
    assert [line.split() for line in printed.out.splitlines()[1:]] == [
        ["read", "new", "changed", "unchanged", "rejected", "table"],
        ["3", "2", "0", "0", "1", "t"],
    ]
    assert "\x1b" not in printed.err
    assert r"\x1b[2J" in printed.err


def test_local_keeps_its_data_between_runs_and_reads_a_pipe(tmp_path):
    command = [
        sys.executable,
        "-m",
        "tablefeed",
        "load",
        "/dev/stdin",
        "--table",
        "t",
        "--mode",
        "upsert",
        "--key",
        "n",
    ]
    for expected in ({"new": 1, "unchanged": 0}, {"new": 0, "unchanged": 1}):
        done = subprocess.run(
            [*command, "--local", "--json"], input=b"n,v\n1,a\n", cwd=tmp_path, capture_output=True
        )
        assert json.loads(done.stdout)["destinations"][0].items() >= expected.items(), done.stderr
        assert not (tmp_path / ".tablefeed/postgres/data/postmaster.pid").exists()


def test_preview_needs_no_database(feed):
    result = feed.command("preview", feed.write("a.csv", MESSY + "9;9\n"))
    assert list(result["tables"][0]["columns"].values()) == ["text", "numeric", "date", "bigint", "bigint"]
    assert result["tables"][0]["rows"][0] == ["007", "1204.50", "2024-03-25", "1", "2"]
    assert result.reject_lines == [6]


def test_init_writes_its_findings_as_settings(feed):
    assert feed.command("init", "sales", feed.write("a.csv", MESSY)).exit == 0
    # Without the settings, both the number and the date would have two readings.
    later = feed.write("b.csv", "Sales, April\n\nOrder No;Net;Sold On;Fee %;Fee $\n9;1.204;02.04.2024;6;5\n")
    feed.command("run", "pipelines/sales.yaml", "--input", f"sales={later}", "--database-url", feed.db.url)
    assert feed.db.rows("sales") == [
        {"order_no": "9", "net": "1204", "sold_on": "2024-04-02", "fee_dollar": "5", "fee_percent": "6"}
    ]
    assert feed.command("init", "sales", later).exit == 2


def test_init_finds_the_records_in_a_reply(feed):
    sample = feed.write("a.json", '{"ok": true, "result": {"order-list": [{"id": 1, "null": {"a": 1}}]}}')
    feed.command("init", "orders", sample)
    result = feed.command("preview", "pipelines/orders.yaml", "--input", f"orders={sample}")
    assert result["tables"][0]["columns"] == {"id": "bigint", "null": "jsonb"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"example:\n  tablefeed {command}" in capsys.readouterr().out


def test_a_file_destination_never_overwrites_an_input(feed):
    pipeline = {"sources": {"a": {}}, "destinations": [{"file": "a.csv", "sql": "select 1 as n from a"}]}
    assert feed.run(pipeline, a="n,v\n5,6\n").exit == 2
    assert (feed.folder / "a.csv").read_text() == "n,v\n5,6\n"


def test_a_folder_that_cannot_be_written(feed):
    feed.write(".tablefeed", "a file where the folder should be")
    assert feed.load("n,v\n1,2\n3,4\n5,6,7\n", "--max-rejects", "1").exit == 0
    assert ".tablefeed" in feed.command("load", "data.csv", "--table", "t", "--local")["error"]


def test_query_prints_exact_values_and_cannot_write(feed):
    feed.load("n\n0.12345678901234567890\n")
    assert feed.command("query", "table t;", "--database-url", feed.db.url)["rows"] == [
        {"n": "0.12345678901234567890"}
    ]
    feed.db.run("create sequence s")
    assert "read-only" in feed.command("query", "select nextval('s')", "--database-url", feed.db.url)["error"]


def test_a_file_whose_name_is_not_utf8(feed):
    result = feed.load("n,v\n1,2\n3,4,5\n6,7\n", "--max-rejects", "1", name="caf\udce9.csv")
    assert (result.exit, result["rejects"][0]["file"]) == (0, "caf\ufffd.csv")


def test_init_quotes_a_key_that_is_not_ascii(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "b.json").write_text('{"bücher": [{"a": 1}, {"a": 2}]}', encoding="utf-8")
    assert main(["init", "b", "b.json"]) == 0
    source = read_pipeline(tmp_path / "pipelines/b.yaml").sources["b"]
    assert list(source.columns) == ["a"]
