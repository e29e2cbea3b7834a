"""Opens an xlsx workbook safely, and chooses its sheet."""

import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, time
from string import digits
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tablefeed import limits
from tablefeed.cells.context import ReadContext
from tablefeed.errors import RunError
from tablefeed.formats.file import File, expansion_limit, opening_archive, too_large_inside
from tablefeed.formats.xlsx.moments import MomentStyles, OddMoment
from tablefeed.messages import shown
from tablefeed.names import match_key
from tablefeed.table_detection.layout import HEAD_ROWS

_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_FILLED_ROW = re.compile(rb'<row r="([0-9]+)"[^>]*(?<!/)>(?:<c [^>]*/>)*+<c ')
_FAR_COLUMN = re.compile(rb'<c r="([A-Z]{2,3})[0-9]+"[^>]*(?<!/)>')
_FILLED_CELL = rb""" r=["']([A-Z]{1,3}(?:[0-9]{%d,})?)[^>]*+(?<!/)>"""


@dataclass
class _Survey:
    """What a sheet's XML shows before the library reads it."""

    height: int = 0
    width: int = 0
    values: int = 0
    uncalculated: str | None = None  # the first formula with no saved value; the library reads it as empty
    odd_moments: dict[str, OddMoment] = field(default_factory=dict)  # by cell


