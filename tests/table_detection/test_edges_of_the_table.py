"""Data is never taken for a title or a note, and what is not data is never loaded unremarked."""

import pytest

STATEMENT = "Date,Text,Amount,Balance\n2026-02-02,Tea,-2.50,97.50\n2026-02-03,Wage,900.00,997.50\n"


def first_column(feed):
    return [row[0] for row in feed.db.values("t")]


@pytest.mark.parametrize(
    ("text", "firsts"),
    [
        ("n,cost,,\n1,10,,\n2,20,,\n3,30,check,this\n4,40,,\n", ["1", "2", "3", "4"]),
        ("1,Ada,,,\n2,Bo,,,\n3,Cy,x,y,z\n4,Di,x,y,z\n", ["1", "2", "3", "4"]),
        ("Name:,Town:\nAda,Oslo\nBo,Bern\n", ["Ada", "Bo"]),
        ("Net weight\n1,5\n2,5\n", ["1.5", "2.5"]),
        ("size\nM\n38\n40\n", ["M", "38", "40"]),
        ("book,year,stars\nEmma,1815,4\nDune: Messiah,,\n", ["Emma", "Dune: Messiah"]),
        ("order,paid\n#71,5\n#72,6\n#73,\n", ["#71", "#72", "#73"]),
        ("name,town\r\r\nAda King,Oslo\r\r\nBo Lund,Bern\r\r\nJo Ann van Berg,\r\r\n",
         ["Ada King", "Bo Lund", "Jo Ann van Berg"]),
        ("grade,rank,votes\nPoor,1,8\nFair,2,9\nAverage,3,17\n", ["Poor", "Fair", "Average"]),
        ('"Feb 2, 2026",Ada\n"Feb 3, 2026",Bo\n', ["2026-02-02", "2026-02-03"]),
        ("land,1990,2000,2005\nPeru,1500,2200,3100\n", ["Peru"]),
        ("land,2024\nPeru,1500\nChad,300\n", ["Peru", "Chad"]),
        (",0,1\n0,1.5,2.5\n1,4.5,5.5\n", ["0", "1"]),
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["1", "2"]),
        ('"a","b"\n"1",5,NA\n"2",7,8\n"3",7,8\n', ["1", "2", "3"]),
        ("Ada,NA,4\nBo,5,6\nCy,6,7\n", ["Ada", "Bo", "Cy"]),
        ("Mailing list\n\nemail\nada@example.com\nbo@example.com\n", ["ada@example.com", "bo@example.com"]),
        ("n,name\n--,----\n1,Ada\n\n(1 rows affected)\n", ["1"]),
        ("Account,55501,Currency,EUR\nFrom,2026-02-01,To,2026-02-28\n\n" + STATEMENT, ["2026-02-02", "2026-02-03"]),
        ("Holder,Account,Currency,\nAda,55501,EUR,\n,,,\n" + STATEMENT, ["2026-02-02", "2026-02-03"]),
        ("Account,5\nHolder,Ada\nBranch,North\nOpening,100\nClosing,997\n\n" + STATEMENT, ["2026-02-02", "2026-02-03"]),
        (",area,n\n,A,1\n,B,3\n,,\n,(a) Early figures,\n,Source: our own count,\n", ["A", "B"]),
        ("n,tags|kinds\n1,a|b\n", ["1"]),
    ],
)  # fmt: skip
def test_the_rows_are_the_datas(feed, text, firsts):
    result = feed.load(text)
    assert first_column(feed) == firsts, result


def test_a_data_row_that_holds_the_tables_names_is_no_header(feed):
    feed.db.run("create table t (id integer, name text, town text)")
    feed.load("1,x,y\n2,name,town\n3,a,b\n")
    assert first_column(feed) == ["1", "2", "3"]


def test_a_header_of_two_rows_is_joined(feed):
    feed.load("Census\nArea,Men,,Women,\n,Count,Share,Count,Share\nEast,1,0.5,2,0.6\nWest,3,0.1,4,0.2\n")
    assert list(feed.db.types("t")) == ["area", "men_count", "men_share", "women_count", "women_share"]


@pytest.mark.parametrize(
    "text",
    [
        "firm,sales,land\nEni,10,IT\nBP,20,UK\nTotal,45,\n",
        "firm,rank,sales\nEni,1,10\nBP,2,20\nTotal,3,15\n",
        "area,sales\nEast,1\nWest,2\nTotal sales,3\n",
        STATEMENT + ",Closing balance,,997.50\n",
    ],
)
def test_a_last_row_is_dropped_only_when_it_surely_is_totals(feed, text):
    result = feed.load(text)
    assert (result.exit, result.reject_lines) == (1, [4])


def test_a_subtotal_far_from_either_end_is_remarked_on(feed):
    result = feed.load("area,sales\n" + "East,1\n" * 400 + "Subtotal,400\n" + "West,1\n" * 400)
    assert "line 402 is labelled as a total" in result.notes


def test_quotes_can_be_plain_text(feed):
    text = 'n\tname\n1\t"Red" Adair\n2\t"x"\n' + '3\t"y"\n' * 300
    assert "read.escape" in feed.load(text)["error"]
    feed.load(text, "--escape", "none")
    assert {name for _, name in feed.db.values("t")} == {'"Red" Adair', '"x"', '"y"'}
