"""Finds the dates and times of a sheet that the library would misread.

It takes any negative number for a time of day, and a time past 24 hours for a date in 1900. Dates before
March 1900 have no one meaning: spreadsheet programs disagree about them.
"""

import re
import zipfile
from datetime import timedelta
from xml.etree import ElementTree

from python_calamine import CellError, CellErrorType

OddMoment = timedelta | CellError

_BUILT_IN = {
    **dict.fromkeys(map(str, (*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59))), "d"),
    **dict.fromkeys(map(str, (*range(18, 22), 32, 33, 45, 47)), "h"),
}
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general', re.IGNORECASE)
_MARCH_1900 = 61
_MILLISECONDS_A_DAY = 86_400_000


class MomentStyles:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        has_styles = "xl/styles.xml" in archive.namelist()
        styles = ElementTree.fromstring(archive.read("xl/styles.xml") if has_styles else "<none/>")
        codes = _BUILT_IN | {
            entry.get("numFmtId", ""): _LITERALS.sub("", entry.get("formatCode", "")).lower()
            for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
        self._is_clock = {
            str(number).encode(): bool(re.search("[hs]", code)) and not re.search("[dy]", code)
            for number, code in enumerate(used)
            if re.search("[dmyhs]", code)
        }
        properties = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}workbookPr")
        counts_from_1904 = any(entry.get("date1904") in ("1", "true") for entry in properties)
        self._first_day = 1 if counts_from_1904 else _MARCH_1900
        self._small_values = re.compile(
            rb' s="(%b)"[^>]*+>(?:<(?:\w+:)?f[^>]*+>(?:[^<]*+</[^>]*>)?)?\s*' % b"|".join(self._is_clock)
            + rb"<(?:\w+:)?v>((?:-|\d\d?(?!\d))[^<]*)"
        )

    def corrections(self, xml: bytes) -> dict[str, OddMoment]:
        """The right value for each misread cell, by its address, such as B7."""
        found = {}
        for match in self._small_values.finditer(xml) if self._is_clock else ():
            tag = xml[xml.rfind(b"<", 0, match.start()) : xml.find(b">", match.start())]
            if re.search(rb' t="(?!n")', tag):
                continue
            if (moment := self._correction(float(match[2]), self._is_clock[match[1]])) is not None:
                if not (cell := re.search(rb' r="(\w+)"', tag)):
                    raise ValueError("it has a negative time, or a date before March 1900")
                found[cell[1].decode()] = moment
        return found

    def _correction(self, days: float, is_clock: bool) -> OddMoment | None:
        if not is_clock:
            early = f"#DATE! (day {days:g} is too early for a spreadsheet)"
            return CellError(CellErrorType.Other, early) if days < self._first_day else None
        milliseconds = round(days * _MILLISECONDS_A_DAY)
        is_right = (days >= 0 and milliseconds < _MILLISECONDS_A_DAY) or days >= _MARCH_1900
        return None if is_right else timedelta(milliseconds=milliseconds)
