"""Walks through a request's pages, to the real end or to an error."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from tablefeed.errors import RunError
from tablefeed.extract.job import digest
from tablefeed.extract.page import Page
from tablefeed.extract.request import Request
from tablefeed.pipeline.remote import Paging

Position = Any  # a URL, a cursor or a number; None is the first page

COUNTED = ("page_number", "offset")
MAX_EMPTY_PAGES = 3

_PARAMS = {"cursor": "cursor", "page_number": "page", "offset": "offset"}
_LINK = re.compile(r'<([^>]*)>((?:[^,"]|"[^"]*")*)')
_LINK_PARAM = re.compile(r';\s*([^\s=;]+)\s*=\s*(?:"([^"]*)"|([^;\s]*))')
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def pages(
    paging: Paging,
    request: Request,
    get: Callable[[Request], Page],
    notes: list[str],
    position: Position = None,
) -> Iterator[tuple[Position, Page]]:
    if position is None and paging.by in COUNTED:
        position = int(paging.by == "page_number") if paging.first is None else paging.first
    visited = set() if position or paging.by == "cursor" else {digest(request.url)}
    previous, header, empty_run = None, None, 0
    for count in range(paging.max_pages):
        visited.add(digest(position))
        page = get(_request_at(paging, request, position))
        header = header or page.header
        if page.is_empty and page.header not in (None, header):  # an error text, and not a bare header
            raise page.unexpected("is not like the earlier pages")
        if paging.by in COUNTED:
            page.require_array()
            if not page.is_empty and page.content == previous:
                raise RunError(
                    f"two pages in a row are the same, so the API may ignore {_param(paging)}. "
                    "Check paging.param, or give paging.has_more."
                )
            previous = page.content
        yield position, page

        more = _has_more(paging, page)
        if more is False:
            return
        position = _next_position(paging, page, position)
        is_repeat = digest(position) in visited
        empty_run = empty_run + 1 if page.is_empty else 0
        if position is None:
            if more:
                raise RunError(f"{paging.has_more} is true, but the reply names no next page. Check paging.")
            if count == 0 and paging.next and not page.is_empty and more is None:
                _check_spelling(paging.next, page, notes)
            return
        if page.is_empty and not more:
            if is_repeat or paging.by in COUNTED:
                return
            # A filter can empty one page in the middle, while a change feed links onward for ever.
            if empty_run == MAX_EMPTY_PAGES:
                notes.append(f"stopped at {empty_run} empty pages in a row. Give paging.has_more to go on.")
                return
        if is_repeat:
            raise RunError("the API repeats a cursor or link, so its pages never end. Check paging.")
    raise RunError(f"there are more than {paging.max_pages:,} pages. Raise paging.max_pages to take them.")


def _param(paging: Paging) -> str:
    return paging.param or _PARAMS[paging.by]


def _request_at(paging: Paging, request: Request, position: Position) -> Request:
    if position is None:
        return request
    if paging.by in _PARAMS:
        return request.with_param(_param(paging), position, paging.in_)
    return replace(request, url=position)


def _has_more(paging: Paging, page: Page) -> bool | None:
    """None when the reply does not say, and the other signs of the end decide."""
    return _FLAGS.get(str(page.find(paging.has_more)).lower()) if paging.has_more else None


def _next_position(paging: Paging, page: Page, position: Position) -> Position:
    if paging.by in COUNTED:
        return position + (len(page.records) if paging.by == "offset" else 1)
    found = page.find(paging.next) if paging.next else next_link(page.reply.links)
    if found is None or found is False or found == "":
        return None
    if paging.by == "cursor":
        return found
    if not isinstance(found, str):
        raise RunError(f"{paging.next} is not a URL. Check paging.next, or page by cursor.")
    return urljoin(page.reply.url, found)


def _check_spelling(expression: str, page: Page, notes: list[str]) -> None:
    """A misspelt path looks just like a last page, except that a last page usually has the key."""
    parent, _, key = expression.rpartition(".")
    if re.fullmatch(r"[\w.]+", expression):
        holder = page.find(parent or "@")
        if not isinstance(holder, dict) or key not in holder:
            notes.append(
                f"took one page, because the reply has no {expression}. If it has more, check paging."
            )


def next_link(header: str) -> str | None:
    for url, params in _LINK.findall(header):
        for name, quoted, bare in _LINK_PARAM.findall(params):
            if name.lower() == "rel" and "next" in (quoted or bare).lower().split():
                return str(url)
    return None
