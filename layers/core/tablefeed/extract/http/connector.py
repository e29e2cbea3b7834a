"""Fetches an `http:` source: each of its requests, and each of their pages."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Event

from tablefeed.batch import Part
from tablefeed.errors import PassingError, RunError, UsageError
from tablefeed.extract.clock import OutOfTime
from tablefeed.extract.connector import Fetched, Job, Probe
from tablefeed.extract.http.auth import signed_sender
from tablefeed.extract.http.client import Client, Refused, Reply
from tablefeed.extract.http.completeness import Tally
from tablefeed.extract.http.echoes import mask_echoes
from tablefeed.extract.http.fields import Field
from tablefeed.extract.http.incremental import IncrementalPass
from tablefeed.extract.http.page import Page
from tablefeed.extract.http.paging import COUNTED, Position, Walk, check_only_page
from tablefeed.extract.http.request import Request, build_request
from tablefeed.extract.retry import Retrier, Setback
from tablefeed.pipeline.remote.http import Http


@dataclass(repr=False)
class _Series:
    """The pages of one request: the only one, or the one for a value of `each`."""

    label: str
    request: Request
    incremental: IncrementalPass | None
    parts: list[Part] = field(default_factory=list)
    answers: int = 0
    page: int = 1  # the latest that was asked for
    is_unfinished: bool = False
    failure: Exception | None = None
    messages: list[Field] = field(default_factory=list)  # of its first reply
    is_only_a_message: bool = False


class _ProbeDone(Exception):
    """Ends a probe, which has its first page, before a second request is made."""


class HttpConnector:
    def __init__(self, job: Job, http: Http) -> None:
        self._job = job
        self._http = http
        paging = http.paging
        if paging and paging.by in COUNTED and not paging.records and "[?" in (job.source.select or ""):
            raise UsageError("select filters the records, so give paging.records: the path to all of them.")
        self._empty_page: Path | None = None
        self._is_probing = False
        self._suggested: dict[str, str] = {}
        self._counts_from_one = Event()
        self._client = Client(job, http)
        self._retrier = Retrier(http, job.clock, http.rate_limit)
        self._send = signed_sender(http.auth, job.references, self._client)
        lists = [dict.fromkeys(map(job.references.text, values)) for values in http.each.values()]
        combinations = (dict(zip(http.each, values, strict=True)) for values in itertools.product(*lists))
        self._series = list(map(self._plan, combinations))

    def fetch(self) -> Fetched:
        fetches = [partial(self._fetch_series, series) for series in self._series]
        with closing(self._client):
            self._job.clock.together(fetches, self._http.parallel)
        if unfinished := [series.failure for series in self._series if series.failure]:
            can_go_on = self._http.incremental and self._job.pipeline.may_split_a_fetch
            if not can_go_on or not any(series.answers for series in self._series):
                raise max(unfinished, key=lambda failure: bool(str(failure)))
            self._job.notes.append("the run's time ended; the next run goes on from here.")
        self._refuse_odd_replies()
        parts = self._parts()
        if not (passes := [series.incremental for series in self._series if series.incremental]):
            return Fetched(parts, partial=any(series.is_unfinished for series in self._series))
        cursor = {"sweeps": self._job.stored("sweeps") | {each.key: each.state for each in passes}}
        return Fetched(parts, cursor, partial=True, is_new=any(each.has_new_records for each in passes))

    def _refuse_odd_replies(self) -> None:
        """With `each`, a reply is an error if it has no records, and a message that the others lack."""
        answered = [series for series in self._series if not series.is_only_a_message]
        usual = {(field.path, str(field.value)) for series in answered for field in series.messages}
        for series in self._series if answered else []:
            if odd := [field for field in series.messages if (field.path, str(field.value)) not in usual]:
                problem = f"{series.label}: the reply has no records"
                raise Tally(self._job.masker).refusal(problem, odd[0], "Run again later.")

    def probe(self) -> Probe:
        self._is_probing = True
        with closing(self._client), suppress(_ProbeDone):
            self._fetch_series(self._series[0])
        return Probe(self._parts(), "answered its first request", self._suggested)

    def _parts(self) -> list[Part]:
        parts = [part for series in self._series for part in series.parts]
        if parts and self._empty_page:
            self._empty_page.unlink()
        return parts or [self._no_records()]

    def _plan(self, values: dict[str, str]) -> _Series:
        references = self._job.references.with_each(values)
        request = build_request(self._http, references)
        if unused := [name for name in values if f"${{each:{name}}}" not in references.used]:
            raise UsageError(f"each.{unused[0]} is not used. Put ${{each:{unused[0]}}} in the request.")
        label = " ".join(f"{name}={self._job.masker.shown(value, 40)}" for name, value in values.items())
        if not self._http.incremental:
            return _Series(label, request, None)
        incremental = IncrementalPass(self._job, self._http, self._http.incremental, references)
        return _Series(label, incremental.with_cursor(request), incremental)

    def _fetch_series(self, series: _Series) -> None:
        try:
            for position, page in self._pages(series):
                self._land(series, position, page)
        except OutOfTime as stopped:
            series.failure = stopped
            if series.incremental:
                series.incremental.pause()
        except (RunError, PassingError) as error:
            place = self._place(series)
            raise type(error)(f"{place}: {error}" if place else str(error)) from None
        else:
            if series.incremental:
                series.incremental.finish()

    def _pages(self, series: _Series) -> Iterator[tuple[Position, Page]]:
        def get(request: Request) -> Page:
            series.page = series.answers + 1
            return self._get(series, request)

        if not self._http.paging or self._http.paging.by == "none":
            page = get(series.request)
            if paging := check_only_page(page, self._job, self._http):
                self._suggested["paging"] = self._job.masker.mask(paging)
            yield None, page
            return
        try_get = partial(self._try_get, series)
        walk = Walk(self._job, self._http, series.request, get, try_get, self._counts_from_one)
        if series.incremental and series.incremental.position is not None:
            try:
                yield from walk.pages(series.incremental.position)
                return
            except Refused:
                if series.answers:
                    raise
            self._job.notes.append("the API no longer takes the last run's page, so it began at the first.")
            series.incremental.restart()
        yield from walk.pages()
        series.is_unfinished = walk.is_unfinished

    def _get(self, series: _Series, request: Request, final: Collection[int] = ()) -> Page:
        """`final` lists statuses that are normally retried, but not for this request."""

        def attempt() -> Reply:
            try:
                return self._send(request, series.request.url)
            except Setback as setback:
                if setback.status in final:
                    raise Refused(str(setback), setback.status) from None
                raise

        if self._is_probing and series.answers:
            raise _ProbeDone
        return Page(request, self._retrier.run(attempt), self._job, self._http)

    def _try_get(self, series: _Series, request: Request) -> Page | None:
        """Requests a page that should not exist. None if the API refuses it, which many do even with 500."""
        try:
            page = self._get(series, request, final=[500])
        except Refused:
            return None
        except PassingError as error:
            raise PassingError(
                f"a look at a page outside the others failed: {error} With paging.first, page 0 is not asked for."
            ) from None
        try:
            return page if page.content else None
        except RunError:
            return None
        finally:
            page.reply.path.unlink()

    def _land(self, series: _Series, position: Position, page: Page) -> None:
        path = page.reply.path
        is_new = series.incremental.add_page(position, page) if series.incremental else True
        # A single line of text is landed all the same, because load can tell a header from an error.
        is_blank = page.is_empty and not page.header if page.is_parsed else page.reply.status == 204
        # Load takes a missing `select` key for a typo. After a saved cursor, it only means no new records.
        has_cursor = series.incremental and "since" in series.incremental.state
        if not series.answers and (messages := page.envelope.messages):
            series.messages, series.is_only_a_message = messages, not (page.count or page.holds_a_record)
        mask_echoes(page, self._job, self._http.max_size)
        if is_new and not is_blank:
            series.parts.append(self._job.part(f"{self._job.name} {self._place(series)}", path))
        elif is_new and page.is_parsed and self._empty_page is None and not (page.is_null or has_cursor):
            self._empty_page = path
        else:
            path.unlink()
        series.answers += 1

    def _place(self, series: _Series) -> str:
        return f"{series.label} page {series.page}".strip() if self._http.paging else series.label

    def _no_records(self) -> Part:
        """The one part that is landed when every reply was empty, so that load sees an answer with no rows."""
        path = self._empty_page or self._job.new_path()
        if not self._empty_page:
            path.write_bytes(b"[]")
        return self._job.part(self._job.name, path)
