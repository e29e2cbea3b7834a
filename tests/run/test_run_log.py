import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tablefeed.errors import PassingError
from tablefeed.run.log import REJECTS_KEPT_PER_RUN, read_runs
from tablefeed.run.migrate import MIGRATIONS, migrate
from tests.loader import people, table

NUMBERS = {"data": {"columns": {"id": "integer", "name": "text"}}}


def test_the_log_holds_what_the_run_reported(loader, db):
    report = loader.pipeline(table("sync"), sources=NUMBERS, max_rejects=1).load(people(2) + "x,y\n")
    with db.database.connect() as session:
        assert read_runs(session, "true", 5) == [report]
    assert db.run("select rows_read, rows_new, rows_rejected from tablefeed.runs") == [[3, 2, 1]]
    assert db.run("select line, column_name, value, original_row from tablefeed.rejects") == [
        [4, "id", "x", "x,y"]
    ]


def test_failed_and_skipped_extracts_are_logged(loader, db):
    loader.pipeline(table("append"))
    for outcome in ("failed", "skipped"):
        loader.deliver(loader.batch({}, outcome=outcome, reason="Be\0cause."))
    assert db.run("select status, error, notes from tablefeed.runs order by batch") == [
        ["failed", "Be\\0cause.\nNothing was loaded.", []],
        ["skipped", None, ["Be\\0cause."]],
    ]


def test_the_log_keeps_some_rejects_and_storage_keeps_all(loader, db):
    report = loader.pipeline(table("append"), sources=NUMBERS, max_rejects="100%").load(
        people(1) + "x,y\n" * 1200
    )
    assert db.value("select count(*) from tablefeed.rejects") == REJECTS_KEPT_PER_RUN
    kept = Path(report.rejects_location).read_text().splitlines()
    assert sorted(json.loads(line)["line"] for line in kept) == list(range(3, 1203))


def test_pruning_forgets_no_loaded_batch(loader, db):
    loader.pipeline(table("append"), table("replace", "latest"), sources=NUMBERS, max_rejects=1)
    late, ancient, old = (loader.batch(people(n) + "x,y\n") for n in (1, 2, 3))
    for batch, days in ((ancient, 401), (old, 31)):
        loader.deliver(batch)
        db.run(
            f"update tablefeed.runs set started_at = now() - interval '{days} days' where batch = :id",
            id=batch.id,
        )
    loader.deliver(replace(loader.batch({}), outcome="skipped"))
    assert db.run("select batch from tablefeed.runs where status = 'loaded'") == [[old.id]]
    assert db.values("tablefeed.rejects") == []
    again = loader.deliver(ancient)
    assert (again.status, again.repeat) == ("loaded", True)
    assert "would append" in loader.deliver(ancient, reload="again").error
    loader.deliver(late)
    assert (len(db.values("t")), len(db.values("latest"))) == (6, 3)


def test_migrations_apply_in_order_once_and_whole(loader, db, tmp_path):
    loader.pipeline(table("append")).load(people(1))
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    (folder / "9002_fill.sql").write_text("update tablefeed.runs set tries = tries + 1;")
    (folder / "9001_add.sql").write_text("alter table tablefeed.runs add tries int default 0;")
    (broken := folder / "9003_broken.sql").write_text("select 1 / 0;")
    with db.database.connect() as session, pytest.raises(PassingError, match="division by zero"):
        migrate(session, folder)
    assert "tries" not in db.types("tablefeed.runs")
    broken.unlink()
    with db.database.connect() as session:
        migrate(session, folder)
        migrate(session, folder)
    assert db.run("select status, rows_new, tries from tablefeed.runs") == [["loaded", 1, 1]]
    report = loader.load(people(1))
    assert report.status == "retrying" and "from a newer tablefeed" in report.error


def test_the_queries_in_the_manual_find_rows(loader, db):
    loader.pipeline(table("append"), sources=NUMBERS).load(people(1))
    loader.load("id,name\nx,y\n")
    page = (Path(__file__).parents[2] / "docs/run-log.md").read_text()
    queries = [block.partition("```")[0] for block in page.split("```sql")[1:]]
    assert queries and all(db.run(query) for query in queries)
