import io
import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from tablefeed import limits
from tests.formats.test_files import zipped


def workbook(*rows, first_cell=(1, 1), **other_sheets):
    book = openpyxl.Workbook()
    for down, row in enumerate(rows):
        for across, value in enumerate(row):
            book.active.cell(first_cell[0] + down, first_cell[1] + across, value)
    for name, content in other_sheets.items():
        sheet = book.create_sheet(name)
        for row in content:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_cells_keep_their_types(feed):
    header = ["N", "Share", "Sum", "Day", "At", "Clock", "Done", "Code"]
    row = [
        7,
        0.1234567890123456,
        0.1 + 0.2,
        date(2024, 3, 4),
        datetime(2024, 3, 4, 5, 6, 7),
        time(9, 30),
        True,
        "007",
    ]
    feed.load(workbook(header, row), name="a.xlsx")
    assert feed.db.values("t") == [
        ("7", "0.1234567890123456", "0.3", "2024-03-04", "2024-03-04 05:06:07", "09:30:00", "true", "007")
    ]
    assert list(feed.db.types("t").values())[:4] == ["bigint", "numeric", "numeric", "date"]


def test_the_table_is_found_and_rejects_have_the_sheets_row(feed):
    rows = [
        ["Stock"],
        [],
        ["sku", "grams"],
        [],
        ["a", 2],
        [],
        ["b", "#DIV/0!"],
        ["c", 3],
        ["Total", 5],
    ]
    result = feed.load(workbook(*rows, first_cell=(3, 2)), "--max-rejects", "1", name="a.xlsx")
    assert feed.db.rows("t") == [{"sku": "a", "grams": "2"}, {"sku": "c", "grams": "3"}]
    reject = result["rejects"][0]
    assert (reject["line"], reject["column"], reject["value"]) == (9, "grams", "#DIV/0!")
    assert "totals: line 11" in result.notes


def test_an_error_cell_is_no_reject_when_it_is_unused_or_listed_as_null(feed):
    content = workbook(["a", "b", "c"], [1, "#N/A", "#REF!"], [2, 5, 6])
    feed.declared(content, {"a": "integer", "b": "integer"}, name="a.xlsx", nulls=["#N/A"])
    assert feed.db.values("t") == [("1", None), ("2", "5")]


def test_real_cells_beside_typed_ones(feed):
    content = workbook(["day", "kg"], [date(2024, 3, 4), 1.234], ["05/06/2024", "2,5"])
    columns = {"day": {"type": "date", "format": "%d/%m/%Y"}, "kg": "numeric"}
    feed.declared(content, columns, name="a.xlsx")
    assert feed.db.values("t") == [("2024-03-04", "1.234"), ("2024-06-05", "2.500")]


def test_a_number_typed_as_text_beside_real_ones_may_have_two_readings(feed):
    content = workbook(["n"], [12], [0.5], ["1.500"])
    assert "read.decimal" in feed.declared(content, {"n": "numeric"}, name="a.xlsx")["error"]
    feed.declared(content, {"n": "numeric"}, name="a.xlsx", decimal=",")
    assert feed.db.values("t") == [("12.0",), ("0.5",), ("1500.0",)]


def test_a_sheet_of_notes_is_passed_over(feed):
    result = feed.load(workbook(["About"], ["this file"], Orders=[["id", "n"], [1, 2]]), name="a.xlsx")
    assert feed.db.values("t") == [("1", "2")]
    assert '"Orders" alone' in result.notes


def test_choosing_a_sheet(feed):
    content = workbook(["name", "town"], ["Ada", "Oslo"], Orders=[["id", "n"], [1, 2]], Empty=[])
    assert "read.sheet" in feed.load(content, name="a.xlsx")["error"]
    assert '"Orders"' in feed.load(content, "--sheet", "Sales", name="a.xlsx")["error"]
    feed.load(content, "--sheet", "orders", name="a.xlsx")
    feed.load(content, name="a.xlsx")  # now the table's columns point to it
    assert feed.db.values("t") == [("1", "2")] * 2


def test_a_formula_that_was_never_calculated_is_not_read_as_empty(feed):
    assert "cell B2" in feed.load(workbook(["a", "b"], [1, "=A2*2"]), name="a.xlsx")["error"]


@pytest.mark.parametrize("far", ["XFD1000000", "AU1000000", "Z1000000"])
def test_a_sheet_of_far_apart_cells_is_refused(feed, far):
    book = openpyxl.Workbook()
    book.active["A1"], book.active[far] = "a", "b"
    book.save(saved := io.BytesIO())
    assert "limit" in feed.load(saved.getvalue(), name="a.xlsx")["error"]


