"""A column's spelling is proved by the whole file and remembered, so no batch changes how another reads."""

from decimal import Decimal, InvalidOperation

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tablefeed.coerce import planner
from tests.coerce.test_types import column_file

THROUGH_SQL = {"sources": {"s": {}}, "destinations": [{"table": "t", "mode": "append", "sql": "from s"}]}


def column(feed):
    return [row[1] for row in feed.db.values("t")]


def declared(feed, kind, values, delimiter=",", **settings):
    return feed.declared(column_file(values, delimiter), {"n": "integer", "v": kind}, **settings)


@pytest.mark.parametrize("place", [0, 2500, 5000])
@pytest.mark.parametrize(
    ("kind", "usual", "odd", "loaded"),
    [
        ("numeric", ["40.712"], "40,71", {"40.712"}),
        ("numeric", ["40.712", "40.700", "140.7"], "40,71", {"40.712", "40.700", "140.700"}),
        ("integer", ["1,204"], "2,5", {"1204"}),
        ("date", ["03/04/2024", "25/04/2024"], "04/26/2024", {"2024-04-03", "2024-04-25"}),
        ("numeric", ["$4.50"], "€4.50", {"4.50"}),
    ],
)
def test_one_odd_value_is_the_reject(feed, kind, usual, odd, loaded, place):
    values = (usual * 5000)[:5000]
    values.insert(place, odd)
    result = declared(feed, kind, values, max_rejects=1)
    assert result.reject_lines == [place + 2], result["error"]
    assert set(column(feed)) == loaded


@pytest.mark.parametrize(
    ("usual", "odd", "delimiter"),
    [
        ("40.712", "40,71", ";"),
        ("40,712", "40.71", ","),
        ("40.712", "1.040,7", ","),
        ("40.712", "1.040,7", ";"),
        ("1,234", "1,234,567", ","),
    ],
)
def test_one_odd_value_makes_no_thousands_of_the_others(feed, usual, odd, delimiter):
    result = declared(feed, "numeric", [odd, *[usual] * 3000], delimiter, max_rejects=1)
    assert "read.decimal" in result["error"]


def test_a_fair_share_of_values_proves_the_thousands_mark(feed):
    declared(feed, "numeric", ["1,234"] * 3000 + ["1,234,567"] * 400)
    assert set(column(feed)) == {"1234", "1234567"}


@pytest.mark.parametrize(
    ("kind", "proof", "unproved", "loaded", "opposite", "setting"),
    [
        ("numeric", "2,5", "1.234", "1234", "2.5", {"decimal": "."}),
        ("numeric", "2.5", "1,234", "1234", "2,5", {"decimal": ","}),
        ("numeric", "9.999", "1.234", "1.234", "2,5", {"decimal": ","}),
        ("date", "25/04/2024", "03/04/2024", "2024-04-03", "04/25/2024", {"day_first": False}),
        ("date", "04/25/2024", "03/04/2024", "2024-03-04", "25/04/2024", {"day_first": True}),
    ],
)
def test_a_batch_without_proof_reads_as_the_earlier_ones(
    feed, kind, proof, unproved, loaded, opposite, setting
):
    declared(feed, kind, [proof])
    declared(feed, kind, [unproved])
    assert column(feed)[1] == loaded
    error = declared(feed, kind, [unproved, opposite], max_rejects="100%")["error"]
    assert (
        "line 3, column v" in error and "earlier batches" in error and f"read.{next(iter(setting))}" in error
    )
    assert declared(feed, kind, [opposite], **setting).exit == 0
    declared(feed, kind, [unproved])
    assert column(feed)[3] != loaded  # the setting is remembered in its turn


def test_spellings_are_remembered_for_columns_that_sql_reads(feed):
    feed.run(THROUGH_SQL, s="v;day\n2,5;25/04/2024\n")
    feed.run(THROUGH_SQL, s="v;day\n1.234;03/04/2024\n")
    assert feed.db.values("t")[1] == ("1234", "2024-04-03")
    assert "earlier batches" in feed.run(THROUGH_SQL, s="v;day\n1;04/25/2024\n")["error"]


@pytest.mark.parametrize("destination", [{"sql": "from s"}, {"columns": {"v": "numeric"}}])
def test_ambiguous_text_is_no_fraction_after_a_transform(feed, destination):
    feed.db.run("create table t (v numeric)")
    pipeline = {"sources": {"s": {}}, "destinations": [{"table": "t", "mode": "append", **destination}]}
    assert "could be 1.234 or 1234" in feed.run(pipeline, s="n;v\n1;1.234\n2;987\n")["error"]
    pipeline["sources"]["s"] = {"read": {"decimal": ","}}
    feed.run(pipeline, s="n;v\n1;1.234\n2;987\n")
    assert feed.db.values("t") == [("1234",), ("987",)]


