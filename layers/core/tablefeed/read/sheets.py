"""Opens an xlsx workbook safely, and chooses its sheet."""

import re
import zipfile
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tablefeed.errors import RunError
from tablefeed.read import limits
from tablefeed.read.cells import Reader
from tablefeed.read.names import match_key
from tablefeed.read.rejects import shown
from tablefeed.read.unwrap import File, expansion_limit, opening_archive, too_large_inside
from tablefeed.table_detection.layout import HEAD_ROWS

_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_LAST_ROW = re.compile(rb'<row r="([0-9]+)"[^>]*(?<!/)>(?:<c [^>]*/>)*+<c ')
_FAR_COLUMN = re.compile(rb'<c r="([A-Z]{2,3})[0-9]+"[^>]*(?<!/)>')


def open_sheet(file: File, reader: Reader) -> CalamineSheet:
    try:
        uncalculated = _check_before_opening(file)
        with file.path.open("rb") as handle, CalamineWorkbook.from_filelike(handle) as book:
            name = _choose_sheet(book, file.name, reader)
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except (CalamineError, ElementTree.ParseError, KeyError) as error:
        raise RunError(f"{file.name} cannot be read as an xlsx workbook: {shown(str(error), 200)}.") from None
    if name in uncalculated:
        raise RunError(
            f"{file.name}, sheet {shown(name)}, cell {uncalculated[name]}: the formula has no saved value. "
            "Open the workbook in a spreadsheet program and save it again."
        )
    if not sheet.height:
        raise RunError(f"{file.name}: the sheet {shown(name)} is empty.")
    return sheet


def _check_before_opening(file: File) -> dict[str, str]:
    """The library holds a sheet as a full grid, and reads a formula that was never calculated as empty.

    Gives the first such formula of each sheet that has one.
    """
    limit, uncalculated = expansion_limit(file), {}
    with opening_archive(file.name), zipfile.ZipFile(file.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large_inside(file.name, limit)
        for name, member in _sheet_members(archive).items():
            height, width, carried = 0, 26, b""
            with archive.open(member) as sheet:
                while block := sheet.read(4 * limits.MB):
                    text, carried = carried + block, block[-limits.MB // 16 :]
                    if name not in uncalculated and b"<f" in text and (formula := _UNCALCULATED.search(text)):
                        uncalculated[name] = formula[1].decode()
                    height = max([height, *map(int, _LAST_ROW.findall(text))])
                    width = max([width, *map(_column_number, set(_FAR_COLUMN.findall(text)))])
                    if height * width > limits.MAX_SHEET_CELLS:
                        raise RunError(
                            f"{file.name} has a sheet over the limit of {limits.MAX_SHEET_CELLS:,} cells."
                        )
    return uncalculated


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


def _choose_sheet(book: CalamineWorkbook, file: str, reader: Reader) -> str:
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (wanted := reader.settings.sheet) is not None:
        alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        if not alike:
            raise RunError(
                f"{file} has no sheet {shown(wanted)}. Its sheets are {', '.join(map(shown, names))}."
            )
        return alike[0]
    visible = [
        s.name for s in book.sheets_metadata if s.name in names and s.visible == SheetVisibleEnum.Visible
    ]
    if len(visible) == 1:
        return visible[0]
    heads = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
        for name in visible
    }
    filled = [name for name, rows in heads.items() if rows]
    keys = set(map(match_key, reader.expected))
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
        reader.notes.append(
            f"{file}: read the sheet {shown(tables[0])} alone, as the others hold no such table."
        )
    return tables[0]


def _is_prose(rows: list[list[Any]]) -> bool:
    """One column with a line or two, or with sentences, as on a sheet that explains the others."""
    cells = [row[0] for row in rows if row[0] != ""]
    is_words = len(rows[0]) == 1 and all(isinstance(cell, str) for cell in cells)
    return is_words and (len(cells) < 3 or any(len(cell.split()) > 4 for cell in cells))
