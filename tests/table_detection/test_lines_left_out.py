"""A line is left out only on proof, or by a setting. Any other is data, or is refused with the setting."""

import gzip

import pytest

from tablefeed.formats.csv import reader
from tests.formats.test_workbooks import workbook

SALES = "town,sold\nOslo,4\nBern,5\n"
STATEMENT = "day,text,amount\n2026-02-02,Tea,-2.50\n2026-02-03,Wage,900.00\n"


def firsts(feed):
    return [row[0] for row in feed.db.values("t")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SALES + "Created by hand,\n", ["Oslo", "Bern", "Created by hand"]),
        (SALES + "2. Ask the mayor,\nRome,\n", ["Oslo", "Bern", "2. Ask the mayor", "Rome"]),
        (SALES + "\nRome,\n", ["Oslo", "Bern", "Rome"]),
        (SALES + ",\nRome,\n", ["Oslo", "Bern", "Rome"]),
        ("id,size,note\nA,L,\nB,42,x\n", ["A", "B"]),
        ("name,,qty\nann,x,none\nbob,y,1\ncy,z,2\n", ["ann", "bob", "cy"]),
        ("name,qty,,,\nann,none,a,b,c\nbob,1,a,b,c\n", ["ann", "bob"]),
        ("who,mark,mark\nIda,ill,away\nJon,4,5\nKai,6,7\n", ["Ida", "Jon", "Kai"]),
        ("who,mark\nIda,ill\n\nJon,ill\nKai,4\nLea,5\nMo,6\n", ["Ida", "Jon", "Kai", "Lea", "Mo"]),
        ("AB-1,nut\nAB-22,bolt\nAB-3,pin\n", ["AB-1", "AB-22", "AB-3"]),
        ("col1,col2\nval1,val2\n", ["val1"]),
        ("# name,town\nIda,Oslo\nJon,Bern\n", ["Ida", "Jon"]),
    ],
)
def test_a_row_with_the_tables_shape_is_data_whatever_its_words(feed, text, expected):
    result = feed.load(text)
    assert firsts(feed) == expected, result


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("key,n,m\nuser:1,1,1\nuser:3,3", "too few fields"),
        ("key,n,m\nuser:1,1,1\nuser:2,2,2\n\nuser:3,3", "too few fields"),
        ("key,n,m\na,1,1\nb,1", "too few fields"),
        (SALES + "Source: the shop\n", "read.footer"),
        (SALES + "Source: the shop,\n", "read.footer"),
        (SALES + "\nNote: call Ida,\n", "read.footer"),
        (SALES + "(7 rows)\n", "read.footer"),
        (SALES + "Sum,2\nTotal,9\n", "read.footer"),
        ("town,sold\nOslo,4000\nBern,5000\nTotal,9010\n", "read.footer"),
        (STATEMENT + "Printed for Ida,,\n", "read.footer"),
        ("town,sold\n" + "Oslo,4\n" * 500 + "Rome,\n" + "Oslo,4\n" * 500 + ",\nThe town by the sea,\n", "read.footer"),
        ("sku,part,grams\n,,(g)\n11,nut,2.5\n12,pin,4\n", "read.units"),
        ("Item,,Weight\nsku,part,grams\n11,nut,2.5\n12,pin,4\n", "read.skip"),
        ("name,\nann,none\nbob,1\ncy,2\n", "read.skip"),
        ("who,mark\nIda,ill\n\nJon,away\nKai,4\nLea,5\nMo,6\n", "read.skip"),
        ("Full name\nKing, Ada\nLund, Bo\n", "read.skip"),
        ("name,code\nIda,12\n\nJon,x\nKai,y\nLea,z\n", "read.footer to 0"),
        ("Ida,NA\nJon,5\nKai,6\n", "read.header"),
        ("Ida,,Oslo\nJon,5,Bern\nKai,6,Rome\n", "read.header"),
        ("1,none\n2,5\n3,6\n", "read.header"),
        ("Ida,4\nJon,ill\nKai,ill\n", "read.header"),
        ('n,town,land\n1,Oslo,NO\n2,",NO\n3,",NO\n', "read.escape"),
        (SALES + "Total,9\nRome,\nYork,\n", "read.footer"),
        ("sku,n,m\nA1,1,1\nA2,2,2\n\nA3\nA4\n", "too few fields"),
        ("name,mail\nAnn,a\nBob,b\n\nCy,c,5\nDi,d,6\nEd,e,7\nFay,f,8\n", "read.skip"),
        (SALES + "Rome,8\nYhteensä,17\n", "read.footer"),
        ("town,unit,n\nOslo,kg,4\nBern,kg,5\nTotal,kg,9\n", "read.footer"),
        (SALES + "Total,9\n\nMean,4.5\n", "read.footer"),
        ("7::10::4\n7::25::3\n", "read.delimiter"),
    ],
)  # fmt: skip
def test_a_line_in_doubt_fails_the_batch_and_names_the_setting(feed, text, setting):
    result = feed.load(text)
    assert (result.exit, feed.db.exists("t")) == (1, False), result
    assert setting in result["error"]


def test_sync_keeps_a_row_whose_new_version_is_cut_off(feed):
    sync = ("--mode", "sync", "--key", "key", "--max-rejects", "1")
    feed.load("key,n,m\nuser:1,1,1\nuser:3,3,3\n", *sync)
    feed.load("key,n,m\nuser:1,1,1\nuser:3,3", *sync)
    assert firsts(feed) == ["user:1", "user:3"]


def test_data_above_the_known_header_is_not_a_title(feed):
    feed.load(SALES)
    assert "read.skip" in feed.load("Rome,1\ntown,sold\nYork,2\nZug,3\n")["error"]


