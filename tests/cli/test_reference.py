"""The command reference and the editors' schema keep up with the code."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from scripts.schema import SCHEMA_FILE, schema_text
from tablefeed.cli.main import COMMANDS, main
from tablefeed.local.cloud import EXAMPLES, PROJECT
from tablefeed.pipeline.file import pipeline_files

SCHEMA = (PROJECT / SCHEMA_FILE).read_text(encoding="utf-8")
EDITOR = Draft202012Validator(json.loads(SCHEMA))
TABLE = "destinations: [{table: t, mode: append}]\n"


def complaints(text):
    # Editors read YAML 1.2, which has numbers and booleans but no dates.
    content = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in EDITOR.iter_errors(content)]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_the_command_and_its_options(command, capsys):
    reference = (PROJECT / "docs/command-line.md").read_text()
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    assert f"\n### {command}\n" in reference
    assert options - set(re.findall(r"--[a-z-]+", reference)) == set()


def test_the_schema_is_fresh():
    assert schema_text() == SCHEMA, "run  make schema"


@pytest.mark.parametrize("path", pipeline_files(EXAMPLES).values(), ids=lambda path: path.stem)
def test_an_editor_accepts_the_pipeline(path):
    assert complaints(path.read_text()) == []


@pytest.mark.parametrize(
    "source",
    [
        "",
        "{read: {nulls: [-999, n/a], sheet: 2024, skip: 2}, columns: {a: , b: text}}",
        "{http: {url: u, paging: link_header, query: {n: 5}, incremental: {field: f, param: p, start: 2026-01-01}}}",
    ],
)
def test_an_editor_accepts_the_short_forms(source):
    assert complaints(f"max_rejects: 1%\nsources:\n  a: {source}\n{TABLE}") == []


@pytest.mark.parametrize(
    "text",
    [
        "sources: {a: {colums: {}}}\n" + TABLE,
        "sources: {a: {http: {url: u, paging: links}}}\n" + TABLE,
        "sources: {a: }\n" + TABLE.replace("append", "add"),
    ],
)
def test_an_editor_marks_a_mistake(text):
    assert len(complaints(text)) == 1
