"""Turns headers and JSON keys into column names, and matches them with names that exist."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from tablefeed.sql import MAX_NAME_BYTES, SYSTEM_COLUMNS

HIDDEN_COLUMNS = ("_file", "_line")

# A word starts at the capital in customerId and in HTTPStatus, but not in IDs or kWh.
_WORD_START = re.compile(r"(?:(?<=[a-z]{2})|(?<=[a-z][0-9]))(?=[A-Z])|(?<=[A-Za-z])(?=[A-Z][a-z]{2})")
_SIGNS = {"%": "percent", "#": "number", "$": "dollar", "€": "euro", "£": "pound", "+": "plus", "-": "minus"}


def snake_case(header: str) -> str:
    if re.fullmatch(r"_?[a-z0-9]+(_+[a-z0-9]+)*", header):
        return header
    text = _WORD_START.sub(" ", unicodedata.normalize("NFKC", header)).lower()
    # Combining marks are kept because scripts such as Devanagari and Thai write vowels with them.
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in text if c not in "'’\ufeff\u200b")
    return "_".join("".join(kept).split())


def match_key(name: str) -> str:
    """A key that is the same for all spellings of a name: CustomerID, CUSTOMERID and customer_id."""
    return snake_case(name).replace("_", "")


def column_names(headers: Sequence[str], reserved: Iterable[str] = HIDDEN_COLUMNS) -> list[str]:
    """Gives each header a unique name. Position affects a name only if the header is blank or repeated."""
    taken = {*SYSTEM_COLUMNS, *reserved}
    headers = [header.strip() for header in headers]
    cleaned = [
        snake_case(header) or _with_symbols(header) or f"column_{position}"
        for position, header in enumerate(headers, 1)
    ]
    spellings = Counter(name for name, _ in set(zip(cleaned, headers, strict=True)))
    names = []
    for name, header in zip(cleaned, headers, strict=True):
        if name in taken:
            name += "_"
        elif spellings[name] > 1 and header != name:
            spelled = _with_symbols(header)
            name = spelled if spelled not in (name, "") else f"{name}_{_digest(header)}"
        names.append(_cut(name, f"_{_digest(name)}") if len(name.encode()) > MAX_NAME_BYTES else name)
    return _numbered(names)


def _with_symbols(header: str) -> str:
    return snake_case("".join(f" {_SIGNS[c]} " if c in _SIGNS else c for c in header))


def _numbered(names: list[str]) -> list[str]:
    unavailable = set(names)
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        free = name
        if uses[name] > 1:
            while (free := _cut(name, f"_{uses[name]}")) in unavailable:
                uses[name] += 1
            unavailable.add(free)
        distinct.append(free)
    return distinct


def _cut(name: str, suffix: str) -> str:
    return name.encode()[: MAX_NAME_BYTES - len(suffix)].decode(errors="ignore") + suffix


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"[:6]


class NameIndex:
    """Finds a name among others: as written, then as snake_case, then ignoring word breaks."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_key: dict[str, list[str]] = {}
        for name in self._names:
            self._by_key.setdefault(match_key(name), []).append(name)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        if (cleaned := column_names([name])[0]) in self._names:
            return cleaned
        alike = self._by_key.get(match_key(name), [])
        return alike[0] if len(alike) == 1 else None