def open_sheet(file: File, context: ReadContext) -> tuple[CalamineSheet, Iterator[list[Any]]]:
    """The chosen sheet, and its rows with the dates and times that the library misreads corrected."""
    try:
        surveys = _survey_sheets(file)
        with file.path.open("rb") as handle, CalamineWorkbook.from_filelike(handle) as book:

            def load(name: str, merged_cells: bool = False) -> CalamineSheet:
                _check_size(surveys[name], f"{file.name}, sheet {shown(name)}")
                return book.get_sheet_by_name(name, load_merged_cells=merged_cells)

            name = _choose_sheet(book, load, file.name, context)
            sheet = load(name, merged_cells=True)
    except (CalamineError, ElementTree.ParseError, KeyError, ValueError, OverflowError) as error:
        raise RunError(f"{file.name} cannot be read as an xlsx workbook: {shown(str(error), 200)}.") from None
    if cell := surveys[name].uncalculated:
        raise RunError(
            f"{file.name}, sheet {shown(name)}, cell {cell}: the formula has no saved value. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    if not sheet.height:
        raise RunError(f"{file.name}: the sheet {shown(name)} is empty.")
    return sheet, _corrected_rows(sheet, surveys[name].odd_moments, file.name)


def _corrected_rows(
    sheet: CalamineSheet, odd_moments: dict[str, OddMoment], file: str
) -> Iterator[list[Any]]:
    by_row: dict[int, dict[int, OddMoment]] = {}
    for cell, moment in odd_moments.items():
        letters = cell.rstrip(digits)
        column = _column_number(letters.encode()) - 1 - (sheet.start or (0, 0))[1]
        by_row.setdefault(int(cell.removeprefix(letters)), {})[column] = moment
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    number = 0
    try:
        for number, values in enumerate(rows, 1):
            for column, moment in by_row.get(number, {}).items():
                if isinstance(values[column], date | time):
                    values[column] = moment
            yield values
    except OverflowError:
        raise RunError(
            f"{file}, line {number + 1}: a number is too large for its time format. Change the cell's format."
        ) from None


def _survey_sheets(file: File) -> dict[str, _Survey]:
    limit, surveys = expansion_limit(file), {}
    with opening_archive(file.name), zipfile.ZipFile(file.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large_inside(file.name, limit)
        moments = MomentStyles(archive)
        for name, member in _sheet_members(archive).items():
            surveys[name] = survey = _Survey()
            with archive.open(member) as sheet:
                for text in _xml_blocks(sheet):
                    if not survey.uncalculated and b"<f" in text and (formula := _UNCALCULATED.search(text)):
                        survey.uncalculated = formula[1].decode()
                    _measure(survey, text)
                    survey.odd_moments |= moments.corrections(text)
    return surveys


def _xml_blocks(sheet: IO[bytes]) -> Iterator[bytes]:
    """The XML in blocks that end between rows."""
    rest = b""
    while block := sheet.read(4 * limits.MB):
        text, end, rest = (rest + block).rpartition(b"row>")
        if len(rest) > 4 * limits.MAX_ROW_BYTES:
            raise ValueError("a row is too long")
        yield text + end
    yield rest


def _measure(survey: _Survey, text: bytes) -> None:
    survey.height = max([survey.height, *map(int, _FILLED_ROW.findall(text))])
    if survey.values * limits.MAX_CELLS_PER_VALUE > limits.MAX_SHEET_CELLS:
        # With this many values only MAX_SHEET_CELLS can be exceeded, and that takes a column past Z.
        survey.width = max([survey.width, *map(_column_number, set(_FAR_COLUMN.findall(text)))])
        return
    # To save time, a cell's row number is captured only if it has more digits than any <row> tag's.
    cells = re.findall(_FILLED_CELL % (len(str(survey.height)) + 1), text)
    for cell in set(cells):
        letters = cell.rstrip(digits.encode())
        survey.height = max(survey.height, int(cell.removeprefix(letters) or 0))
        survey.width = max(survey.width, _column_number(letters))
    placed, filled = len(cells), text.count(b"</c>")
    survey.values += max(placed, filled)
    if filled > placed:  # a cell may omit its address, and then comes right after the previous one
        for row in (row for row in text.split(b"<row")[1:] if b"</c>" in row):
            number = re.match(rb'[^>]* r="([0-9]+)"', row)
            survey.height = max(survey.height, int(number[1])) if number else survey.height + 1
            survey.width = max(survey.width, row.count(b"<c"))


def _check_size(survey: _Survey, place: str) -> None:
    """The library holds a sheet as a full grid, however few of its cells have a value."""
    cells = survey.height * survey.width
    span = f"{place} spans {survey.height:,} rows and {survey.width:,} columns"
    if cells > max(limits.FREE_SHEET_CELLS, survey.values * limits.MAX_CELLS_PER_VALUE):
        raise RunError(
            f"{span} for {survey.values:,} values, over the limit of {limits.MAX_CELLS_PER_VALUE} cells a value. "
            "Delete the stray cells far from the table, or choose another sheet with read.sheet."
        )
    if cells > limits.MAX_SHEET_CELLS:
        raise RunError(f"{span}, over the limit of {limits.MAX_SHEET_CELLS:,} cells. Save it as CSV.")


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {
        link.get("Id"): "xl/" + link.get("Target", "").lstrip("/").removeprefix("xl/") for link in links
    }
    return {
        sheet.get("name", ""): targets[link]
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id") and link
    }


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _choose_sheet(
    book: CalamineWorkbook, load: Callable[[str], CalamineSheet], file: str, context: ReadContext
) -> str:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (wanted := context.settings.sheet) is not None:
        matching = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        if not matching:
            raise RunError(
                f"{file} has no sheet {shown(wanted)}. Its sheets are {', '.join(map(shown, names))}."
            )
        return matching[0]
    visible = [
        s.name for s in book.sheets_metadata if s.name in names and s.visible == SheetVisibleEnum.Visible
    ]
    if len(visible) == 1:
        return visible[0]
    heads = {name: load(name).to_python(nrows=HEAD_ROWS) for name in visible}
    filled = [name for name, rows in heads.items() if rows]
    keys = set(map(match_key, context.expected))
    tables = (
        [
            name
            for name in filled
            if any(2 * len(keys & {match_key(str(c)) for c in row}) > len(keys) for row in heads[name])
        ]
        or [name for name in filled if not _is_prose(heads[name])]
        or filled
    )
    if len(tables) != 1:
        found = ", ".join(map(shown, tables)) or "no data"
        raise RunError(
            f"{file} has several sheets, or none to read: {found}. Choose one with read.sheet or --sheet."
        )
    if len(filled) > 1:
        context.notes.append(
            f"{file}: read the sheet {shown(tables[0])} alone, as the others hold no such table."
        )
    return tables[0]


def _is_prose(rows: list[list[Any]]) -> bool:
    """One column with a line or two, or with sentences, as on a sheet that explains the others."""
    cells = [row[0] for row in rows if row[0] != ""]
    is_words = len(rows[0]) == 1 and all(isinstance(cell, str) for cell in cells)
    return is_words and (len(cells) < 3 or any(len(cell.split()) > 4 for cell in cells))
