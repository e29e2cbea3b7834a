import itertools
import json
import os
import tempfile
import time
import uuid
from dataclasses import dataclass
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings

from tablefeed.cli.main import main
from tablefeed.formats.csv import grammar, normalized
from tablefeed.formats.json import flat_lines
from tablefeed.local.postgres import private_postgres
from tablefeed.postgres.session import Database
from tablefeed.sql import quoted
from tablefeed.transform import strategy
from tests.loader import Loader

os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    SAM_CLI_TELEMETRY="0",
)
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "TABLEFEED_DATABASE_URL"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

_database_numbers = itertools.count()


@dataclass
class Db:
    url: str

    @property
    def database(self):
        return Database.from_url(self.url)

    def run(self, sql, **parameters):
        with self.database.connect() as session:
            return session.run(sql, **parameters)

    def value(self, sql, **parameters):
        return self.run(sql, **parameters)[0][0]

    def exists(self, table):
        return self.value("select to_regclass(:table) is not null", table=table)

    def types(self, table):
        query = (
            "select attname, format_type(atttypid, atttypmod) from pg_attribute "
            "where attrelid = to_regclass(:table) and attnum > 0 and not attisdropped order by attnum"
        )
        return dict(self.run(query, table=table))

    def rows(self, table, order="ctid"):
        """As dicts of the text that Postgres prints."""
        names = list(self.types(table))
        texts = ", ".join(f"{quoted(name)}::text" for name in names)
        order = ", ".join(f"t.{name.strip()}" for name in order.split(","))
        found = self.run(f"select {texts} from {table} as t order by {order}")
        return [dict(zip(names, row, strict=True)) for row in found]

    def values(self, table, order="ctid"):
        return [tuple(row.values()) for row in self.rows(table, order)]


@pytest.fixture(scope="session")
def postgres():
    with private_postgres(settings={"fsync": "off", "timezone": "UTC"}) as server:
        yield server


@pytest.fixture
def db(postgres):
    name = f"test_{next(_database_numbers)}"
    server = Db(postgres.url)
    server.run(f"create database {name}")
    yield Db(f"{postgres.url.rpartition('/')[0]}/{name}")
    server.run(f"drop database {name} with (force)")


class Result(dict):
    """What `--json` printed, with the exit status and standard error."""

    exit = 0
    stderr = ""

    @property
    def reject_lines(self):
        return [reject["line"] for reject in self["rejects"]]

    @property
    def notes(self):
        return "\n".join(self["notes"])

    def counts(self, *names, destination=0):
        return tuple(self["destinations"][destination][name] for name in names)


class Feed:
    """Runs the command line in this process, in a folder of its own."""

    def __init__(self, db, folder, capsys):
        self.db, self.folder, self._capsys = db, folder, capsys

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def command(self, *words):
        status = main([*map(str, words), "--json"])
        printed = self._capsys.readouterr()
        result = Result(json.loads(printed.out))
        result.exit, result.stderr = status, printed.err
        return result

    def load(self, content, *options, name="data.csv", table="t"):
        file = self.write(name, content)
        return self.command("load", file, "--table", table, "--database-url", self.db.url, *options)

    def run(self, pipeline, *options, **inputs):
        """Each input is a file's content, or a pair of its name and content."""
        text = dedent(pipeline) if isinstance(pipeline, str) else json.dumps(pipeline, ensure_ascii=False)
        words = ["run", self.write("feed.yaml", text), "--database-url", self.db.url, *options]
        for source, given in inputs.items():
            name, content = given if isinstance(given, tuple) else (f"{source}.csv", given)
            words += ["--input", f"{source}={self.write(name, content)}"]
        return self.command(*words)

    def declared(self, content, columns, name="data.csv", max_rejects=0, select=None, **read):
        source = {"columns": columns, "read": read, **({"select": select} if select else {})}
        destinations = [{"table": "t", "mode": "append"}]
        pipeline = {"max_rejects": max_rejects, "sources": {"data": source}, "destinations": destinations}
        return self.run(pipeline, data=(name, content))


@pytest.fixture
def feed(db, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Feed(db, tmp_path, capsys)


@pytest.fixture
def as_if_large(monkeypatch):
    """Sends a small file down every path that is otherwise kept for large ones."""
    monkeypatch.setattr(strategy, "STREAMED_FROM_ROWS", 0)
    monkeypatch.setattr(flat_lines, "WORTHWHILE_BYTES", 0)
    monkeypatch.setattr(grammar, "_WORTH_A_QUERY", 0)
    monkeypatch.setattr(normalized, "BLOCK_BYTES", 256)
    monkeypatch.setattr(normalized, "SMALL_BLOCK_BYTES", 64)
    monkeypatch.setattr(normalized, "SAMPLE_ROWS", 4)


@pytest.fixture
def loader(db, tmp_path, monkeypatch):
    """Whatever a test does to its loads, they must leave no scratch files."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield Loader(db.url, tmp_path)
    assert list(scratch.iterdir()) == []


@pytest.fixture(params=["staged", "streamed"])
def both_paths(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(strategy, "STREAMED_FROM_ROWS", 0)


@pytest.fixture
def as_role(db):
    """Makes a role that may create the run log, and gives the URL that logs in as it."""
    made = []

    def make(grants="select", name=None):
        made.append(role := name or f"writer_{uuid.uuid4().hex[:8]}")
        database = db.database
        db.run(
            f"create role {role} login password 'secret'; grant create on database {database.name} to {role}"
        )
        db.run(grants.replace("ROLE", role))
        return f"postgresql://{role}:secret@{database.host}:{database.port}/{database.name}"

    yield make
    for role in made:
        db.run(f"drop owned by {role} cascade; drop role {role}")


@pytest.fixture
def wait_for_waiters(db):
    def wait(count):
        query = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
        give_up = time.monotonic() + 30
        with db.database.connect() as session:
            while session.value(query) < count:
                assert time.monotonic() < give_up
                time.sleep(0.01)

    return wait