def test_a_column_that_was_text_stays_text_for_sql(feed):
    feed.run(THROUGH_SQL, s=column_file(["A-1"]))
    feed.run(THROUGH_SQL, s=column_file(["1.1", "2.25", "1,204.5"]))
    assert column(feed) == ["A-1", "1.1", "2.25", "1,204.5"]


def test_only_a_batch_that_loads_is_remembered_and_a_dropped_table_is_forgotten(feed):
    assert declared(feed, "numeric", ["2,5", "x"]).exit == 1
    assert declared(feed, "numeric", ["2.5"]).exit == 0
    feed.db.run("drop table t")
    assert declared(feed, "numeric", ["2,5"]).exit == 0


def test_the_currency_is_remembered(feed):
    declared(feed, "numeric", ["$4.50"])
    assert "in $, the column's currency" in declared(feed, "numeric", ["€4.50"])["error"]


@pytest.mark.parametrize("first", ["5", "5.5"])
@pytest.mark.parametrize("value", ["12E3", "555 123 456", "007", "+46", "192.168.100.200"])
def test_an_inferred_number_column_alters_no_later_value(feed, first, value):
    feed.load(column_file([first]))
    assert feed.load(column_file([value])).exit == 1
    assert column(feed) == [first]


def test_lists_are_not_taken_for_thousands(feed):
    feed.load('price,rooms\n4.50,"101,102"\n')
    assert column(feed) == ["101,102"]
    feed.load("rooms\n310\n", table="u")
    assert "read.decimal" in feed.load('rooms\n"101,102"\n', table="u")["error"]


def test_keys_that_differ_in_a_trailing_zero_stay_apart(feed):
    upsert = ("--mode", "upsert", "--key", "v")
    feed.load(column_file(["1.1"]), *upsert)
    feed.load(column_file(["1.10"]), *upsert)
    assert column(feed) == ["1.1", "1.10"]
    for value in ("1", "1.1"):
        feed.load(column_file([value]), *upsert, table="widened")
    assert "declare the column" in feed.load(column_file(["1.10"]), *upsert, table="widened")["error"]


VALUES = st.sampled_from(
    [
        *(
            [
                "1.234",
                "987",
                "2.5",
                "2,5",
                "1,234",
                "1.000",
                "1.234,5",
                "1,234.5",
                "1,234,567",
                "12.0",
                "12,0",
            ],
        )
        * 3,
        ["1.1", "1.10", "2.25", "7", "12E3", "1.5e3", "555 123", "007", "(4.50)", "$4.50", "€4.50", "9" * 20],
        [
            "03/04/2024",
            "25/04/2024",
            "04/25/2024",
            "05/05/2024",
            "2024-01-02",
            "2024-01-02 00:00",
            "5 May 2024",
        ],
    ]
).flatmap(lambda pool: st.lists(st.sampled_from(pool), min_size=2, max_size=4))


def _outcome(feed, kind, delimiter, *batches):
    """What each text became, and the column's type; None if a batch was refused."""
    feed.db.run("drop table if exists t")
    texts = [text for batch in batches for text in batch]
    for batch in batches:
        columns = {"n": "integer", "v": kind} if kind else {}
        if feed.declared(column_file(batch, delimiter), columns, header=True).exit:
            return None
    found = feed.db.types("t")["v"]
    return {(text, _meaning(value, found)) for text, value in zip(texts, column(feed), strict=True)}, found


def _meaning(value, kind):
    try:
        return value if kind == "text" else Decimal(value)
    except InvalidOperation:
        return value.removesuffix(" 00:00:00")


@settings(max_examples=60)
@given(values=VALUES, is_declared=st.booleans(), delimiter=st.sampled_from(",;\t"), data=st.data())
def test_padding_reordering_or_splitting_a_file_changes_no_value(
    feed, as_if_large, monkeypatch, values, is_declared, delimiter, data
):
    monkeypatch.setattr(planner, "SAMPLE_ROWS", 1)
    monkeypatch.setattr(planner, "_FEWEST_SAMPLE_ROWS", 2)  # so that the sample shows the first rows alone
    types = ["date"] if "2024" in values[0] else ["numeric", "integer"]
    kind = data.draw(st.sampled_from(types)) if is_declared else None
    whole = _outcome(feed, kind, delimiter, values)
    assert _outcome(feed, kind, delimiter, data.draw(st.permutations(values))) == whole
    twice, often = ([value for value in values for _ in range(times)] for times in (2, 120))
    repeated = _outcome(feed, kind, delimiter, twice)
    assert _outcome(feed, kind, delimiter, often) == repeated
    cut = data.draw(st.integers(1, len(values) - 1))
    padded = _outcome(feed, kind, delimiter, values + [values[cut]] * 200)
    split = _outcome(feed, kind, delimiter, values[:cut], values[cut:])
    meanings = {}
    for pairs, found in filter(None, (whole, repeated, padded, split)):
        for text, value in pairs:
            assert value == (text if found == "text" else meanings.setdefault(text, value))
