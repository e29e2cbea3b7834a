import pytest

STOCK = [
    {"sku": "11", "part": "washer", "grams": "2.50"},
    {"sku": "12", "part": "hinge", "grams": "40.25"},
    {"sku": "13", "part": "latch", "grams": "7.00"},
]
BODY = "11,washer,2.50\n12,hinge,40.25\n13,latch,7.00\n"
CLEAN = "sku,part,grams\n" + BODY

SAVED_AGAIN = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("25\n", "25\r"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark before a quote": '\ufeff"sku",part,grams\n' + BODY,
    "padding": CLEAN.replace(",", " ,\t ").replace("\n", "  \n"),
    "padding around quotes": CLEAN.replace(",washer,", ',   "washer" ,').replace(",hinge", ',\t"hinge"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Stock list\n" + CLEAN,
    "one-word title": "Stock\n" + CLEAN,
    "title with commas": "Stock, north hall, by part, 2026\n\n" + CLEAN,
    "title with an open quote": '"Stock list\n\n' + CLEAN,
    "padded title": "Stock list,,\n,,\n" + CLEAN,
    "export details": "Report:,Stock\nExported,2026-03-01\nUser,kim\n\n" + CLEAN,
    "padded export details": "Report,Stock,\nExported,2026-03-01,\n,,\n" + CLEAN,
    "comments": "# stock, counted, by hand\n# second line\n" + CLEAN,
    "many comments": "# stock\n" * 90 + CLEAN,
    "details right above the header": "Stock,,\nExported,2026-03-01,\n" + CLEAN,
    "trailer": CLEAN + "TRAILER,3\n",
    "padded notes below": CLEAN + ",,\nNotes,,\nCounted by the night shift,,\n",
    "padded details below": CLEAN + ",,\nExported,2026-03-01,\n",
    "notes with commas below": CLEAN + "\nCounted by Kim, Lee, Max, and Noor\n",
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "bare separators": CLEAN.replace("12,", ",,\n , , \n12,") + ",,\n" * 100,
    "separator after the header": "sku,part,grams,\n" + BODY,
    "separator after the rows": "sku,part,grams\n" + BODY.replace("\n", ",\n"),
    "separators after both": CLEAN.replace("\n", ",,\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "capitals": CLEAN.replace("sku,part,grams", "SKU,Part ,GRAMS"),
    "other order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "header again": CLEAN.replace("13,", "sku,part,grams\n13,"),
    "totals": CLEAN + "Total,,49.75\n",
    "totals that fill the row": CLEAN + "Total,3,49.75\n",
    "notes below": CLEAN + "\nCounted by the night shift\nSource: stores\n",
    "footnotes": CLEAN + "=====\nFootnotes\n1 - Weighed dry\n",
    "row count below": CLEAN + "(3 rows)\n",
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("declared", [False, True], ids=["inferred", "declared"])
@pytest.mark.parametrize("text", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_rows(feed, text, declared):
    result = feed.declared(text, {"sku": "integer", "part": "text", "grams": "numeric"} if declared else {})
    assert result.exit == 0, result["error"]
    assert feed.db.rows("t") == STOCK
    assert result["rows_read"] == 3


def test_skipped_lines_are_named(feed):
    text = "Stock list\n\nsku,part,grams\n,,g\n" + BODY + "\nTotal,,49.75\nExported by kim\n"
    result = feed.declared(text, {}, units=True)
    for note in ("above the table: lines 1 to 2", "units: line 4", "blank rows: line 8", "totals: line 9"):
        assert note in result.notes
    assert "below the table: line 10" in result.notes


@pytest.mark.parametrize(
    "text", ["firm,staff\nShell,10\nEni,4\nTotal,9\n", "firm,staff\nShell,10\nEni,4\nBP,1\n,15\n"]
)
def test_a_row_that_may_be_totals_is_left_to_the_user(feed, text):
    assert "read.footer" in feed.load(text)["error"]
    rows = text.count("\n") - 1
    assert feed.load(text, "--footer", "0")["rows_read"] == rows
    assert feed.load(text, "--footer", "1")["rows_read"] == rows - 1


def test_a_firm_called_total_is_data(feed):
    result = feed.load("firm,land,staff\nShell,UK,10\nTotal,France,10\n")
    assert feed.db.values("t")[-1] == ("Total", "France", "10")
    assert "line 3 is labelled as a total" in result.notes


@pytest.mark.parametrize("last", ["14", "14,bo", "rivet"])
def test_a_last_row_cut_short_is_no_footer(feed, last):
    result = feed.load(CLEAN + last)
    assert (result.exit, result.reject_lines) == (1, [5])
    assert "too few fields" in result["error"]


def test_without_a_header_columns_are_numbered(feed):
    result = feed.load(BODY)
    assert feed.db.rows("t")[0] == {"column_1": "11", "column_2": "washer", "column_3": "2.50"}
    assert "no header" in result.notes


def test_without_a_header_declared_columns_go_by_position(feed):
    feed.declared(BODY, {"sku": "integer", "part": "text", "grams": "numeric"})
    assert feed.db.rows("t") == STOCK


def test_without_a_header_a_table_gives_the_order(feed):
    feed.db.run("create table t (id serial, first text, last text)")
    feed.load("Ada,King\nBo,Lund\n", "--no-header")
    assert feed.db.values("t") == [("1", "Ada", "King"), ("2", "Bo", "Lund")]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("land,2023,2024\nPeru,5,6\nChad,7,8\n", ["land", "2023", "2024"]),
        ("land,2024\nPeru,5\nChad,7\n", ["land", "2024"]),
        ("land,2024-01-01,2024-01-02\nPeru,5,6\nChad,7,8\n", ["land", "2024_01_01", "2024_01_02"]),
        (",score\n0,5\n1,6\n", ["column_1", "score"]),
        ("name,,town\nAda,x,Oslo\nBo,y,Bern\n", ["name", "column_2", "town"]),
        ("name,town\nAda,Oslo\n\nBo,Bern\n", ["name", "town"]),
        ("source,title\nAda,Oslo\n\nBo,Bern\n", ["source", "title"]),
        ("Staff list\nname,town\nAda,Oslo\nBo,Bern\n", ["name", "town"]),
        ("Report,Staff\nExported,2026-01-05\n\nname,age\nAda,30\nBo,41\n", ["name", "age"]),
        ("name;note\nAda;tall, kind, quick\nBo;short, calm, wry\n", ["name", "note"]),
        ("name,tags\nAda,a;b;c\nBo,d;e;f\n", ["name", "tags"]),
        ("name,a,b,c\nAda,,,\nBo,x,y,3\n", ["name", "a", "b", "c"]),
        ("note\nfirst; really\nsecond\n", ["note"]),
    ],
)
def test_headers_that_look_unusual(feed, text, names):
    result = feed.load(text)
    assert list(feed.db.types("t")) == names, result
    assert result["rows_read"] == 2


@pytest.mark.parametrize("text", ["name\nKing, Ada\nLund, Bo\n", "a,b\n1,2,3\n4,5,6\n"])
def test_a_header_narrower_than_its_rows_is_not_taken_for_a_title(feed, text):
    assert feed.load(text).exit == 1
    assert not feed.db.exists("t")


def test_a_header_alone_is_no_rows(feed):
    feed.load(CLEAN)
    assert feed.load("sku,part,grams\n")["rows_read"] == 0


def test_a_header_of_hundreds_of_columns(feed):
    names = [f"Q{number}" for number in range(700)]
    feed.load("Survey\n" + ",".join(names) + "\n" + (",".join(map(str, range(700))) + "\n") * 60)
    assert feed.db.rows("t")[59] == {f"q{number}": str(number) for number in range(700)}


def test_every_setting_overrides_what_is_worked_out(feed):
    text = "a;b,c\nskipped too\n1;2,x\n3;4,NA\nlast,row\n"
    feed.declared(text, {}, delimiter=",", skip=2, header=False, footer=1, nulls=["NA"])
    assert feed.db.values("t") == [("1;2", "x"), ("3;4", None)]


def test_quoted_values_keep_their_spaces_and_emptiness(feed):
    feed.load('n,note\n1," a "\n2,""\n3,\n4,  b  \n5,"x ""y"""\n6, \n')
    assert [note for _, note in feed.db.values("t")] == [" a ", "", None, "b", 'x "y"', None]


def test_quotes_after_backslashes(feed):
    escaped, path = r'1,"say \"hi\", \\ ok"' + "\n", r'2,"C:\dir\"' + "\n"
    feed.load("n,note\n" + escaped)
    feed.load("n,note\n" + path)
    assert [note for _, note in feed.db.values("t")] == ['say "hi", \\ ok', "C:\\dir\\"]
    late = "n,note\n" + '3,"a\\\\b"\n' * 500 + escaped
    assert "read.escape" in feed.load(late, table="u")["error"]
    feed.load(late, "--escape", "backslash", table="u")
    assert feed.db.values("u")[0] == ("3", "a\\b")


def test_a_writer_that_quotes_everything_means_null_by_empty_quotes(feed):
    feed.load('"n","note"\n"1",""\n"2","a"\n')
    feed.load('"n","note"\n"3",""\n"4",\n')
    assert [note for _, note in feed.db.values("t")] == [None, "a", "", None]


@pytest.mark.parametrize(
    "text",
    [
        'n,note\n1,a\n2,"never closed\n3,c\n',
        'n,note\n1,a\n2,"closed" early\n3,c\n',
        'n,note\n1,a\n2,"one" "two"\n',
        'n,note\n1,a\n2,"open\n3,c\n4,d",e\n',
    ],
)
def test_broken_quoting_fails_whatever_max_rejects_says(feed, text):
    result = feed.load(text, "--max-rejects", "100%")
    assert result.exit == 1
    assert "line 3" in result["error"]
    assert "quote" in result["error"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-16-le"])
def test_other_encodings_need_the_setting(feed, encoding):
    content = "n,name\n1,Søren\n".encode(encoding)
    assert "read.encoding" in feed.load(content)["error"]
    feed.load(content, "--encoding", encoding)
    assert feed.db.values("t") == [("1", "Søren")]


def test_a_bad_byte_far_down_is_found_by_its_line(feed):
    content = b"n,name\n" + b"1,a\n" * 5000 + b"2,\xe9\n" + b"1,a\n" * 5000
    assert "line 5002" in feed.load(content)["error"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("<html><h1>Bad gateway</h1></html>", "Bad gateway"),
        ("%PDF-1.7", "PDF"),
    ],
)
def test_what_is_no_table_is_named(feed, content, cause):
    assert cause in feed.load(content)["error"]
