import random

import pytest

from tablefeed.errors import RunError
from tests.extract.api_server import Answer

INCREMENTAL = {"field": "at", "param": "since"}
LATER = Answer(status=429, headers={"Retry-After": 500})  # ends a run of 60 seconds at once


@pytest.mark.parametrize(
    ("values", "settings", "asked"),
    [
        ("9, 10", {}, "10"),
        ('"9", "10"', {}, "10"),
        ("9007199254740993, 9007199254740992", {}, "9007199254740993"),
        ("0.10000000000000000002, 0.10000000000000000001", {}, "0.10000000000000000002"),
        ("100, null", {"overlap": 5}, "95"),
        ('"2026-01-01T12:00:00+05:00", "2026-01-01T08:00:00Z"', {}, "2026-01-01T08:00:00Z"),
        ('"2026-01-02T00:30:00.250+01:00"', {"overlap": "1 hour"}, "2026-01-01T23:30:00.250+01:00"),
        ('"2026-01-02 10:00:00"', {"overlap": "1 hour"}, "2026-01-02 09:00:00"),
        ('"2026-01-02"', {"overlap": "1 hour"}, "2026-01-01"),
        ('"2026-01-02", "9999-12-31"', {}, "2026-01-02"),
        ('"31/01/2026", "01/02/2026"', {"format": "%d/%m/%Y"}, "01/02/2026"),
        ("1700000000", {"overlap": "30 days"}, "1697408000"),
        ("1700000000.25", {"overlap": "1 minute"}, "1699999940.25"),
        ('"1700000000123"', {"overlap": "30 days"}, "1697408000123"),
        ("1700000000123456", {"overlap": "1 second"}, "1699999999123456"),
        ("1700000000", {"overlap": 5}, "1699999995"),
        ("90000", {"overlap": "1 minute", "format": "unix milliseconds"}, "30000"),
        ("1700000000, 253402300799", {"overlap": "1 hour", "format": "unix seconds"}, "1699996400"),
        ('"01HB", "01HA"', {"format": "text"}, "01HB"),
    ],
)
def test_the_cursor_is_the_greatest_value_by_its_type(feed, serve, values, settings, asked):
    body = "[" + ", ".join(f'{{"at": {value}}}' for value in values.split(", ")) + "]"
    api = serve(lambda seen: body.encode())
    feed.write(http={"url": api.url, "incremental": INCREMENTAL | settings}).run().run().run()
    assert [seen.query.get("since") for seen in api.seen] == [None, asked, asked]
    assert "append adds them again" in feed.notes


def test_nothing_new_is_a_success_and_keeps_the_cursor(feed, serve):
    answers = iter([[{"id": 1, "at": "2026-02-01T00:00:00Z"}], []])
    api = serve(lambda seen: next(answers))
    feed.write(
        http={"url": api.url, "incremental": INCREMENTAL | {"start": "2026-01-01", "overlap": "1 hour"}}
    )
    cursors = feed.run().cursors
    assert (feed.run().contents, feed.batch.partial, feed.cursors) == ([b"[]"], ["things"], cursors)
    assert [seen.query["since"] for seen in api.seen] == ["2026-01-01", "2026-01-31T23:00:00Z"]


def test_a_quiet_reply_may_leave_out_the_records_key(feed, serve):
    answers = iter([{}, {"data": [{"at": 1}]}, {}])
    feed.write("data", http={"url": serve(lambda seen: next(answers)).url, "incremental": INCREMENTAL})
    assert feed.run().contents == [b"{}"]
    assert feed.run().run().contents == [b"[]"]


def test_a_new_start_fetches_from_there_again(feed, serve):
    api = serve(lambda seen: [{"at": 9}])
    for start in (5, 5, 1):
        feed.write(http={"url": api.url, "incremental": INCREMENTAL | {"start": start}}).run()
    assert [seen.query["since"] for seen in api.seen] == ["5", "9", "1"]


def test_each_value_and_variable_has_its_own_cursor(feed, serve):
    api = serve(lambda seen: [{"at": int(seen.path[1:])}])
    http = {"url": api.url + "/${var:v}${each:n}", "each": {"n": [1, 2]}, "incremental": INCREMENTAL}
    feed.write(defaults={"v": 1}, http=http | {"parallel": 1}).run().run(v="2").run()
    assert [seen.query.get("since") for seen in api.seen] == [None, None, None, None, "11", "12"]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"other": 1}], "no record has the field at"),
        ([{"at": "03/04/2026"}], "cannot be put in order"),
        ([{"at": 1}, {"at": "2026-01-01"}], "cannot be compared"),
    ],
)
def test_a_field_with_no_order_fails(feed, serve, records, message):
    with pytest.raises(RunError, match=message):
        feed.write(http={"url": serve(lambda seen: records).url, "incremental": INCREMENTAL}).run()