def test_a_long_sheet(feed):
    result = feed.load(workbook(["n", "half"], *([n, n / 2] for n in range(1500))), name="a.xlsx")
    assert result["rows_read"] == 1500
    assert feed.db.values("t")[-1] == ("1499", "749.5")


def test_a_merged_label_fills_its_rows_and_a_merged_amount_only_the_first(feed):
    book = openpyxl.load_workbook(
        io.BytesIO(workbook(["area", "town", "n"], ["East", "a", 5], [None, "b"], first_cell=(2, 2)))
    )
    book.active.merge_cells("B3:B4")
    book.active.merge_cells("D3:D4")
    unread = book.create_sheet("Workings")
    unread["A1"], unread.sheet_state = "=1+1", "hidden"
    book.save(saved := io.BytesIO())
    feed.load(saved.getvalue(), name="a.xlsx")
    assert feed.db.values("t") == [("East", "a", "5"), ("East", "b", None)]


def test_a_list_of_one_column_is_not_passed_over_for_another_sheet(feed):
    content = workbook(["code"], ["a"], ["b"], Info=[["by", "kim"], ["draft", "two"]])
    assert "read.sheet" in feed.load(content, name="a.xlsx")["error"]


def test_a_full_sheet_is_held_to_the_limit_of_cells_alone(feed, monkeypatch):
    content = workbook(["a", "b"], *([n, n] for n in range(99)))
    monkeypatch.setattr(limits, "FREE_SHEET_CELLS", 10)
    assert feed.load(content, name="a.xlsx")["rows_read"] == 99
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 199)
    assert "limit of 199 cells" in feed.load(content, name="a.xlsx")["error"]


def test_a_stray_cell_on_another_sheet_does_not_matter(feed):
    book = openpyxl.load_workbook(io.BytesIO(workbook(["n"], [1], Other=[["a"]])))
    book["Other"]["AU1000000"] = "b"
    book.save(saved := io.BytesIO())
    assert feed.load(saved.getvalue(), "--sheet", "Sheet", name="a.xlsx")["rows_read"] == 1


def formatted(numbers, code, epoch=None):
    book = openpyxl.load_workbook(io.BytesIO(workbook(["id", "v"], *enumerate(numbers), first_cell=(2, 3))))
    book.epoch = epoch or book.epoch
    for cell in book.active["D"]:
        cell.number_format = code
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("code", ["h:mm", "hh:mm:ss AM/PM", "[h]:mm"])
@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_a_time_outside_one_day_is_a_duration(feed, code, epoch):
    feed.declared(
        formatted([0.25, -0.25, -1.5, 1.25, 0.9999999999], code, epoch), {"v": "interval"}, name="a.xlsx"
    )
    assert feed.db.values("t") == [
        ("06:00:00",),
        ("-06:00:00",),
        ("-36:00:00",),
        ("30:00:00",),
        ("24:00:00",),
    ]


@pytest.mark.parametrize("code", ["mm-dd-yy", "yyyy-mm-dd h:mm"])
def test_a_date_before_march_1900_is_rejected(feed, code):
    result = feed.declared(formatted([61, 60, 1, 0, -400], code), {"v": "text"}, name="a.xlsx", max_rejects=4)
    assert feed.db.values("t") == [("1900-03-01",)]
    assert result.reject_lines == [4, 5, 6, 7]
    assert "day -400" in result["rejects"][-1]["value"]


def test_early_days_of_the_1904_calendar_are_dates(feed):
    feed.declared(formatted([59], "yyyy-mm-dd", CALENDAR_MAC_1904), {"v": "date"}, name="a.xlsx")
    assert feed.db.values("t") == [("1904-02-29",)]


def test_a_duration_too_large_for_python_names_its_line(feed):
    assert "line 3" in feed.load(formatted([1e12], "[h]:mm"), name="a.xlsx")["error"]


def test_cells_that_leave_out_their_place_are_measured_too(feed):
    archive = zipfile.ZipFile(io.BytesIO(workbook(range(47), range(47))))
    members = {name: archive.read(name) for name in archive.namelist()}
    sheet = re.sub(rb'<c r="\w+"', b"<c", members["xl/worksheets/sheet1.xml"])
    members["xl/worksheets/sheet1.xml"] = sheet.replace(b'<row r="2"', b'<row r="1000000"')
    assert "1,000,000 rows and 47 columns" in feed.load(zipped(**members), name="a.xlsx")["error"]
