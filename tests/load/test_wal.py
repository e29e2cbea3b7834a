"""With -s, this prints its figures. TABLEFEED_WAL_ROWS and TABLEFEED_WAL_CHECKPOINT vary the case."""

import os

from tests.load.loader import counts, csv, table

ROWS = int(os.environ.get("TABLEFEED_WAL_ROWS", 20_000))


def orders(changed):
    """The changed rows are spread evenly, which touches the most pages."""
    rows = (
        (n, f"customer {n % 9973}", f"user{n}@example.com", "2026-01-02", n % 50 + (changed and n % 100 == 0))
        for n in range(ROWS)
    )
    return csv("id,customer,email,day,quantity", rows)


def test_sync_of_a_few_changes_writes_a_tenth_of_the_wal_of_replace(loader, db):
    written = {}
    for mode in ("replace", "sync"):
        db.run(f"create table {mode} (id int primary key, customer text, email text, day date, quantity int)")
        loader.pipeline(table(mode, mode)).load(orders(changed=False))
        db.run(f"vacuum analyze {mode}")
        if os.environ.get("TABLEFEED_WAL_CHECKPOINT"):
            db.run("checkpoint")
        start = db.value("select pg_current_wal_insert_lsn()::text")
        found = counts(loader.load(orders(changed=True)))
        written[mode] = db.value("select pg_current_wal_insert_lsn() - cast(:start as pg_lsn)", start=start)
    print(f"{ROWS:,} rows, bytes of WAL: {written}")
    assert found == {"changed": ROWS // 100, "unchanged": ROWS - ROWS // 100}
    assert written["sync"] < written["replace"] / 10
