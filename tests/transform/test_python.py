import tracemalloc
from textwrap import dedent

import pytest

ORDERS = "id,price,day,note\n9007199254740993,0.10,2024-01-02,a\n2,,,\n"


@pytest.fixture
def transform(feed):
    def run(code, content=ORDERS, name="orders.csv", max_rejects=0, **destination):
        feed.write("shape.py", dedent(code).lstrip())
        pipeline = {
            "variables": {"rate": 2},
            "max_rejects": max_rejects,
            "sources": {"orders": {}},
            "transform": "shape.py:shape",
            "destinations": [{"table": "t", "mode": "append", **destination}],
        }
        return feed.run(pipeline, orders=(name, content))

    return run


@pytest.mark.parametrize(
    "code",
    [
        "def shape(orders): return {'out': orders}",
        "def shape(**sources): return {'out': (row for row in sources['orders'])}",
        "import pandas\ndef shape(orders: pandas.DataFrame): return {'out': orders}",
        "def shape(orders: 'pd.DataFrame'): return {'out': orders.set_index('id')}",
        "import duckdb\ndef shape(orders: duckdb.DuckDBPyRelation): return {'out': orders.filter('true')}",
    ],
)
def test_values_pass_through_each_kind_of_argument_exactly(feed, transform, code):
    result = transform(code)
    assert feed.db.values("t") == [
        ("9007199254740993", "0.10", "2024-01-02", "a"),
        ("2", None, None, None),
    ], result
    assert list(feed.db.types("t").values()) == ["bigint", "numeric", "date", "text"]


def test_python_values_give_their_types(feed, transform):
    transform("""
        from datetime import UTC, datetime, timedelta
        from decimal import Decimal
        from uuid import UUID

        def shape(orders, rate):
            return {"out": [{"n": rate, "x": 0.5, "code": "007", "day": "2024-01-02", "ok": True, "id": UUID(int=1),
                "at": datetime(2024, 1, 2, tzinfo=UTC), "took": timedelta(minutes=90), "raw": b"\\0",
                "tags": [{"p": Decimal("1.10"), "on": datetime(2024, 1, 2).date()}]}]}
    """)
    assert list(feed.db.types("t").values()) == [
        "bigint", "double precision", "text", "text", "boolean", "uuid", "timestamp with time zone", "interval",
        "bytea", "jsonb",
    ]  # fmt: skip
    assert feed.db.values("t")[0][-3:] == ("01:30:00", "\\x00", '[{"p": 1.10, "on": "2024-01-02"}]')


def test_nested_json_arrives_as_python_values(feed, transform):
    code = "def shape(orders): return {'out': ({'total': sum(row['lines'])} for row in orders)}"
    transform(code, '[{"lines": [0.1, 0.2]}]', name="a.json")
    assert feed.db.values("t") == [("0.3",)]


def test_a_late_decimal_in_a_data_frame_is_not_rounded(feed, transform):
    transform("""
        from decimal import Decimal
        import pandas

        def shape(orders):
            return {"out": pandas.DataFrame({"x": [Decimal("1.5")] * 4999 + [Decimal("1.23456")] + [Decimal(1)] * 7})}
    """)
    assert feed.db.values("t")[4999] == ("1.23456",)


def test_a_dict_that_is_reused_for_every_row(feed, transform):
    transform("""
        def numbered():
            row = {}
            for row["n"] in range(3):
                yield row

        def shape(orders):
            return {"out": numbered()}
    """)
    assert feed.db.values("t") == [("0",), ("1",), ("2",)]


def test_sql_can_read_an_output(feed, transform):
    code = "def shape(orders): return {'big': [{'id': 2, 'size': 'XL'}]}"
    transform(code, sql="select id, size from orders join big using (id)")
    assert feed.db.values("t") == [("2", "XL")]


def test_the_output_is_validated(feed, transform):
    code = "def shape(orders): return {'out': [{'age': '41'}, {'age': 41.5}, {'age': {1}}, {'age': None}]}"
    result = transform(code, max_rejects=3, columns={"age": {"type": "integer", "required": True}})
    assert feed.db.values("t") == [("41",)]
    assert [reject["value"] for reject in result["rejects"]] == ["41.5", "{1}", None]


def test_an_error_shows_the_users_own_line(feed, transform):
    result = transform("""
        def shape(orders):
            print("starting")
            return {"out": (
                {"note": row["note"].upper()} for row in orders
            )}
    """)
    assert result.exit == 1
    assert result["error"].startswith("shape.py, line 4: AttributeError")
    assert 'row["note"].upper()' in result["error"]
    assert not feed.db.exists("t")


@pytest.mark.parametrize(
    ("code", "status", "cause"),
    [
        ("def shape(order): return {'out': order}", 2, "argument order"),
        ("def shape(): return {'out': []}", 2, "source orders is not an argument"),
        ("def shape(orders): return {'other': orders}", 2, "no such source or output"),
        ("def shaep(orders): pass", 2, "no function shape"),
        ("import nowhere", 2, "shape.py, line 1"),
        ("def shape(:", 2, "shape.py, line 1"),
        ("def shape(orders): return dict(other=orders)", 1, "no such source or output"),
        ("def shape(orders): yield from orders", 1, "dict of named outputs"),
        ("def shape(orders): return {'out': [1]}", 1, "where a dict is expected"),
    ],
)
def test_a_mismatch_is_named(transform, code, status, cause):
    result = transform(code, **{"from": "out"})
    assert result.exit == status
    assert cause in result["error"]


def test_a_mismatch_is_found_before_anything_is_fetched(feed):
    feed.write("shape.py", "def shape(order): return {}")
    source = {"http": {"url": "${env:UNSET_ON_PURPOSE}"}}
    pipeline = {
        "sources": {"orders": source},
        "transform": "shape.py:shape",
        "destinations": [{"file": "a.csv"}],
    }
    assert "argument order" in feed.run(pipeline)["error"]


def test_a_generator_holds_few_rows_at_a_time(transform):
    def peak(rows):
        content = "id,note\n" + "1,some words to take up room\n" * rows
        tracemalloc.start()
        assert transform("def shape(orders): return {'out': (row for row in orders)}", content).exit == 0
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(150_000) < 2 * peak(50_000)


def test_changes_made_in_a_loop_are_not_lost_in_silence(transform):
    result = transform("""
        def shape(orders):
            for row in orders:
                row["note"] = "changed"
            return {"out": orders}
    """)
    assert "changes would be lost" in result["error"]
