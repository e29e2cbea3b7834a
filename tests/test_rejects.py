import json
from pathlib import Path

COLUMNS = {
    "id": {"type": "integer", "required": True},
    "age": {"type": "integer", "check": "age >= id"},
    "note": "text",
}
FILE = (
    "People\r\n\r\nid,age,note\r\n"
    '1,30,"two\r\nlines"\r\n'
    'x,30,"also\r\ntwo"\r\n'
    "\r\n"
    ",30,no id\r\n"
    "4, 3 ,too young\r\n"
    "5,30\r\n"
    "6,30,a,b\r\n"
    "7,30,a,\r\n"
    "8,30,n\0l\r\n"
    "9,,fine\r\n"
)


def test_each_reject_has_its_line_column_value_reason_and_row(feed):
    result = feed.declared(FILE, COLUMNS, max_rejects=7)
    assert [(r["line"], r["column"], r["value"], r["reason"], r["row"]) for r in result["rejects"]] == [
        (6, "id", "x", "not a whole number that fits integer", 'x,30,"also\r\ntwo"'),
        (9, "id", None, "a value is required", ",30,no id"),
        (10, "age", "3", "refused by the check age >= id", "4, 3 ,too young"),
        (11, None, None, "too few fields: 2 where 3 are expected", "5,30"),
        (12, None, None, "too many fields: 4 where 3 are expected", "6,30,a,b"),
        (13, None, None, "too many fields: 4 where 3 are expected", "7,30,a,"),
        (14, None, None, "a NUL character, which Postgres cannot store", "8,30,n\\0l"),
    ]
    assert (result["rows_read"], result["rows_rejected"]) == (9, 7)
    assert [row[0] for row in feed.db.values("t")] == ["1", "9"]


def test_a_failed_batch_still_reports_its_rejects_by_reason(feed):
    result = feed.declared(FILE, COLUMNS, max_rejects=6)
    assert result.exit == 1
    assert result["error"].startswith('data.csv, line 6, column id: "x" is not a whole number')
    assert result["reject_reasons"]["too many fields: 4 where 3 are expected"] == 2
    assert len(Path(result["rejects_location"]).read_text().splitlines()) == 7
    assert not feed.db.exists("t")


def test_a_share_counts_against_the_rows_read(feed):
    text = "n,v\n" + "1,2\n" * 198 + "1,x\n1,y\n"
    assert feed.declared(text, {"v": "integer"}, max_rejects="0.9%").exit == 1
    assert feed.declared(text, {"v": "integer"}, max_rejects="1%").exit == 0


def test_lines_stay_right_through_a_large_file(feed):
    rows = [f'{n},"a\nb"' if n % 7 == 0 else f"{n},c" for n in range(30_000)]
    rows[12_345], rows[20_000], rows[29_000] = "x,c", "1,2,3", "y,c"
    text = "n,note\n" + "\n".join(rows) + "\n"
    result = feed.declared(text, {"n": "integer", "note": "text"}, max_rejects=3)
    lines = text.split("\n")
    assert result.reject_lines == [lines.index(row) + 1 for row in ("x,c", "1,2,3", "y,c")]
    assert feed.db.value("select count(*) from t") == 29_997


def test_many_rejects_are_all_counted_and_kept(feed):
    result = feed.declared("n,v\n1,2\n" + "1,x\n" * 12_000, {"v": "integer"}, max_rejects="100%")
    assert (result["rows_rejected"], len(result["rejects"])) == (12_000, 100)
    assert json.loads(Path(result["rejects_location"]).read_text().splitlines()[-1])["line"] == 12_002
    assert feed.declared("n,v\n" + "1,x\n" * 12_000, {"v": "integer"})["rows_rejected"] == 12_000


def test_a_missing_declared_column_fails_and_an_extra_one_is_noted(feed):
    assert "add  from: ages" in feed.declared("id,ages\n1,2\n", {"id": "integer", "age": "integer"})["error"]
    assert (
        "left out, as they are not declared: ages" in feed.declared("id,ages\n1,2\n", {"id": "integer"}).notes
    )
    assert feed.db.rows("t") == [{"id": "1"}]
