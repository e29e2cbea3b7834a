"""With -s this prints its figures, for TABLEFEED_WAL_ROWS rows."""

import os

import pytest

from tests.loader import counts, csv, table

ROWS = int(os.environ.get("TABLEFEED_WAL_ROWS", 30_000))
SPREAD, TOGETHER = range(0, ROWS, 100), range(ROWS - ROWS // 100, ROWS)


def orders(changed=()):
    rows = (
        (n, f"customer {n % 9973}", f"user{n}@example.com", "2026-01-02", n % 50 + (n in changed))
        for n in range(ROWS)
    )
    return csv("id,customer,email,day,quantity", rows)


# After a checkpoint, Postgres logs the whole of each page that changes, and spread rows are on every page.
@pytest.mark.parametrize(
    ("changed", "checkpoint", "times_less"),
    [(SPREAD, False, 10), (TOGETHER, True, 10), (SPREAD, True, 1)],
    ids=["spread", "together, after a checkpoint", "spread, after a checkpoint"],
)
def test_sync_of_a_few_changes_writes_less_wal_than_replace(loader, db, changed, checkpoint, times_less):
    written = {}
    for mode in ("replace", "sync"):
        db.run(f"create table {mode} (id int primary key, customer text, email text, day date, quantity int)")
        loader.pipeline(table(mode, mode)).load(orders())
        db.run(f"vacuum analyze {mode}")
        if checkpoint:
            db.run("checkpoint")
        start = db.value("select pg_current_wal_insert_lsn()::text")
        found = counts(loader.load(orders(changed)))
        written[mode] = db.value("select pg_current_wal_insert_lsn() - cast(:start as pg_lsn)", start=start)
    print(f"{ROWS:,} rows, bytes of WAL: {written}")
    assert found == {"changed": ROWS // 100, "unchanged": ROWS - ROWS // 100}
    assert written["sync"] < written["replace"] / times_less
