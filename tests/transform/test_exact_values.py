"""Types that DuckDB lacks, and numbers inside JSON, must give a transform the exact answer or a refusal."""

import json

import pytest

from tablefeed.transform import strategy

WIDE = "1" * 43 + ".25"
LONG = "0.12345678901234567890123"
DOC = f'[{{"j": {{"x": {LONG}, "in": {{"y": [{LONG}, 1e400]}}, "s": "a \\"{LONG}", "n": 2}}}}]'


@pytest.fixture(params=["staged", "streamed"])
def sql(request, feed, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(strategy, "STREAMED_FROM_ROWS", 0)

    def run(query, content, **columns):
        destinations = [{"table": "t", "mode": "append", "sql": query}]
        pipeline = {"sources": {"d": {"columns": columns}}, "destinations": destinations}
        return feed.run(pipeline, d=("d.json", content))

    return run


@pytest.fixture
def python(feed):
    def run(argument, output, content, **columns):
        imports = "import duckdb, pandas, arro3.core as arrow\nfrom datetime import timedelta\n"
        feed.write("f.py", f"{imports}def f({argument}): return {{'out': {output}}}")
        pipeline = {
            "sources": {"d": {"columns": columns}},
            "transform": "f.py:f",
            "destinations": [{"table": "t", "mode": "append"}],
        }
        return feed.run(pipeline, d=("d.json", content))

    return run


def column(*values):
    return json.dumps([{"id": number, "v": value} for number, value in enumerate(values)])


def test_numbers_of_a_wide_type_compare_and_add_as_numbers(feed, sql):
    query = "select max(v) as a, sum(v) as b, count(*) filter (v > 9.5) as c from d"
    sql(query, column("9", "10.25", None), v="numeric(45,2)")
    assert feed.db.values("t") == [("10.25", "19.25", "1")]


@pytest.mark.parametrize(
    "query",
    [
        "select v from d",
        "select * exclude (id) from (from d where v is not null order by id)",
        "with x as (select id, v as w from d) select coalesce(w, v) from x join d using (id) order by id",
        "select any_value(v) from d group by id having count(v) = 1 order by id",
        "select lag(v, 0) over (order by id) from d",
        "select v from d where v::varchar <> '' and v::double > 0",
    ],
)
def test_a_number_past_38_digits_passes_through(feed, sql, query):
    result = sql(query, column(WIDE, "9.00"), id="integer", v="numeric(45,2)")
    assert feed.db.values("t") == [(WIDE,), ("9.00",)], result
    assert list(feed.db.types("t").values()) == ["numeric"]


@pytest.mark.parametrize(
    "query",
    [
        "select max(v) from d",
        "select sum(v) from d",
        "select count(distinct v) from d",
        "select id from d where v > '5'",
        "select id from d where v = 9",
        "select * from d order by 2 limit 1",
        "select id from (select id, v as w from d) order by w",
        "select greatest(v, v) from d",
        "select first(id order by v) from d",
        "select lag(id) over (order by v) from d",
        "select count(*) from d group by v",
        "select a.id from d as a join d as b using (v)",
        "select v from d except all select v from d",
        "select max(d) from d",
    ],
)
def test_a_query_that_would_compare_such_a_number_is_refused(sql, query):
    assert "38 digits" in sql(query, column(WIDE, "9"), id="integer", v="numeric(45,2)")["error"]


SPANS = [
    *("9 days", "10 days", "PT90M", "P1Y2M3W4DT5H6M7.5S", "P-1M", "-1 days +02:00:00", "1 day, 2 hours ago"),
    *("1y 2m", "1.000001 hours", "1 mon -1:30", "-0:30", "3 us", "1.5ms", "2 Weeks 1 hr", "-1.5 secs"),
    *("100:00:00.123456", "1d2h", "3 mins 2.500000000 s", None),
]


def test_intervals_are_what_postgres_makes_of_them(feed, sql):
    result = sql("select v, id from d order by v, id", column(*SPANS), id="integer", v="interval")
    spans = "unnest(cast(:spans as interval[])) with ordinality as s(v, n)"
    query = f"select v::text, (n - 1)::text from {spans} order by s.v, n"
    assert feed.db.values("t") == list(map(tuple, feed.db.run(query, spans=SPANS))), result


def test_times_with_offsets_compare_as_instants(feed, sql):
    sql("select max(v) from d", column("09:00Z", "10:00+05", "08:00:01.5+00:30"), v="timetz")
    assert feed.db.values("t") == [("09:00:00+00",)]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("j->>'x'", LONG),
        ("j->'x'", LONG),
        ("j->'in'->'y'->>0", LONG),
        ("j->>'$.in'", f'{{"y":[{LONG},1E+400]}}'),
        ("json_extract(j, '$.in.y[0]')", LONG),
        ("json_extract_string(j::varchar, 'x')", LONG),
        ("json_value(j, 'x')", LONG),
        ("(j->>'$.in.y[*]')[1]", LONG),
        ("(j->['x', 'n'])", f"[{LONG}, 2]"),
        ("(j->>'x')::decimal(30, 23)", LONG),
        ("j->>'s'", f'a "{LONG}'),
        ("(j->'n')::integer + json_array_length(j->'in'->'y')", "4"),
        ("{'a': j->'x'}", f'{{"a": {LONG}}}'),
    ],
)
def test_json_extraction_keeps_every_digit(feed, sql, expression, value):
    result = sql(f"select {expression} as v from d", DOC)
    assert feed.db.values("t") == [(value,)], result


