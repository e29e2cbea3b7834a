"""Walks through a request's pages, to the real end or to an error."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Event
from typing import Any
from urllib.parse import urljoin

from tablefeed.errors import RunError
from tablefeed.extract.connector import Job, digest
from tablefeed.extract.http.client import Refused
from tablefeed.extract.http.completeness import Tally, misspelling, paging_for
from tablefeed.extract.http.envelope import as_flag, is_given
from tablefeed.extract.http.fields import Field, next_link
from tablefeed.extract.http.page import Page
from tablefeed.extract.http.page_zero import page_zero_has_records
from tablefeed.extract.http.request import Request
from tablefeed.pipeline.remote.http import EMPTY_BODY, Http, Paging

Position = Any  # a URL, a cursor or a number; None is the first page

COUNTED = ("page_number", "offset")
MAX_EMPTY_PAGES = 3

_PARAMS = {"cursor": "cursor", "page_number": "page", "offset": "offset"}
_NO_PAGING_FITS = "Paging follows no header but Link, so ask for a larger page"


def check_only_page(page: Page, job: Job, http: Http) -> str | None:
    """For a source without paging, or with `paging: none`. Gives the paging that would fetch any further pages."""
    tally = Tally(job.masker)
    tally.add(page)
    if not (sign := tally.sign_of_more()):
        return None
    paging = paging_for(page.envelope, sign)
    advice = f"To take them all, set  paging: {paging}" if paging else _NO_PAGING_FITS
    if not http.paging:
        advice += ". For the first alone, set  paging: none."
        raise tally.refusal("the reply points to more pages", sign, advice)
    job.notes.append(f"took the first page alone. {advice}")
    return paging


class Walk:
    """One pass over a request's pages. `try_get` does not land its reply, and gives None if it is refused."""

    def __init__(
        self,
        job: Job,
        http: Http,
        request: Request,
        get: Callable[[Request], Page],
        try_get: Callable[[Request], Page | None],
        counts_from_one: Event,
    ) -> None:
        assert http.paging
        self._job, self._http, self._paging = job, http, http.paging
        self._request, self._get, self._try_get = request, get, try_get
        self._counts_from_one = counts_from_one  # shared, so that not every value of `each` tries page 0
        self._first: Page | None = None
        self._last_full: Page | None = None
        self.is_unfinished = False

    def pages(self, position: Position = None) -> Iterator[tuple[Position, Page]]:
        paging = self._paging
        self._tally = Tally(self._job.masker, _skipped(paging) if position is None else None)
        if position is None and paging.by in COUNTED:
            position = int(paging.by == "page_number") if paging.first is None else paging.first
        visited = set() if position or paging.by == "cursor" else {digest(self._request.url)}
        empty_run = 0
        for _ in range(paging.max_pages):
            visited.add(digest(position))
            try:
                page = self._get(_request_at(paging, self._request, position))
            except Refused as refusal:  # many APIs answer a page past the end with 404
                if refusal.status == 404 and paging.by in COUNTED and self._tally.has_all:
                    return None
                raise
            self._check_page(page, position)
            yield position, page

            has_more = as_flag(page.find(paging.has_more)) if paging.has_more else None
            position = None if has_more is False else _next_position(paging, page, position)
            is_repeat = digest(position) in visited
            empty_run = empty_run + 1 if page.is_empty else 0
            if position is None and has_more:
                raise RunError(f"{paging.has_more} is true, but the reply names no next page. Check paging.")
            if position is None or (empty_run and not has_more and (is_repeat or paging.by in COUNTED)):
                return self._check_end(page, is_flagged=has_more is False)
            # One empty page may be a filter's doing. Several in a row are a change feed that never ends.
            if empty_run >= MAX_EMPTY_PAGES and not has_more and not self._tally.sign_of_more(pointers=False):
                return self._stop_among_empty_pages(page)
            if is_repeat:
                raise RunError("the API repeats a cursor or link, so its pages never end. Check paging.")
        raise RunError(
            f"there are more than {paging.max_pages:,} pages. Raise paging.max_pages to take them."
        )

    def _check_page(self, page: Page, position: Position) -> None:
        """Counts the page, and refuses it if it is an error that only looks like a last page."""
        tally, previous, last_full = self._tally, self._tally.last, self._last_full
        had_all = tally.has_all or bool(previous and previous.envelope.says_last)
        tally.add(page)
        if last_full and last_full.is_json_lines:
            page.as_json_lines()
        if page.content is None and not had_all:
            self._check_absent_records(page, previous, position)
        elif page.content == [] and previous and not had_all:
            self._check_empty_page(page, previous, [])
        elif previous and page.content and previous.content is not None:
            is_odd_text = page.is_empty and page.header != (last_full or previous).header
            if is_odd_text or (last_full and type(page.content) is not type(last_full.content)):
                raise page.unexpected("is not like the earlier pages", "Check paging, or run again later.")
        if self._paging.by in COUNTED:
            page.require_array()
            if previous and not page.is_empty and page.content == previous.content:
                raise RunError(
                    f"two pages in a row are the same, so the API may ignore {_param(self._paging)}. "
                    "Check paging.param, or give paging.has_more."
                )
            is_second = tally.pages == 2 and self._paging.by == "offset" and self._paging.first is None
            if is_second and previous and page.records and page.records[0] in previous.records[-1:]:
                raise RunError(
                    "the second page starts with the last record of the first, so the API may count its offsets "
                    "from 1. If so, set  paging.first: 1,  and otherwise  paging.first: 0."
                )
        if position == 1:
            self._first = page
        if not page.is_empty:
            self._last_full = page

    def _check_absent_records(self, page: Page, previous: Page | None, position: Position) -> None:
        """Many APIs omit an empty list, so a page without its list is the last unless a sign says otherwise."""
        if previous is None and self._http.incremental:
            return  # the cursor stays, so nothing is lost
        if page.is_blank and EMPTY_BODY not in self._http.ignore and not self._ends_text(previous, position):
            raise RunError(
                "the reply is an empty body, which does not show that the pages have ended. Run again later. "
                f"If this API ends its pages so, set  ignore: [{EMPTY_BODY}]"
            )
        new_fields = []
        if previous:
            earlier = {field.path for field in previous.envelope.fields}
            new_fields = [f for f in page.envelope.fields if f.path not in earlier and not f.role]
        self._check_empty_page(page, previous, [field for field in new_fields if is_given(field.value)])
        may_be_gap = previous and self._paging.by == "page_number" and not page.is_blank
        is_gap = may_be_gap and not page.envelope.says_last
        if is_gap and (after := self._try_page(position + 1)) and not after.is_empty:
            raise page.unexpected("has no records, but the page after it has", "Run again later.")

    def _check_empty_page(self, page: Page, previous: Page | None, odd_fields: list[Field]) -> None:
        envelope = page.envelope
        earlier = {field.path: field.value for field in previous.envelope.fields} if previous else {}
        problem, refusal = "the reply has no records", self._tally.refusal
        new_messages = [field for field in envelope.messages if earlier.get(field.path) != field.value]
        if suspects := new_messages + odd_fields:
            raise refusal(problem, suspects[0], "Check select, or run again later.")
        goes_on = page.content is not None and (envelope.flag or envelope.pointer)
        if previous and (flag := previous.envelope.flag) and not (envelope.says_last or goes_on):
            raise refusal(f"{problem}, yet on the page before", flag, "Run again later.")

    def _ends_text(self, previous: Page | None, position: Position) -> bool:
        """Whether an empty body ends pages of text, such as CSV. The next page shows if it is only a gap."""
        is_text = isinstance(previous.document, bytes) or previous.is_json_lines if previous else True
        if not is_text or self._job.source.select:
            return False
        if self._paging.by != "page_number" or previous is None:
            return previous is None or self._paging.by == "offset"
        after = self._try_page(position + 1)
        return after is None or after.is_empty

    def _check_end(self, page: Page, is_flagged: bool) -> None:
        paging, tally = self._paging, self._tally
        is_only_page = tally.pages == 1 and not is_flagged and not page.is_empty
        lacks_next = is_only_page and paging.next and _lacks_key(page, paging.next)
        sign = tally.sign_of_more(
            pointers=not (is_flagged or page.is_empty),
            positions=is_only_page and (paging.by == "link_header" or bool(lacks_next)),
        )
        if paging.next and lacks_next and not page.envelope.says_last:
            sign = sign or misspelling(paging.next, page.envelope.fields)
        may_skip_zero = paging.by == "page_number" and paging.first is None
        if sign:
            advice = "Check paging."
            if may_skip_zero and sign is tally.shortfall:
                advice = "If the API counts its pages from 0, set  paging.first: 0."
            elif page.envelope.pointer or page.envelope.position:
                suggested = paging_for(page.envelope, sign) or "none"
                advice = f"Check paging; the reply suggests  paging: {suggested}."
            raise tally.refusal("paging ended, but there is more", sign, advice)
        if may_skip_zero and not tally.has_all and not self._counts_from_one.is_set():
            if page_zero_has_records(self._try_page, self._first, self._last_full):
                raise RunError(
                    "page 0 holds records of its own, so the API counts its pages from 0. Set  paging.first: 0 "
                    "to take them, or  paging.first: 1 to leave them out."
                )
            if self._last_full:
                self._counts_from_one.set()
        if lacks_next:
            self._job.notes.append(
                f"took one page, because the reply has no {paging.next}. If it has more, check paging."
            )

    def _stop_among_empty_pages(self, page: Page) -> None:
        self.is_unfinished = not (page.envelope.says_last or self._tally.has_all)
        if self.is_unfinished:
            self._job.notes.append(
                f"stopped at {MAX_EMPTY_PAGES} empty pages in a row, so the batch is partial. "
                "Give paging.has_more to find the real end."
            )

    def _try_page(self, number: int) -> Page | None:
        return self._try_get(_request_at(self._paging, self._request, number))