def test_units_are_skipped_or_loaded_by_the_setting(feed):
    text = "part,grams\n,g\nnut,2\n"
    assert feed.declared(text, {}, units=False)["rows_read"] == 2
    assert feed.declared(text, {}, units=True)["rows_read"] == 1


def test_a_sparse_first_row_without_a_header_is_data(feed):
    feed.load("Ida,,\nJon,4,x\nKai,5,y\n", "--no-header")
    assert firsts(feed) == ["Ida", "Jon", "Kai"]


@pytest.mark.parametrize("gap", ["\n", ",\n"])
@pytest.mark.parametrize("rows", [1, 1500])
def test_a_second_table_is_left_to_the_user(feed, gap, rows):
    text = "town,sold\n" + "Oslo,4\n" * rows + gap + "land,visits\n" + "Peru,8\n" * rows
    assert 'set read.footer to "land"' in feed.load(text)["error"]
    feed.load(text, "--footer", "land")
    assert firsts(feed) == ["Oslo"] * rows


def test_a_second_table_on_a_sheet_is_left_to_the_user(feed):
    content = workbook(["town", "sold"], ["Oslo", 4], ["Bern", 5], [], ["land", "visits"], ["Peru", 8])
    assert "second table" in feed.load(content, name="a.xlsx")["error"]
    feed.load(content, "--footer", "land", name="a.xlsx")
    assert firsts(feed) == ["Oslo", "Bern"]


def test_a_footer_named_by_its_text_must_be_there(feed):
    footer = ",Closing balance,897.50\nThank you\n"
    assert "may be cut short" in feed.load(STATEMENT, "--footer", "Closing")["error"]
    assert feed.load(STATEMENT + footer, "--footer", "Closing")["rows_read"] == 2
    cut_after_a_page = STATEMENT + ",Closing balance,897.50\n2026-02-04,Tea,-2.50\n"
    assert "line 5 below it looks like data" in feed.load(cut_after_a_page, "--footer", "Closing")["error"]


def test_sparse_rows_below_a_named_footer_may_be_data(feed):
    assert "looks like data" in feed.load(SALES + "Total Care,2\nRome,\n", "--footer", "Total")["error"]


@pytest.mark.parametrize(
    "text",
    [
        "ad,clicks,views,rate,cost\na,10,100,0.10,1.5\nb,30,200,0.15,2.5\nc,0,0,0,0\nTotal,40,300,0.133,2.25\n",
        SALES + "Rome,8\nReport Total,17\n",
    ],
)
def test_totals_beside_ratios_or_with_a_longer_label_are_skipped(feed, text):
    assert feed.load(text)["rows_read"] == 3


def test_a_footer_given_as_a_count_is_advised_against_when_it_drops_data(feed):
    assert "the text that the footer starts with" in feed.load(STATEMENT, "--footer", "1").notes


@pytest.mark.parametrize("size", [1_100_000, 2_097_200, 9_000_000])
@pytest.mark.parametrize(("before", "after"), [(1, 0), (5000, 0), (5000, 5000)])
def test_a_long_field_loads_wherever_it_stands(feed, size, before, after):
    result = feed.load("n,note\n" + "1,a\n" * before + f"2,{'x' * size}\n" + "1,a\n" * after)
    assert result["rows_read"] == before + 1 + after, result["error"]
    assert feed.db.run("select count(*), max(length(note)) from t") == [[before + 1 + after, size]]


def test_many_rows_whose_quoted_lines_look_like_rows(feed):
    feed.load("id,x\n" + ('1,"' + "a,b\n" * 10 + '"\n') * 70_000)
    assert feed.db.run("select id, x, count(*) from t group by 1, 2") == [[1, "a,b\n" * 10, 70_000]]


@pytest.mark.parametrize("rows", [3, 3000])
def test_a_reader_that_loses_a_row_fails_the_batch(feed, monkeypatch, rows):
    def lossy(*arguments, **settings):
        cells = sound(*arguments, **settings)
        cells.relation = f"(from {cells.relation} offset 1)"
        return cells

    sound = reader.Cells
    monkeypatch.setattr(reader, "Cells", lossy)
    assert f"{rows:,} rows, and {rows - 1:,} were read" in feed.load("n,m\n" + "1,2\n" * rows)["error"]


def test_millions_of_blank_lines_are_passed_over(feed):
    blank = "\r\n" * 10_000_000
    result = feed.load(
        gzip.compress(f"n,m\r\n{blank}1,2\r\n{blank}x,y,z\r\n3,4\r\n".encode()), "--max-rejects", "1"
    )
    assert (firsts(feed), result.reject_lines) == (["1", "3"], [20_000_003])


def test_backslashes_as_database_dumps_write_them(feed):
    feed.load('n,note\n1,"up\\\ndown"\n2,"a \\"b\\""\n')
    feed.load("n\tnote\n3\tx\\\ty\n4\tup\\\ndown\n5\tD:\\\\new\\n\n", "--escape", "backslash")
    assert [note for _, note in feed.db.values("t")] == ["up\ndown", 'a "b"', "x\ty", "up\ndown", "D:\\new\n"]


def test_codes_wrapped_for_a_spreadsheet_are_unwrapped(feed):
    result = feed.load('code,note\n="007",a="b"\n"=""042""",=1+1\n')
    assert feed.db.values("t") == [("007", 'a="b"'), ("042", "=1+1")]
    assert "was read as 007" in result.notes


def test_a_surplus_field_of_white_space_on_every_row_is_ignored(feed):
    feed.load('"job";"n"\n"a";"1";"\n"\n"b";"2";"\n"\n')
    assert feed.db.values("t") == [("a", "1"), ("b", "2")]