@pytest.mark.parametrize(
    "query",
    [
        "select j.x as v from d",
        "select json_merge_patch(j, '{}') as v from d",
        "select json_object('a', j) as v from d",
        "select (j->'x')::decimal(30, 23) as v from d",
        "select value from d, json_each(j)",
    ],
)
def test_other_json_functions_are_refused_only_when_they_would_round(sql, query):
    assert LONG in sql(query, DOC)["error"]
    assert sql(query, '[{"j": {"x": 0.30000000000000004, "id": 123456789012345678901}}]').exit == 0


def test_an_unnamed_extraction_keeps_its_column_name(feed, sql):
    sql("select j->'x', j->>'n' from d", DOC)
    assert list(feed.db.types("t")) == ["j_x", "j_n"]


@pytest.mark.parametrize(
    ("argument", "output"),
    [
        ("d", "[{'v': max(row['v'] for row in d)}]"),
        ("d", "[{'v': row['v']} for row in d if row['v'] > timedelta(days=9)]"),
        ("d: pandas.DataFrame", "d.sort_values('v').tail(1)"),
        ("d: duckdb.DuckDBPyRelation", "d.max('v')"),
    ],
)
def test_intervals_compare_by_length_in_python(feed, python, argument, output):
    result = python(argument, output, column("9 days", "10 days", "PT90M"), v="interval")
    assert feed.db.values("t") == [("10 days",)], result


def test_intervals_are_not_added_as_text_in_python(python):
    result = python("d: pandas.DataFrame", "[{'v': d.v.sum()}]", column("1 day", "2 days"), v="interval")
    assert ".length" in result["error"]


def test_python_adds_wide_numbers_exactly(feed, python):
    python("d", "[{'v': sum(row['v'] for row in d)}]", column(WIDE, "0.01"), v="numeric(45,2)")
    assert feed.db.values("t") == [(WIDE.replace(".25", ".26"),)]


def test_a_relation_follows_the_rules_of_sql(feed, python):
    argument = "d: duckdb.DuckDBPyRelation"
    assert "38 digits" in python(argument, "d.max('v')", column(WIDE, "9"), v="numeric(45,2)")["error"]
    python(argument, "d.select(\"j->'x' as a, j->>'x' as b\")", DOC)
    assert feed.db.values("t") == [(LONG, LONG)]


@pytest.mark.parametrize("value", ["Timedelta(1001)", "Timestamp(1001, tz='UTC')"])
@pytest.mark.parametrize("output", ["[{{'v': pandas.{}}}]", "pandas.DataFrame({{'v': [pandas.{}]}})"])
def test_nanoseconds_from_pandas_are_not_cut(python, output, value):
    assert "000001001" in python("d", output.format(value), column(1))["error"]


def test_nanoseconds_from_arrow_are_not_cut(feed, python):
    spans = "arrow.Array([{}], arrow.DataType.int64()).cast(arrow.DataType.duration('ns'))"
    output = "arrow.Table.from_pydict({{'v': " + spans + "}})"
    assert "nanoseconds in v" in python("d", output.format(1001), column(1))["error"]
    python("d", output.format(1000), column(1))
    assert feed.db.values("t") == [("00:00:00.000001",)]


def test_an_arrow_table_is_an_output(feed, python):
    python("d", "arrow.Table.from_pydict({'v': arrow.Array([7], arrow.DataType.int64())})", column(1))
    assert feed.db.values("t") == [("7",)]