def _skipped(paging: Paging) -> int | None:
    """How many records `paging.first` skips; None if that is unknown."""
    if paging.by == "offset":
        return paging.first or 0
    return 0 if (paging.first or 0) <= 1 else None


def _param(paging: Paging) -> str:
    return paging.param or _PARAMS[paging.by]


def _request_at(paging: Paging, request: Request, position: Position) -> Request:
    if position is None:
        return request
    if paging.by in _PARAMS:
        return request.with_param(_param(paging), position, paging.in_)
    return replace(request, url=position)


def _next_position(paging: Paging, page: Page, position: Position) -> Position:
    if paging.by in COUNTED:
        return position + (len(page.records) if paging.by == "offset" else 1)
    found = page.find(paging.next) if paging.next else next_link(page.reply.headers.get("link", ""))
    if found is None or found is False or found == "":
        return None
    if paging.by == "cursor":
        return found
    if not isinstance(found, str):
        raise RunError(f"{paging.next} is not a URL. Check paging.next, or page by cursor.")
    return urljoin(page.reply.url, found)


def _lacks_key(page: Page, expression: str) -> bool:
    """Whether the key itself is missing. That suggests a typo, as a last page usually has it with null."""
    found = re.fullmatch(r'(?:(.+)\.)?(?:(\w+)|"([^"\\]+)")', expression)
    if not found or (found[1] or "").count('"') % 2 or "|" in expression:
        return True
    holder = page.find(found[1] or "@")
    return not isinstance(holder, dict) or (found[2] or found[3]) not in holder
