"""What sam build and the wheel hold, with nothing of the checkout on the path."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from tablefeed.cli.demo import NAMES
from tablefeed.local.cloud import PROJECT, local_cloud
from tablefeed.local.postgres import free_port
from tablefeed.postgres.session import Database
from tests.stack.deployment import Deployment
from tests.stack.runtime import PYTHON, lambda_environment, running

pytestmark = pytest.mark.built

DONE = {"batchItemFailures": []}
TOTALS = """\
import pandas as pd

def totals(sales: pd.DataFrame):
    return {"totals": sales.groupby("region", as_index=False)["units"].sum()}
"""


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, cwd=PROJECT)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Away from .aws-sam/, so that no deploy can pick up the made-up authority."""
    folder = tmp_path_factory.mktemp("sam")
    trustme.CA().cert_pem.write_to_path(folder / "ca.pem")
    command = [PROJECT / ".tools/sam/bin/sam", "build", "--build-dir", folder / "build"]
    subprocess.run(
        command, check=True, cwd=PROJECT, env={**os.environ, "DATABASE_CA_BUNDLE": str(folder / "ca.pem")}
    )
    return folder / "build"


@pytest.fixture
def events(tmp_path):
    """Runs what `make local` runs, on free ports, and gives the files of events/ as they then read."""
    (tmp_path / "events").mkdir()
    local = {"host.docker.internal": "127.0.0.1", "54565": str(free_port()), "54566": str(free_port())}
    for file in (PROJECT / "events").iterdir():
        text = file.read_text()
        for committed, here in local.items() if file.name == "env.json" else ():
            text = text.replace(committed, here)
        (tmp_path / "events" / file.name).write_text(text)
    command, environment = [sys.executable, "-m", "scripts.local"], {**os.environ, "PYTHONPATH": str(PROJECT)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as servers:
        try:
            assert servers.stdout.readline().startswith("Ready")
            yield {file.stem: json.loads(file.read_text()) for file in (tmp_path / "events").iterdir()}
        finally:
            servers.terminate()
    assert servers.returncode == 0


def test_the_courses_feed_goes_from_the_schedule_event_to_rows(build, events):
    stack, overrides = Deployment(), events["env"]["Parameters"]
    with running(build, "ExtractFunction", stack.environment("ExtractFunction") | overrides) as extract:
        assert extract(events["schedule"])["outcome"] == "landed"
    with running(build, "LoadFunction", stack.environment("LoadFunction") | overrides) as load:
        assert load(events["sqs"]) == load(events["s3"]) == DONE
    with Database.from_url(overrides["TABLEFEED_DATABASE_URL"]).connect() as session:
        assert session.run("select count(*), sum(total_enrolled) from etl_table") == [[3, 197]]


def test_a_pandas_transform_runs(build, db, tmp_path):
    (tmp_path / "totals.py").write_text(TOTALS)
    (tmp_path / "sales.yaml").write_text(
        "sources: {sales: }\ntransform: totals.py:totals\n"
        "destinations: [{table: totals, from: totals, mode: replace}, {file: totals.parquet, from: totals}]"
    )
    with local_cloud(db.url, tmp_path) as cloud:
        cloud.drop("sales", "monday.csv", b"region,units\nnorth,2\nsouth,5\nnorth,40\n")
        environment = {
            name: value for name, value in os.environ.items() if name.startswith(("TABLEFEED_", "AWS_"))
        }
        with running(build, "LoadFunction", environment) as load:
            assert [load(event) for event in cloud.take_events()] == [DONE]
        assert cloud.bucket.read("outputs/sales/totals.parquet")[0].startswith(b"PAR1")
    assert db.run("select region, units from totals order by 1") == [["north", 42], ["south", 5]]


@pytest.mark.parametrize(
    ("function", "packages", "services"),
    [
        ("ExtractFunction", ["extract"], ["s3", "secretsmanager", "ssm"]),
        ("LoadFunction", ["read", "transform", "load"], ["s3", "secretsmanager", "rds"]),
        ("SetupFunction", [], ["rds"]),
    ],
)
def test_a_function_has_what_its_rarer_paths_import(build, function, packages, services):
    layer = build / "CoreLayer/python"
    files = [file for package in packages for file in (layer / "tablefeed" / package).rglob("[a-z]*.py")]
    modules = [".".join(file.relative_to(layer).with_suffix("").parts) for file in files]
    modules += ["app", "pg8000", "aws_lambda_powertools.utilities.parameters"]
    modules += {"ExtractFunction": ["paramiko"], "LoadFunction": ["python_calamine"]}.get(function, [])
    script = f"import boto3, {', '.join(modules)}; print(len([boto3.client(name) for name in {services}]))"
    environment = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    printed = subprocess.check_output(
        [PYTHON, "-c", script], cwd=build / function, env=environment | lambda_environment(build)
    )
    assert int(printed) == len(services)


def test_the_build_ships_unchecked_bytecode_and_the_certificates(build):
    for module in ("CoreLayer/python/tablefeed/batch", "LoadFunction/app", "LoadFunction/pandas/__init__"):
        path = build / module
        flags = (path.parent / f"__pycache__/{path.name}.cpython-313.pyc").read_bytes()[4]
        assert flags == 0b01  # hash-based, and not checked against the source
    url = Deployment().environment("LoadFunction")["TABLEFEED_DATABASE_URL"]
    bundle = build / "CoreLayer" / Path(Database.from_url(url).ca_file).relative_to("/opt")
    assert bundle.read_bytes() == (build.parent / "ca.pem").read_bytes()


def test_the_demo_runs_from_a_wheel_and_asks_for_its_extra(tmp_path):
    uv("build", "--wheel", "--out-dir", tmp_path)
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    python, wheel = tmp_path / "venv/bin/python", next(tmp_path.glob("*.whl"))

    def demo(requirement):
        uv("pip", "install", "--python", python, "--constraints", "constraints.txt", requirement)
        command = [python.with_name("tablefeed"), "demo", "--json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE).stdout)

    assert "needs the demo extra" in demo(wheel)["error"]
    assert [run["status"] for run in demo(f"{wheel}[demo]")["runs"]] == ["loaded"] * len(NAMES)