@pytest.mark.parametrize("value", [90000, 20260102, 202601021230, 20260102123000, 253402300799])
def test_a_number_whose_size_proves_no_unit_takes_no_length_of_time(feed, serve, value):
    incremental = INCREMENTAL | {"overlap": "30 days"}
    with pytest.raises(RunError, match=r"incremental\.format: unix seconds"):
        feed.write(http={"url": serve(lambda seen: [{"at": value}]).url, "incremental": incremental}).run()


class Changes:
    """An API that serves `budget` pages of two records, and then asks for a long wait."""

    def __init__(self, order):
        self.records = [{"id": id, "at": id} for id in order]
        self.budget = 0

    def __call__(self, seen):
        self.budget -= 1
        if self.budget < 0:
            return LATER
        since, at = int(seen.query.get("since", -1)), int(seen.query.get("offset", 0))
        due = [record for record in self.records if record["at"] > since]
        link = f"<?since={since}&offset={at + 2}&key={seen.query.get('key')}>; rel=next"
        return Answer(due[at : at + 2], headers={"Link": link} if due[at + 2 :] else {})

    def drain(self, feed, runs):
        ids = []
        for _ in range(runs):
            self.budget = 3
            ids += feed.run(seconds=60).ids
            assert "planted" not in feed.batch.to_manifest().decode()
        return ids


@pytest.mark.parametrize("paging", ["offset", "link_header"])
@pytest.mark.parametrize("order", [range(15), range(14, -1, -1), random.Random(1).sample(range(15), 15)])
def test_runs_that_end_early_bring_every_record_once(feed, serve, paging, order):
    changes = Changes(order)
    feed.secrets["secret:key"] = "planted/key"
    http = {"url": serve(changes).url, "query": {"key": "${secret:key}"}, "incremental": INCREMENTAL}
    feed.write(http=http | {"paging": paging})
    assert changes.drain(feed, 1) == list(order)[:6]
    assert "next run goes on" in feed.notes
    assert changes.drain(feed, 6) == list(order)[6:]


def test_a_fetch_that_an_earlier_release_paused_goes_on(feed, serve, monkeypatch):
    paused = {
        "plan": "869ffd1c3a6f5ab8c37e",
        "began": "2027-01-04T14:00:21.938858+00:00",
        "greatest": "5",
        "position": ["4"],
        "anchors": ["36cdf2f163f4be565505"],
    }
    feed.cursors = {"things": {"sweeps": {"cdcda2a33a228f26534f": {"is_number": True, "paused": paused}}}}
    feed.secrets["secret:key"], changes = "planted/key", Changes(range(10))
    monkeypatch.setenv("URL", serve(changes).url)
    http = {"url": "${env:URL}", "query": {"key": "${secret:key}"}, "incremental": INCREMENTAL}
    assert changes.drain(feed.write(http=http | {"paging": "offset"}), 1) == [6, 7, 8, 9]


@pytest.mark.parametrize("removed", [1, 3, 6])
def test_pages_that_shift_between_runs_lose_nothing(feed, serve, removed):
    changes = Changes(range(15))
    feed.write(http={"url": serve(changes).url, "paging": "offset", "incremental": INCREMENTAL})
    ids = changes.drain(feed, 1)
    del changes.records[:removed]
    assert set(ids + changes.drain(feed, 8)) == set(range(15))


def test_an_expired_position_starts_the_pass_again(feed, serve):
    changes = Changes(range(8))
    api = serve(changes)
    feed.write(http={"url": api.url, "paging": "link_header", "incremental": INCREMENTAL})
    changes.drain(feed, 1)
    refusals = iter([Answer(status=410)])
    api.answer, changes.budget = lambda seen: next(refusals, None) or changes(seen), 10
    assert feed.run().ids == list(range(8))
    assert "began at the first" in feed.notes


def test_a_fetch_that_would_split_a_scope_fails_at_the_deadline(feed, serve):
    api = serve(
        lambda seen: Answer([{"id": 1, "at": 1}], fault=None if seen.query["page"] == "1" else "stall")
    )
    scoped = {"destinations": [{"table": "things", "mode": "replace", "scope": ["at"]}]}
    feed.write(http={"url": api.url, "paging": "page_number", "incremental": INCREMENTAL}, top=scoped)
    with pytest.raises(RunError, match="time ended"):
        feed.run(seconds=1)


def test_the_deadline_closes_the_batch_in_the_middle_of_a_reply(feed, serve):
    api = serve(
        lambda seen: Answer([{"id": 1, "at": 1}], fault=None if seen.query["page"] == "1" else "stall")
    )
    feed.write(http={"url": api.url, "paging": "page_number", "incremental": INCREMENTAL})
    assert feed.run(seconds=1).ids == [1]
