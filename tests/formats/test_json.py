import base64
import json

import pytest

RECORDS = [{"orderId": 1, "item": "nut"}, {"orderId": 2, "item": None}]
ROWS = [{"order_id": "1", "item": "nut"}, {"order_id": "2", "item": None}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = "Order Id,item\n1,nut\n2,\n"


@pytest.mark.parametrize(
    ("name", "text", "select"),
    [
        ("a.json", json.dumps(RECORDS), None),
        ("a.json", "\ufeff" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n"), None),
        ("a.jsonl", LINES, None),
        ("a.json", "\n" + LINES.replace("\n", "\r\n\r\n"), None),
        ("download", LINES, None),
        ("a.jsonl", json.dumps(RECORDS), None),
        ("a.json", '[{"item": "nut", "orderId": 1}, {"orderId": 2}]', None),
        (
            "a.json",
            json.dumps({"meta": {"items": 0}, "data": {"items": RECORDS}, "more": False}),
            "data.items",
        ),
        ("a.json", json.dumps({"pages": [{"items": [record]} for record in RECORDS]}), "pages[].items[]"),
        ("a.json", json.dumps({"message": CSV}), "message"),
        ("a.json", json.dumps({"message": json.dumps(RECORDS)}), "message"),
    ],
)
def test_records_are_found(feed, name, text, select):
    result = feed.declared(text, {}, name=name, select=select)
    assert feed.db.rows("t") == ROWS, result


def test_base64_under_select(feed):
    content = base64.encodebytes("n,name\n1,Søren\n".encode("cp1252")).decode()
    feed.declared(json.dumps({"file": content}), {}, name="a", select="file", base64=True, encoding="cp1252")
    assert feed.db.values("t") == [("1", "Søren")]
    assert (
        "not base64"
        in feed.declared('{"file": "Too busy!"}', {}, name="a", select="file", base64=True)["error"]
    )


def test_an_object_is_one_row(feed):
    result = feed.load('{"n": 2, "items": [{"a": 1}]}', name="a.json")
    assert feed.db.values("t") == [("2", '[{"a": 1}]')]
    assert "set select" in result.notes


def test_numbers_keep_every_digit_and_strings_stay_strings(feed):
    big, long = "1" * 30, "0.12345678901234567890123"
    feed.load(
        f'[{{"big": {big}, "long": {long}, "zip": "10115", "in": {{"x": {long}}}, "on": "2024-01-02"}}]',
        name="a.json",
    )
    assert feed.db.values("t") == [(big, long, "10115", f'{{"x": {long}}}', "2024-01-02")]
    assert list(feed.db.types("t").values()) == ["numeric", "numeric", "text", "jsonb", "date"]


def test_a_column_of_mixed_kinds(feed):
    feed.load('[{"a": 1.10, "b": "1"}, {"a": "x", "b": [1]}, {"a": true, "b": 1}]', name="a.json")
    assert feed.db.values("t") == [("1.10", '"1"'), ("x", "[1]"), ("true", "1")]


def test_a_json_number_is_not_read_by_the_decimal_setting(feed):
    text = '[{"a": 1.234, "b": 1.234}, {"a": "2,5", "b": 2}]'
    feed.declared(text, {"a": "numeric", "b": "numeric"}, name="a.json", decimal=",")
    assert feed.db.values("t") == [("1.234", "1.234"), ("2.500", "2.000")]


def test_from_reaches_into_nested_json(feed):
    text = '[{"Site": {"geo": [1.00000000000000000001, 2]}}, {"Site": null}, {"Site": {"geo": []}}]'
    feed.declared(text, {"lat": {"type": "numeric", "from": "site.geo[0]"}}, name="a.json")
    assert feed.db.values("t") == [("1.00000000000000000001",), (None,), (None,)]


@pytest.mark.parametrize("second", ['{"id": 2}', '{"id": 2, "metadata": null}'])
def test_a_path_that_no_record_has_is_null(feed, second):
    columns = {"id": "integer", "po": {"type": "integer", "from": "metadata.po"}}
    result = feed.declared(f'[{{"id": 1, "metadata": {{}}}}, {second}]', columns, name="a.json")
    assert feed.db.values("t") == [("1", None), ("2", None)]
    assert "no record has metadata.po" in result.notes


@pytest.mark.parametrize("key", ["user.id", "user_id"])
def test_a_from_with_a_dot_may_name_a_plain_key(feed, key):
    feed.declared(json.dumps([{key: 1}, {}]), {"n": {"from": "user.id"}}, name="a.json")
    assert feed.db.values("t") == [("1",), (None,)]


def test_select_compares_numbers_exactly(feed):
    feed.declared('{"d": [{"x": 0.3}, {"x": 0.31}]}', {}, name="a.json", select="d[?x <= `0.3`]")
    assert feed.db.values("t") == [("0.3",)]


def test_rejects_in_an_array_have_the_line_of_their_record(feed):
    text = (
        '{"data": [\n {"n": 1},\n {\n  "n": "x"\n },\n 7,\n {"n": 1, "n": 2},\n {"n": 5, "t": "\\ud800"}\n]}'
    )
    result = feed.declared(text, {"n": "integer", "t": "text"}, name="a.json", select="data", max_rejects=4)
    assert result.reject_lines == [3, 6, 7, 8]
    assert json.loads(result["rejects"][0]["row"])["n"] == "x"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"data": [{"n": 1},\n{"n": 2}', "line 2: this is not valid JSON"),
        ('{"data": [{"n": 1}], "more": tr', "not valid JSON"),
        ('{"error": "quota used up"}', "quota used up"),
        ('{"data": 5}', "no records"),
        ("Service Unavailable", "Service Unavailable"),
    ],
)
def test_a_reply_without_sound_records_fails(feed, text, cause):
    assert cause in feed.declared(text, {}, name="reply", select="data", max_rejects="100%")["error"]


def test_a_document_larger_than_one_read(feed):
    records = [{"n": n, "text": "é" * 300} for n in range(8000)]
    result = feed.load(
        json.dumps([*records, {"n": 0, "late": 1}], indent=1, ensure_ascii=False), name="a.json"
    )
    assert result["rows_read"] == 8001
    assert feed.db.run("select sum(n), count(late) from t") == [[sum(range(8000)), 1]]


@pytest.mark.parametrize(
    "odd",
    [
        '{"n": 1, "x": 0.12345678901234567891, "s": "a"}',
        '{"n": 1, "x": 1.5, "s": "a", "new": 1}',
        '{"n": 1, "x": 1.5, "s": "\\u0000"}',
        '{"n": 1, "x": 1.5, "s": "\\ud83d\\ude00 \\"\\n"}',
        '{"n": 1, "n": 2}',
        '{"n": 123456789012345678901234567890, "x": 0.000000012}',
        '{"n": 1, "x": 100000000000000000001, "s": 5}',
        '{"n": 1, "x": NaN}',
        '{"n": 1,}',
        '{"n": 1, "x": 1.500, "s": ",\\"x\\": 9"}',
        '{"n": -0, "x": 1e2}',
        pytest.param('{"n": 1, "s": "' + "x" * 2_097_200 + '"}', id="long"),
        "",
    ],
)
def test_a_large_json_lines_file_reads_as_a_small_one_does(feed, request, odd):
    usual = '{"n": 7, "x": 2.25, "s": "text"}\n'
    text = usual * 1100 + odd + "\n" + usual + '{"n": "bad"}\n' * (odd == "")
    small = feed.load(text, "--max-rejects", "1", name="a.jsonl", table="small")
    request.getfixturevalue("as_if_large")
    large = feed.load(text, "--max-rejects", "1", name="a.jsonl", table="large")
    assert (large.exit, large["rejects"], large["rows_read"]) == (0, small["rejects"], small["rows_read"])
    assert feed.db.rows("large") == feed.db.rows("small")


def test_a_key_spelled_two_ways_is_one_column_unless_a_record_has_both(feed):
    feed.load('[{"userId": 1, "a": 1, "A": 2}, {"user_id": 2}]', name="a.json")
    assert feed.db.values("t") == [("1", "1", "2"), ("2", None, None)]


def test_a_record_with_both_spellings_keeps_them_apart_even_when_one_is_null(feed):
    feed.load('[{"a_b": 1, "a-b": null}, {"a_b": null, "a-b": 2}]', name="a.json")
    assert feed.db.values("t") == [("1", None), (None, "2")]


@pytest.mark.parametrize("kind", ["text", "jsonb", "numeric", None])
def test_fractions_keep_their_spelling_in_a_large_file(feed, as_if_large, kind):
    source = {"columns": {"x": kind} if kind else {}}
    destination = {"table": "t", "mode": "append", "sql": "select x::varchar as x from data"}
    text = '{"x": 2.25}\n' * 1100 + '{"x": 1.50}\n'
    feed.run({"sources": {"data": source}, "destinations": [destination]}, data=("a.jsonl", text))
    assert feed.db.values("t")[-1] == ("1.50",)


def test_nulls_apply_to_a_jsonb_column(feed):
    feed.declared('[{"a": "NA"}, {"a": -9}, {"a": ["NA"]}]', {}, name="a.json", nulls=["NA", "-9"])
    assert feed.db.values("t") == [(None,), (None,), ('["NA"]',)]


@pytest.mark.parametrize("select", [None, "values", "sheets[0].values"])
def test_an_array_of_arrays_is_a_table_under_its_first_row(feed, select):
    header = ["Part", "kg", "kg", ""]
    rows = [header, ["nut", 1.5, 2, None], ["bolt", 3], header, {"kg": 1}, ["pin", 4, 5, True]]
    text = json.dumps({"values": rows, "sheets": [{"values": rows}]} if select else rows)
    result = feed.declared(text, {}, name="a.json", select=select, max_rejects=2)
    assert feed.db.rows("t") == [
        {"part": "nut", "kg": "1.5", "kg_2": "2", "column_4": None},
        {"part": "pin", "kg": "4.0", "kg_2": "5", "column_4": "true"},
    ]
    assert [reject["reason"] for reject in result["rejects"]] == ["too few fields", "not a JSON array"]
    assert "repeated headers" in result.notes


def test_a_first_array_that_is_not_all_strings_needs_the_header_setting(feed):
    text = '[["nut", 2024], ["pin", 7]]'
    assert "read.header" in feed.load(text, name="a.json")["error"]
    feed.declared(text, {"part": "text", "n": "integer"}, name="a.json", header=False)
    feed.declared(text, {"part": {"from": "nut"}, "n": {"from": "2024"}}, name="a.json", header=True)
    assert feed.db.values("t") == [("nut", "2024"), ("pin", "7"), ("pin", "7")]


def test_a_header_array_alone_gives_columns_and_no_rows(feed):
    result = feed.declared('[["part", "n"]]', {"part": "text", "n": "integer"}, name="a.json")
    assert (result.exit, result["rows_read"]) == (0, 0)


@pytest.mark.parametrize(("name", "form"), [("a.jsonl", "{0}\n{0}\n{0}\n"), ("a.json", "[{0},{0},{0}]")])
def test_a_record_of_millions_of_values_is_refused(feed, name, form):
    record = '{"a":[' + "{}," * 5_000_000 + "{}]}"
    assert "2,000,000 values" in feed.load(form.format(record), name=name)["error"]


def test_commas_in_a_string_are_not_values(feed):
    feed.load(json.dumps([{"a": '",' * 2_500_000}]), name="a.json")
    assert feed.db.value("select length(a) from t") == 5_000_000


def test_large_nested_values_load_in_the_usual_memory(feed):
    feed.load(('{"a":[' + '"",' * 1_900_000 + "1]}\n") * 3, name="a.jsonl")
    assert feed.db.value("select sum(jsonb_array_length(a)) from t") == 3 * 1_900_001
