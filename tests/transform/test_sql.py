import pytest

PEOPLE = "Staff\n\nid,name,age\n1,Ada,36\n\n2,Bo,17\n3,Cy,52\n"


def pipeline(sql, sources=("people",), **settings):
    destination = {"table": "t", "mode": "append", "sql": sql, **settings.pop("destination", {})}
    return {"sources": {name: {} for name in sources}, "destinations": [destination], **settings}


def test_a_join_across_sources(feed):
    sql = "select name, sum(cost) as spent from people join costs using (id) group by name order by name;"
    feed.run(pipeline(sql, ["people", "costs"]), people=PEOPLE, costs="id;cost\n1;0,10\n1;0,20\n3;5\n")
    assert feed.db.rows("t") == [{"name": "Ada", "spent": "0.30"}, {"name": "Cy", "spent": "5.00"}]


def test_variables_have_defaults_and_are_bound_as_values(feed):
    text = """
        variables: {min_age: 18, label: no, since: 2024-01-31}
        sources: {people: }
        destinations:
          - table: t
            mode: replace
            sql: select id, $label as label, $since + 1 as next from people where age >= $min_age
    """
    feed.run(text, people=PEOPLE)
    assert feed.db.values("t") == [("1", "no", "2024-02-01"), ("3", "no", "2024-02-01")]
    feed.run(text, "--var", "min_age=40", "--var", "label='); --", people=PEOPLE)
    assert feed.db.values("t") == [("3", "'); --", "2024-02-01")]
    assert feed.run(text, "--var", "min_age=1 or true", people=PEOPLE).exit == 2
    assert feed.run(text, "--var", "max_age=1", people=PEOPLE).exit == 2


def test_batch_time_is_the_run_logs(feed):
    feed.run(pipeline("select $batch_time as seen from people limit 1"), people=PEOPLE)
    assert feed.db.value("select seen = batch_time from t, tablefeed.runs")


@pytest.mark.parametrize(
    "sql",
    [
        "select *, _file, _line from people where age > 18",
        "select p.*, p._file, p._line from people as p where age > 18",
        "select * from (select *, _file, _line from people) where _line <> 6",
    ],
)
def test_file_and_line_can_be_named_and_star_leaves_them_out(feed, sql):
    result = feed.run(pipeline(sql), people=PEOPLE)
    assert list(feed.db.types("t")) == ["id", "name", "age", "_file", "_line"], result
    assert [row[3:] for row in feed.db.values("t")] == [("people.csv", "4"), ("people.csv", "7")]


def test_a_destinations_columns_validate_the_output(feed):
    columns = {"id": "smallint", "half": {"type": "integer", "check": "half < 20"}}
    plan = pipeline("select id, age / 2 as half from people", destination={"columns": columns}, max_rejects=2)
    result = feed.run(plan, people=PEOPLE)
    assert feed.db.values("t") == [("1", "18")]
    assert [(r["value"], r["reason"]) for r in result["rejects"]] == [
        ("8.5", "not a whole number that fits integer"),
        ("26.0", "refused by the check half < 20"),
    ]


@pytest.mark.parametrize(
    "sql", ["select id from people", "select id from people where id < 5", "from people limit 3"]
)
def test_a_bad_row_is_found_even_where_the_sql_would_not_look(feed, sql):
    text = "id,age\n" + "".join(f"{n},{'x' if n == 2500 else 30}\n" for n in range(3000))
    plan = pipeline(sql) | {"sources": {"people": {"columns": {"id": "integer", "age": "integer"}}}}
    assert feed.run(plan, people=text).reject_lines == [2502]
    assert not feed.db.exists("t")


@pytest.mark.parametrize(
    ("sql", "status", "cause"),
    [
        ("select * from peple", 2, "no such source"),
        ("select $limit from people", 2, "$limit"),
        ("selct 1", 2, "one query"),
        ("drop view people", 2, "one query"),
        ("select nmae from people", 1, "nmae"),
        ("select name::int from people", 1, "Ada"),
    ],
)
def test_mistakes_in_sql(feed, sql, status, cause):
    result = feed.run(pipeline(sql), people=PEOPLE)
    assert result.exit == status
    assert cause in result["error"]


def test_a_nul_that_sql_makes_in_a_large_batch_is_a_reject(feed):
    text = "id\n" + "".join(f"{n}\n" for n in range(3000))
    result = feed.run(pipeline("select id, chr(id::int % 2999) as c from people", max_rejects=2), people=text)
    assert (result["rows_rejected"], feed.db.value("select count(*) from t")) == (2, 2998)
