"""The first feed, by hand and through the handlers."""

import os

import pytest

from tablefeed.local.cloud import EXAMPLES
from tests.examples.conftest import change

HEADER = "Course Name,Status,Total Enrolled,Total Completed,Completion Rate, Time Spent\n"
ROWS = [
    ("Sample Algebra", "Active", "120", "96", "80.00", "5400"),
    ("Sample Biology", "Active", "45", "27", "60.00", "2150"),
    ("Sample History", "Closed", "32", "30", "93.75", "1880"),
    ("Sample Pottery", "Draft", "0", "0", "0.00", "0"),
]
NUMBERED = [(str(number), *row) for number, row in enumerate(ROWS, 1)]


@pytest.fixture(params=["by hand", "handlers"])
def load(request, run, feed):
    """Gives the run's status and error."""

    def by_hand():
        result = feed.command("run", EXAMPLES / "courses.yaml", "--database-url", feed.db.url)
        assert result.exit == {"loaded": 0, "failed": 1}[result["status"]]
        return result["status"], result["error"]

    def by_handlers():
        receipt = run("courses")
        return receipt.status, receipt.error

    return by_hand if request.param == "by hand" else by_handlers


@pytest.fixture
def existing(db):
    db.run(
        "create table etl_table (id serial primary key, course_name varchar(100), status text,"
        " total_enrolled int, total_completed int, completion_rate numeric(5,2), time_spent int);"
        "insert into etl_table (course_name) values ('Old'), ('Older');"
        "create view active as select id, course_name from etl_table where status = 'Active'"
    )


def test_two_runs_leave_the_same_rows_with_ids_from_1_and_the_view(load, db, existing):
    for _ in range(2):
        assert load() == ("loaded", None)
        assert db.values("etl_table", "id") == NUMBERED
        assert db.values("active", "id") == [("1", "Sample Algebra"), ("2", "Sample Biology")]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (None, "404"),
        ("Error: the report is not ready", "the report is not ready"),
        (HEADER, "min_rows"),
        (f"{HEADER}Sample Art, Active, many, 1, 1.0, 1\n", 'line 2, column total_enrolled: "many"'),
    ],
)
def test_a_bad_reply_leaves_the_table_as_it_was(load, db, existing, samples, message, cause):
    load()
    if message is None:
        os.environ["BATCH_API_URL"] += "/gone"  # the cloud restores the environment
    else:
        (samples / "courses.csv").write_text(message)
    status, error = load()
    assert status == "failed"
    assert cause in error and "Nothing was loaded" in error
    assert db.values("etl_table", "id") == NUMBERED


def test_the_sample_has_the_stray_spaces_of_the_real_reply(samples):
    assert (samples / "courses.csv").read_text().startswith(f"{HEADER}Sample Algebra, Active, 120,")


def test_the_base64_variant_gives_the_same_rows(run, db, samples):
    change(samples / "courses.csv", "Pottery", "Töpfern")
    assert run("courses_base64").status == "loaded"
    assert db.values("courses_base64") == [*ROWS[:3], ("Sample Töpfern", *ROWS[3][1:])]
