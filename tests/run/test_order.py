"""Once and in order: repeats, late batches, reloads and skips."""

import os
import random
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from tablefeed.run.actions import fail_batch, skip_batch
from tests.loader import counts, csv, people, refusal, table

SOURCES = {"data": {"columns": {"id": "integer", "day": "text", "v": "integer"}}}
DESTINATIONS = [
    *(table(mode, f"t_{mode}") for mode in ("replace", "append", "upsert", "sync")),
    *(table(mode, f"t_{mode}_scoped", scope="day") for mode in ("replace", "sync")),
]


def in_order(destination, batches):
    """The table that loading them oldest first gives."""
    held = []
    for rows in batches:
        if destination["mode"] in ("replace", "sync"):
            days = {day for _, day, _ in rows}
            held = [row for row in held if "scope" in destination and row[1] not in days]
        held += rows
        if "key" in destination:
            held = list({row[0]: row for row in held}.values())
    return sorted(held, key=repr)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TABLEFEED_MODEL_SEEDS", 3))))
def test_any_delivery_ends_as_loading_oldest_first_would(loader, db, seed):
    chance = random.Random(seed)
    loader.pipeline(*DESTINATIONS, {"file": "all.csv"}, sources=SOURCES)
    made = []
    for number in range(6):
        rows = [
            (chance.randrange(6), chance.choice("abc"), chance.randrange(99))
            for _ in range(chance.randint(1, 4))
        ]
        made.append((loader.batch(csv("id,day,v", rows), hour=number // 2, sequence=str(number)), rows))
    spoiled = chance.choice(made)[0]
    file = Path(spoiled.parts[0].location)
    corrected = file.read_text()
    file.write_text(corrected + "x,a,1\n")
    queue = [(batch, None) for batch, _ in made + chance.sample(made, 2)]
    loaded = set()
    while queue:
        batch, request = queue.pop(chance.randrange(len(queue)))
        if request:
            file.write_text(corrected)
        loader.storage.fail(chance.choice(["download", "hold", "publish", None, None]), chance.randrange(2))
        report = loader.deliver(batch, reload=request)
        if report.unfinished:
            queue.append((batch, request))
        if report.status == "failed" and not report.repeat:
            assert (batch, request) == (spoiled, None), report.error
            queue.append((batch, "corrected"))
        if report.status == "loaded":
            loaded.add(batch.id)
            so_far = [rows for batch, rows in made if batch.id in loaded]
            with db.database.connect() as session:
                for destination in DESTINATIONS:
                    found = map(tuple, session.run(f"select * from {destination['table']}"))
                    assert sorted(found, key=repr) == in_order(destination, so_far), destination
    assert len(loaded) == len(made)
    assert loader.files() == {"all.csv": csv("id,day,v", made[-1][1])}


def synced(batches):
    """The table that sync gives for them in order. Each has its columns, its rows by key, a flaw and its key."""
    held = {}
    for columns, rows, flaw, rejected in batches:
        kept = held if flaw == "bad key" else [*rows, *[rejected] * (flaw == "reject")]
        held = {key: row for key, row in held.items() if key in kept}
        for key, values in rows.items():
            held[key] = held.get(key, {}) | dict(zip(columns, values, strict=True))
    return [[key, held[key].get("v"), held[key].get("w")] for key in sorted(held)]


@pytest.mark.parametrize("seed", range(4 * int(os.environ.get("TABLEFEED_MODEL_SEEDS", 3))))
def test_sync_batches_with_rejects_other_columns_or_a_bad_key_end_as_in_order(loader, db, seed):
    chance = random.Random(seed)
    db.run("create table t (id int, v int, w int)")
    loader.pipeline(table("sync"), max_rejects=1)
    made = []
    for _ in range(6):
        columns, flaw = (
            chance.choice(["v", "w", "vw", "vw"]),
            chance.choice(["none", "none", "reject", "bad key"]),
        )
        rejected, *keys = chance.sample(range(4), chance.randint(3, 4))
        rows = {key: [chance.randrange(99) for _ in columns] for key in keys}
        lines = [[key, *values] for key, values in rows.items()]
        lines += {"reject": [[rejected, *"x" * len(columns)]], "bad key": [["x", *"1" * len(columns)]]}.get(
            flaw, []
        )
        made.append((loader.batch(csv(",".join(["id", *columns]), lines)), (columns, rows, flaw, rejected)))
    delivered = set()
    for batch, _ in chance.sample(made, len(made)):
        report = loader.deliver(batch)
        assert report.status in ("loaded", "superseded"), report.error
        delivered.add(batch.id)
        assert db.run("select * from t order by id") == synced(m for b, m in made if b.id in delivered)


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("id,v\n1,x\n2,5\n", [[1, 20], [2, 5]]),
        ("id,v\nx,1\n2,5\n", [[1, 20], [2, 5]]),
        ("id\n1\n", [[1, 20]]),
    ],
    ids=["a reject", "a bad key", "fewer columns"],
)
def test_a_later_sync_supersedes_only_what_it_covered(loader, db, last, rows):
    loader.pipeline(table("sync"), max_rejects=1)
    first, second, third = map(loader.batch, ["id,v\n1,10\n", "id,v\n1,20\n", last])
    assert [loader.deliver(batch).status for batch in (first, third, second)] == ["loaded"] * 3
    assert db.run("select * from t order by id") == rows


def test_a_superseded_batch_still_deletes_in_its_turn(loader, db):
    loader.pipeline(table("sync"))
    batches = list(map(loader.batch, ["id,v\n1,10\n2,20\n", "id\n2\n", "id\n1\n2\n"]))
    assert [loader.deliver(batch).status for batch in batches[::-1]] == ["loaded", "superseded", "loaded"]
    assert db.run("select * from t order by id") == [[1, None], [2, 20]]


def test_a_late_sync_that_cannot_be_read_is_superseded(loader, db):
    loader.pipeline(table("sync"))
    older, newer = loader.batch('id,name\n1,"open\n2,b\n'), loader.batch(people(2))
    assert [loader.deliver(batch).status for batch in (newer, older)] == ["loaded", "superseded"]


def test_a_late_snapshot_is_superseded(loader, db):
    loader.pipeline(table("sync"))
    older, newer = loader.batch(people(1)), loader.batch(people(2))
    assert [loader.deliver(batch).status for batch in (newer, older)] == ["loaded", "superseded"]
    assert loader.deliver(older).repeat
    assert len(db.values("t")) == 2


def test_a_late_streamed_upsert_is_followed_by_the_later_batches(loader, db):
    loader.pipeline(table("upsert"))
    older, newer = loader.batch(people(1600, "old")), loader.batch(people(1500, "new"))
    loader.deliver(newer)
    assert "1 later ones were applied again" in loader.deliver(older).notes[-1]
    assert db.run("select left(name, 3), count(*) from t group by 1 order by 1") == [
        ["new", 1500],
        ["old", 100],
    ]


def test_a_late_batch_fails_when_a_later_one_cannot_be_applied_again(loader, db):
    loader.pipeline(table("upsert"))
    older = loader.batch(people(1, "old"))
    loader.deliver(replace(loader.batch(people(1)), location=None))
    assert "cannot be applied again" in refusal(loader.deliver(older))
    assert db.values("t") == [("1", "p1")]


def test_a_failure_is_final_until_a_reload_which_runs_once(loader, db):
    loader.pipeline(table("append"), sources={"data": {"columns": {"id": "date"}}})
    batch = loader.batch(people(1))
    assert not loader.deliver(batch).unfinished
    loader.pipeline(table("append"))
    outcomes = [loader.deliver(batch, reload=request) for request in (None, "first", "first", None)]
    assert [(r.status, r.repeat) for r in outcomes] == [
        ("failed", True),
        ("loaded", False),
        *[("loaded", True)] * 2,
    ]
    assert "would append its rows to t again" in refusal(loader.deliver(batch, reload="second"))
    assert (loader.deliver(batch).status, len(db.values("t"))) == ("loaded", 1)


def test_a_reload_applies_the_corrected_pipeline_and_keeps_the_order(loader, db):
    loader.pipeline(table("upsert"))
    first = loader.batch(people(2))
    loader.deliver(first)
    loader.load(people(1, "x"))
    loader.pipeline(table("upsert", sql="select id, upper(name) as name from data"))
    assert counts(loader.deliver(first, reload="again")) == {"changed": 2}
    assert db.values("t", "id") == [("1", "X1"), ("2", "P2")]


def test_a_reload_corrects_the_time_of_a_batch_that_could_not_be_opened(loader, db):
    batch = loader.pipeline(table("replace")).batch(people(1))
    assert "unreadable" in refusal(
        fail_batch(replace(batch, time=batch.time + timedelta(9)), db.database, "unreadable")
    )
    loader.deliver(batch, reload="again")
    assert counts(loader.load(people(2))) == {"new": 2, "deleted": 1}


def test_a_skipped_batch_does_not_load_and_a_loaded_one_cannot_be_skipped(loader, db):
    loader.pipeline(table("append"))
    batch = loader.batch(people(1))
    assert skip_batch(batch, db.database, "skip").status == loader.deliver(batch).status == "skipped"
    assert not db.exists("t")
    assert loader.deliver(batch, reload="after all").status == "loaded"
    assert "has loaded already" in refusal(skip_batch(batch, db.database, "skip again"))
