import tempfile
import time
import uuid

import pytest

from tablefeed.transform import flow
from tests.load.loader import Loader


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
        monkeypatch.setattr(flow, "STREAMED_FROM_ROWS", 0)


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
