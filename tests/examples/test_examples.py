from datetime import UTC, date, datetime

import duckdb
import pytest

from tablefeed.aws import keys
from tablefeed.aws.lease import lease
from tests.examples.conftest import change

NEW_YEAR = datetime(2026, 1, 1, 5, 30, tzinfo=UTC)


def test_customers_are_tidied_into_a_table_and_a_file(run, cloud, db):
    assert run("customers").status == "loaded"
    assert db.values("customers", "customer_id") == [
        ("1", "ANA", "SAMPLE", "ana.sample@example.com", "34"),
        ("2", "ZOË", "TESTPERSON", "zoe@example.org", "51"),
        ("3", "KIM", "PLACEHOLDER, JR.", "kim@example.net", None),
    ]
    assert db.types("customers")["age"] in ("integer", "bigint")
    assert cloud.bucket.read(keys.output("customers", "customers-tidy.csv"))[0].decode().splitlines() == [
        "customer_id,first_name,last_name,email,age",
        "1,ANA,SAMPLE,ana.sample@example.com,34",
        "2,ZOË,TESTPERSON,zoe@example.org,51",
        '3,KIM,"PLACEHOLDER, JR.",kim@example.net,',
    ]


def test_policies_are_joined_and_reach_three_destinations(cloud, db, tmp_path):
    cloud.extract("policies", NEW_YEAR)
    cloud.pump()
    assert db.values("policies", "policy_id") == [
        ("SAMPLE-001", "home", "310.10", "1", "Ana Sample", "2024-02-29", "672"),
        ("SAMPLE-002", "travel", "48.00", "1", "Ana Sample", "2025-07-01", "184"),
        ("SAMPLE-003", "home", "275.20", "2", "Kim Placeholder", "2025-12-31", "1"),
    ]
    assert db.values("policy_totals", "product") == [("home", "2", "585.30"), ("travel", "1", "48.00")]
    key = keys.output("policies", "policies-2026-01-01.parquet")
    file = cloud.bucket.download(key, None, tmp_path / "policies.parquet")
    written = duckdb.read_parquet(str(file)).project("start_date, days_since_start").fetchall()
    assert written == [(date(2024, 2, 29), 672), (date(2025, 7, 1), 184), (date(2025, 12, 31), 1)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("48.00", "-48.00", "line 3, column premium"),
        ("SAMPLE-003,2", "SAMPLE-003,9", "column holder_name"),
        ("2025-12-31", "2999-12-31", "column days_since_start"),
    ],
)
def test_policies_validate_their_input_and_their_output(run, cloud, db, samples, old, new, cause):
    change(samples / "policies.csv", old, new)
    assert cause in run("policies").error
    assert not db.exists("policies") and not db.exists("policy_totals")
    assert list(cloud.bucket.keys(keys.OUTPUTS)) == []


def test_members_are_appended_once_and_every_run_is_logged(run, cloud, db):
    run("members")
    with lease(cloud.bucket, "members", "members.earlier", seconds=900):
        run("members")
    run("members")
    assert db.rows("members") == [
        {"member_id": "1001", "joined_on": "1970-03-05"},
        {"member_id": "1002", "joined_on": "1970-03-17"},
        {"member_id": "1003", "joined_on": "1970-03-31"},
    ]
    logged = db.run("select status, rows_new from tablefeed.runs order by started_at")
    assert logged == [["loaded", 3], ["skipped", 0], ["loaded", 0]]


def test_members_take_their_month_and_year_from_the_event(cloud, db):
    cloud.extract("members", month="12", year="2026")
    cloud.pump()
    assert db.value("select max(joined_on) from members") == date(2026, 12, 31)


def test_members_reject_a_day_that_the_month_does_not_have(cloud, db):
    cloud.extract("members", month="2")
    cloud.pump()
    assert db.run("select column_name, value from tablefeed.rejects") == [["joined_on", "1970-02-31"]]


def test_albums_give_a_row_a_photo_and_a_row_an_album(cloud, db):
    cloud.extract("albums", NEW_YEAR)
    cloud.pump()
    photo = {"id": 3, "title": "Sample photo 3", "url": "https://example.com/3.jpg", "name": "Sample gallery"}
    assert db.rows("photos", "id")[2] == photo | {"album_id": "2", "id": "3"}
    assert db.run("select album_id, fetched_at, jsonb_array_length(photos) from albums order by 1") == [
        [1, NEW_YEAR, 2],
        [2, NEW_YEAR, 1],
        [3, NEW_YEAR, 2],
    ]
    assert db.value("select photos from albums where album_id = 2") == [photo]
