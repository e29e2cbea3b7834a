import json
import re
import sys

import pytest

from tablefeed.cli.demo import NAMES
from tablefeed.cli.main import main
from tablefeed.local.cloud import EXAMPLES, PROJECT
from tablefeed.pipeline.file import pipeline_files

RECIPES = (PROJECT / "docs/examples.md").read_text().replace("\\\n", "")


def test_the_demo_loads_every_example_with_etl_table_first(capsys):
    assert main(["demo", "--json"]) == 0
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [(run["pipeline"], run["status"]) for run in runs] == [(name, "loaded") for name in NAMES]
    assert runs[0]["tables"][0]["name"] == "etl_table"
    assert all(table["rows"] for run in runs for table in run["tables"])


def test_the_demo_runs_one_example_and_leaves_a_named_database_alone(capsys, db, monkeypatch):
    monkeypatch.setenv("TABLEFEED_DATABASE_URL", db.url)
    assert main(["demo", "courses"]) == 0
    printed = capsys.readouterr().out
    assert "Sample Algebra" in printed and "customers" not in printed
    assert not db.exists("etl_table")


def test_the_demo_says_when_its_extra_is_missing(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "moto", None)
    assert main(["demo"]) == 2
    assert "[demo]" in capsys.readouterr().err


def test_every_example_has_a_recipe():
    assert set(NAMES) <= pipeline_files(EXAMPLES).keys()
    assert [name for name in NAMES if f"\n## {name}\n" not in RECIPES] == []


@pytest.mark.parametrize("line", re.findall(r"^tablefeed (run .*) --local(.*)", RECIPES, re.MULTILINE))
def test_a_recipes_command_works_as_written(feed, line):
    for folder in ("pipelines", "events"):
        (feed.folder / folder).symlink_to(PROJECT / folder)
    assert feed.command(*" ".join(line).split(), "--database-url", feed.db.url)["status"] == "loaded"
