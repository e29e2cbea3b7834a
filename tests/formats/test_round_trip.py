"""Random tables, written in random dialects, come back from Postgres as they went in."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

TEXT = st.text(
    st.sampled_from("ab ,;|\t\"\r\n\\'é漢0.#") | st.characters(codec="utf-8", min_codepoint=1), max_size=8
)
VALUES = {
    "text": TEXT,
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "numeric": st.decimals(-(10**12), 10**12, places=4),
    "double precision": st.floats(allow_nan=False),
    "boolean": st.booleans(),
    "date": st.dates(date(1000, 1, 1)),
    "timestamptz": st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)),
}
BAD_VALUE, SURPLUS_FIELD = "bad value", "surplus field"


@st.composite
def tables(draw):
    types = draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))
    patterns = draw(
        st.lists(st.tuples(*(st.none() | VALUES[kind] for kind in types)), min_size=1, max_size=6)
    )
    # Long enough for most rows to be above the last ones, which always go through the tokenizer.
    rows = [(n, *patterns[n % len(patterns)]) for n in range(draw(st.sampled_from([len(patterns), 150])))]
    faults = draw(
        st.dictionaries(st.integers(2, 149), st.sampled_from([BAD_VALUE, SURPLUS_FIELD]), max_size=2)
    )
    columns = {"id": "integer"} | {f"col_{n}": kind for n, kind in enumerate(types)}
    return columns, rows, {n: fault for n, fault in faults.items() if n < len(rows) - 2}


DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "ends": st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=1, max_size=2),
        "padding": st.sampled_from(["", "", " ", "  "]),
        "decimal": st.sampled_from(".,"),
        "date": st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"]),
        "title": st.sampled_from(["", "\ufeff", 'The 5" list\n\n']),
        "trailing": st.booleans(),
        "quote_text": st.booleans(),
    }
)


def field(value, dialect):
    if isinstance(value, Decimal | float):
        text = str(value).replace(".", dialect["decimal"])
    else:
        text = value.strftime(dialect["date"]) if type(value) is date else "" if value is None else str(value)
    needs_quotes = (
        text != text.strip(" \t") or text[:1] == '"' or set(text) & {"\r", "\n", dialect["delimiter"]}
    )
    if needs_quotes or (isinstance(value, str) and (dialect["quote_text"] or not text)):
        text = '"' + text.replace('"', '""') + '"'
    return dialect["padding"] + text


def write_csv(columns, rows, faults, dialect):
    text, bad_lines = dialect["title"], []
    for n, row in enumerate([tuple(columns), *rows], -1):
        cells = [field(value, dialect) for value in row]
        if n in faults:
            bad_lines.append(len(text.replace("\r\n", "\n").replace("\r", "\n").split("\n")))
            cells = ["1x", *cells[1:]] if faults[n] == BAD_VALUE else [cells[0], *cells[1:], "", "surplus"]
        text += dialect["delimiter"].join(cells + [""] * dialect["trailing"])
        text += dialect["ends"][n % len(dialect["ends"])]
    return text, bad_lines


def check(feed, result, rows, faults):
    assert result.exit == 0, result["error"]
    assert [tuple(row) for row in feed.db.run("select * from t order by id")] == [
        r for r in rows if r[0] not in faults
    ]
    assert result["rows_read"] == len(rows) == result.counts("new")[0] + result["rows_rejected"]


@pytest.fixture(params=["small", "large"])
def size(request):
    if request.param == "large":
        request.getfixturevalue("as_if_large")


@settings(max_examples=60)
@given(table=tables(), dialect=DIALECTS)
def test_delimited_text(feed, size, table, dialect):
    columns, rows, faults = table
    feed.db.run("drop table if exists t")
    text, bad_lines = write_csv(columns, rows, faults, dialect)
    declared = {name: {"type": kind} for name, kind in columns.items()}
    for column in declared.values():
        column |= {"format": dialect["date"]} if column["type"] == "date" else {}
    result = feed.declared(text, declared, max_rejects=len(faults), decimal=dialect["decimal"])
    check(feed, result, rows, faults)
    assert result.reject_lines == bad_lines


@settings(max_examples=25)
@given(table=tables(), as_lines=st.booleans(), escaped=st.booleans())
def test_json(feed, size, table, as_lines, escaped):
    columns, rows, _ = table
    feed.db.run("drop table if exists t")
    records = [
        json.dumps(dict(zip(columns, row, strict=True)), default=str, ensure_ascii=escaped) for row in rows
    ]
    name, text = ("a.jsonl", "\n".join(records)) if as_lines else ("a.json", f"[{','.join(records)}]")
    check(feed, feed.declared(text, columns, name=name), rows, {})
