"""Finds out whether an API that was paged from 1 counts its pages from 0."""

from collections.abc import Callable
from typing import Any

from tablefeed.extract.http.page import Page

TryPage = Callable[[int], Page | None]  # None for a page that is refused


def page_zero_has_records(try_page: TryPage, first: Page | None, last: Page | None) -> bool:
    """`first` and `last` are the first page that was fetched, and the last that had records.

    An API that counts from 1 answers page 0 with an error, with nothing, or with records of other pages.
    """
    page = try_page(0)
    if page is None or (first and first.content is not None and not _are_alike(page, first)):
        return False
    zero = _rows(page)
    if not zero or _overlap(zero, _rows(first)) or _overlap(zero, _rows(last)):
        return False
    # Records may have come since page 1 was fetched, and some fields change with every request.
    before, now = _rows(first), _rows(try_page(1))
    changing = {
        key
        for old, new in zip(before, now, strict=False)
        if isinstance(old, dict) and isinstance(new, dict)
        for key in old
        if old[key] != new.get(key)
    }
    zero, now = _without(changing, zero), _without(changing, now)
    return not _overlap(zero, now)


def _are_alike(one: Page, other: Page) -> bool:
    """Whether both hold the same kind of records. An error may be text or a list too, but has other keys."""
    if type(one.content) is not type(other.content) or one.header != other.header:
        return False
    keys = [set(rows[0]) for rows in (_rows(one), _rows(other)) if rows and isinstance(rows[0], dict)]
    return len(keys) < 2 or bool(keys[0] & keys[1])


def _rows(page: Page | None) -> list[Any]:
    if page is None or page.is_empty:
        return []
    if isinstance(page.content, bytes):
        return [repr(line) for line in page.content.rstrip().splitlines()[-(page.count or 1) :]]
    return page.content if isinstance(page.content, list) else []


def _without(keys: set[str], rows: list[Any]) -> list[Any]:
    return [
        {key: row[key] for key in row if key not in keys} if isinstance(row, dict) else row for row in rows
    ]


def _overlap(some: list[Any], others: list[Any]) -> bool:
    """Whether either starts with a record of the other."""
    return bool(some and others) and (some[0] in others or others[0] in some)
