"""Types that tablefeed leaves for Postgres to parse."""

import json

import pytest

from tests.loader import refusal, table

TYPES = """
    create type item as (label text, price numeric(5,2), rate numeric, day date);
    create type box_of as (items item[], code "char");
    create type mood as enum ('ok');
    create domain cents as numeric(5,2);
    create domain cash as money;
    create domain moods as mood;
"""


@pytest.fixture
def load(loader, db, both_paths):
    def load(kind, value):
        db.run(f"{TYPES} create table t (v {kind})")
        return loader.pipeline(table("append")).load(json.dumps([{"v": None}, {"v": value}], indent=0))

    return load


@pytest.mark.parametrize(
    ("kind", "value", "stored"),
    [
        ("money", "1234.5", "$1,234.50"),
        ("money", "-$1,234.5", "-$1,234.50"),
        ("name", "n" * 63, "n" * 63),
        ('"char"', "a", "a"),
        ("bit(3)", "101", "101"),
        ("oid", "007", "7"),
        ("point", "1.50, 2e1", "(1.5,20)"),
        ("tsvector", "b a", "'a' 'b'"),
        ("item", '("a, b",1.5, 1.239,2024-01-02)', '("a, b",1.50,1.239,2024-01-02)'),
        ("int4range", "[1,5]", "[1,6)"),
        ("int4range", "empty", "empty"),
        ("daterange", "[2024-01-01,)", "[2024-01-01,)"),
        ("tstzrange", "[2024-01-01T02:00+02,)", '["2024-01-01 00:00:00+00",)'),
        ("nummultirange", "{[1,2.50], (9,10)}", "{[1,2.50],(9,10)}"),
        ("cents[]", "[1.5, null]", "{1.50,NULL}"),
        ("moods[]", "{ok}", "{ok}"),
        ("interval day", "3 days", "3 days"),
    ],
)
def test_a_value_that_the_type_keeps_loads(db, load, kind, value, stored):
    report = load(kind, value)
    assert db.values("t") == [(None,), (stored,)], report.error


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("money", "1,5"),
        ("money", "1.239"),
        ("cash", "1.239"),
        ("money[]", "{1.239}"),
        ("name", "n" * 63 + "!"),
        ("name[]", "{" + "n" * 64 + "}"),
        ('"char"', "ab"),
        ("bit(3)", "1011"),
        ("varbit(3)", "1011"),
        ("oid", "-1"),
        ("point", "(0.12345678901234567890,1)"),
        ("item", "(a,1.239,1.239,)"),
        ("item", "(a,,,2024-01-02 10:00)"),
        ("item", "(a,,,03/04/2024)"),
        ("box_of", '("{""(a,1.239,,)""}",x)'),
        ("daterange", "[2024-01-01 10:00,2024-02-01)"),
        ("tsrange", "[2024-01-01 10:00+02,)"),
        ("tsrange", "(,2024-01-01 10:00:00.1234567]"),
        ("tstzrange", "[2024-01-01 10:00,)"),
        ("datemultirange", "{[2024-01-01,2024-01-02), [2024-03-01 10:00,)}"),
        ("cents[]", "[1.239]"),
        ("interval day", "3 days 04:00"),
    ],
)
def test_a_value_that_the_type_would_alter_is_refused_with_its_line(load, kind, value):
    error = refusal(load(kind, value))
    assert "line 5" in error
    assert "would be stored as" in error
