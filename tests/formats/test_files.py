import gzip
import io
import zipfile

import duckdb
import pytest

from tablefeed import limits

CSV = b"n,item\n1,nut\n"


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def parquet(query, folder):
    duckdb.connect().execute(f"copy ({query}) to '{folder}/made.parquet'")
    return (folder / "made.parquet").read_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CSV)),
        ("a.csv", gzip.compress(CSV)),
        ("a.jsonl.gz", gzip.compress(b'{"n": 1, "item": "nut"}\n')),
        ("a.zip", zipped(**{"out/a.csv": CSV, "__MACOSX/out/._a.csv": b"x", "README.txt": b"about"})),
        ("year=2024 [final]*'.CSV", CSV),
    ],
    ids=["gzip", "gzip unnamed", "json lines", "zip", "odd name"],
)
def test_wrappings(feed, name, content):
    feed.load(content, name=name)
    assert feed.db.rows("t") == [{"n": "1", "item": "nut"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(CSV * 100)[:-12], "cut short"),
        (zipped(**{"a.csv": CSV})[:-30], "damaged"),
        (zipped(**{"a.csv": CSV, "b.csv": CSV}), '"a.csv", "b.csv"'),
        (b"PAR1\x15" + b"\x00" * 50, "Parquet"),
    ],
    ids=["gzip", "zip", "two files", "parquet"],
)
def test_damaged_files(feed, content, cause):
    assert cause in feed.load(content, "--max-rejects", "100%")["error"]


def test_parquet_keeps_its_types(feed):
    query = """
        select 1::tinyint as "Small One", 18446744073709551615::ubigint as huge, 1.10::decimal(30, 2) as exact,
            0.1::float as rough, '007' as code, date '2024-01-02' as day, timestamptz '2024-01-02 03:04:05+01' as "at",
            timestamp_ns '2024-01-02 03:04:05.123456' as fine, {'a': [1, 2]} as nested, '\\x00'::blob as raw
    """
    feed.load(parquet(query, feed.folder), name="a.parquet")
    assert feed.db.values("t") == [
        ("1", "18446744073709551615", "1.10", "0.1", "007", "2024-01-02", "2024-01-02 02:04:05+00",
         "2024-01-02 03:04:05.123456", '{"a": [1, 2]}', "\\x00")
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("value", "column", "loaded"),
    [
        ("72::bigint", "double precision", "72"),
        ("'1234'", "integer", "1234"),
        ("2.0::double", "integer", "2"),
        ("1.234::double", "numeric", "1.234"),
        ("[1, 2]", "integer[]", "{1,2}"),
        ("5", "text", "5"),
        ("timestamp '2024-01-02'", "date", "2024-01-02"),
        ("2.5::double", "integer", None),
        ("70000", "smallint", None),
        ("1.239", "numeric(5,2)", None),
        ("timestamp '2024-01-02 10:00'", "date", None),
        ("timestamp 'infinity'", "timestamp", None),
        ("timestamp_ns '2024-01-02 03:04:05.123456789'", "timestamp", None),
        ("timestamptz '2024-01-02 03:04:05+01'", "timestamp", None),
        ("'a' || chr(0)", "text", None),
    ],
)
def test_parquet_values_are_converted_exactly_or_rejected(feed, value, column, loaded):
    feed.db.run(f"create table t (v {column})")
    result = feed.load(parquet(f"select {value} as v", feed.folder), "--max-rejects", "1", name="a.parquet")
    assert feed.db.values("t") == ([(loaded,)] if loaded else [])
    assert result.reject_lines == ([] if loaded else [1])


def test_several_files_of_a_source_are_matched_by_name_and_typed_together(feed):
    pipeline = {"max_rejects": 1, "sources": {"s": {}}, "destinations": [{"table": "t", "mode": "append"}]}
    files = {
        "a.csv": "n,day\n1,03/04/2024\n",
        "b.csv": "Title\n\nDay;N\n25/04/2024;2\n;;;;x\n",
        "c.json": '[{"n": 3}]',
    }
    inputs = [word for name, text in files.items() for word in ("--input", f"s={feed.write(name, text)}")]
    result = feed.run(pipeline, *inputs)
    assert feed.db.values("t") == [("1", "2024-04-03"), ("2", "2024-04-25"), ("3", None)]
    assert [(reject["file"], reject["line"]) for reject in result["rejects"]] == [("b.csv", 5)]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.csv", lambda: ",".join(f"c{n}" for n in range(1601)) + "\n", "1,600 columns"),
        ("a.csv", lambda: "a,b\n1," + "x" * (limits.MAX_ROW_BYTES + 1), "16 MB"),
        (
            "a.csv",
            lambda: "a,b\n" + "1,2\n" * 500 + "1," + "x" * (limits.MAX_ROW_BYTES + 1) + "\n1,2" * 500,
            "line 502",
        ),
        ("a.json", lambda: '[{"a":' + "[" * 300 + "]" * 300 + "}]", "200 levels"),
        ("a.json", lambda: "[" * 100_000, "200 levels"),
        ("a.jsonl", lambda: "".join(f'{{"k{n}": 1}}\n' for n in range(2000)), "1,600 columns"),
        ("a.gz", lambda: gzip.compress(bytes(2**24)) * 20, "size limit of 256 MB"),
    ],
)
def test_past_a_limit_comes_a_refusal(feed, name, make, cause):
    assert cause in feed.load(make(), name=name)["error"]


def test_a_file_past_the_size_limit_is_refused_unread(feed):
    with (feed.folder / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert "4,096 MB" in feed.command("preview", "huge.csv")["error"]


def test_a_large_field_loads(feed):
    feed.load("a,b\n" + "1,2\n" * 2000 + f'2,"{"x" * 10_000_000}"\n' + "1,2\n" * 2000)
    assert feed.db.value("select max(length(b)) from t") == 10_000_000


def test_a_stated_format_is_not_second_guessed(feed):
    text = "<title>,n\nDune,1\n"
    assert "read.format" in feed.load(text)["error"]
    feed.declared(text, {}, format="csv")
    assert feed.db.rows("t") == [{"title": "Dune", "n": "1"}]


def test_the_format_can_be_named_on_the_command_line(feed):
    assert "HTML or XML" in feed.load("<p>,n\nx,1\n")["error"]
    assert feed.load("<p>,n\nx,1\n", "--format", "csv").exit == 0
    assert feed.db.values("t") == [("x", "1")]
