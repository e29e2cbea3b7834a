"""Parquet types that DuckDB reads inexactly. It cannot write them either, so pyarrow wrote the files."""

from pathlib import Path

import pytest

from tests.formats.test_files import parquet


@pytest.fixture
def load(feed):
    def load(name, **columns):
        content = (Path(__file__).with_name("parquet") / f"{name}.parquet").read_bytes()
        columns = {name: kind or {} for name, kind in columns.items()}
        return feed.declared(content, columns, name="a.parquet", max_rejects=1)

    return load


def test_a_wide_decimal_is_exact_or_rejected(feed, load):
    result = load("wide_decimals", v=None)
    assert feed.db.values("t") == [("-9999999999999.99",), ("0.10",), (None,)]
    assert feed.db.types("t") == {"v": "numeric"}
    assert result.reject_lines == [2]
    assert "38 digits" in result["rejects"][0]["reason"]


@pytest.mark.parametrize(("name", "line"), [("wide_decimals", 1), ("durations", 2)])
def test_nested_values_that_cannot_be_exact_are_rejected(load, name, line):
    assert load(name, nested=None).reject_lines == [line]


def test_a_column_that_is_left_out_rejects_nothing(load):
    result = load("wide_decimals", id=None)
    assert (result["rows_read"], result["rejects"]) == (4, [])


def test_a_duration_keeps_its_unit(feed, load):
    load("durations", s=None, ms=None, us=None, ns=None)
    spans = ("25:01:01", "00:00:01.5", "00:00:00.000007", "00:00:00.000002")
    assert feed.db.values("t") == [spans, tuple(f"-{span}" for span in spans), (None,) * 4]
    assert set(feed.db.types("t").values()) == {"interval"}


@pytest.mark.parametrize(
    ("name", "column", "first"),
    [
        ("durations", "fine", "00:00:00.000001"),
        ("int96", "fine", "2023-11-14 22:13:20.123456"),
        ("nanosecond_times", "v", "01:02:03.123456"),
        ("nanosecond_times", "at", "2023-11-14 22:13:20.123456+00"),
    ],
)
def test_nanoseconds_are_never_cut(feed, load, name, column, first):
    assert load(name, **{column: None}).reject_lines == [2]
    assert feed.db.values("t")[0] == (first,)


def test_int96_keeps_its_far_years_and_as_text_its_nanoseconds(feed, load):
    load("int96", fine="text", far=None, nested=None)
    assert feed.db.values("t") == [
        ("2023-11-14 22:13:20.123456", "9999-12-31 00:00:00", '["2023-11-14 22:13:20.123456789"]'),
        ("2023-11-14 22:13:20.123456789", "0001-01-01 00:00:00", None),
        (None, None, None),
    ]


def test_nulls_apply(feed):
    query = "from (values ('NA', -999, -999.0::double, -999.00), ('a', 1, 0.5, 0.25)) as t(s, n, x, d)"
    feed.declared(parquet(query, feed.folder), {}, name="a.parquet", nulls=["NA", "-999"])
    assert feed.db.values("t") == [(None,) * 4, ("a", "1", "0.5", "0.25")]


def test_nested_values_are_exact(feed):
    query = r"""
        select {'doc': '[0.12345678901234567890]'::json, 'n': 1234567890.123456789, 'none': null::blob} as s,
            ['\x00ab'::blob, null] as l, map {'k': ['a'::blob], 'e': []} as m, ['\x00ab'::blob] as raw
    """
    columns = {"s": "jsonb", "l": "jsonb", "m": "jsonb", "raw": "bytea[]"}
    feed.declared(parquet(query, feed.folder), columns, name="a.parquet")
    assert feed.db.values("t") == [
        (
            '{"n": 1234567890.123456789, "doc": [0.12345678901234567890], "none": null}',
            r'["\\x006162", null]',
            r'{"e": [], "k": ["\\x61"]}',
            r'{"\\x006162"}',
        )
    ]
