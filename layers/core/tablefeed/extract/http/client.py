"""Sends one request and saves its reply: redirects, statuses, and replies that are cut short."""

import gzip
import json
import logging
import re
import ssl
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from email.utils import mktime_tz, parsedate_tz
from functools import cache, partial
from http.client import responses
from pathlib import Path
from urllib.parse import urljoin

import urllib3
from urllib3 import BaseHTTPResponse

from tablefeed.errors import RunError
from tablefeed.extract.clock import THREAD_NAME
from tablefeed.extract.connector import CHUNK_BYTES, Job, spool, untrusted
from tablefeed.extract.http.request import Request, origin_of
from tablefeed.extract.retry import Setback
from tablefeed.pipeline.remote.http import Http

MAX_REDIRECTS = 10
MAX_PARSED_BYTES = 100 * 10**6

_HEADERS = {"user-agent": "tablefeed", "accept": "*/*", "accept-encoding": "gzip"}
_WHOLE_ANSWERS = (200, 201, 203, 204)
_BROKEN = (urllib3.exceptions.HTTPError, OSError, EOFError, zlib.error)
_ADVICE = {
    202: "The result is not ready; give the URL of the finished result.",
    206: "That is only a part of the reply. Remove any Range header, or ask for less.",
    401: "Check the credentials under auth.",
    403: "Check the credentials under auth, and what they are allowed.",
    404: "Check the url.",
}


def _not_ours(record: logging.LogRecord) -> bool:
    return not (record.threadName or "").startswith(THREAD_NAME)


# urllib3 logs whole URLs, and a query may hold a key.
for _module in ("connection", "connectionpool", "poolmanager", "response"):
    logging.getLogger(f"urllib3.{_module}").addFilter(_not_ours)


@cache
def _system_tls() -> ssl.SSLContext:
    """Left to itself, urllib3 reads all the system's certificates again for each connection."""
    return ssl.create_default_context()


class Refused(RunError):
    """The server's final answer was not the data."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    url: str  # after redirects
    headers: dict[str, str]  # names in lower case
    path: Path


class Client:
    def __init__(self, job: Job, http: Http) -> None:
        self._job = job
        self._http = http
        tls = job.tls_context(http.ca_file) if http.ca_file else _system_tls()
        self._pool = urllib3.PoolManager(maxsize=http.parallel, ssl_context=tls, retries=False)

    def close(self) -> None:
        self._pool.clear()

    def send(self, request: Request, home: str, sign: Callable[[Request], Request]) -> Reply:
        """One try. Headers, body and credentials go only to the origin of the URL `home`."""
        for _ in range(MAX_REDIRECTS + 1):
            at_home = origin_of(request.url) == origin_of(home)
            with self._open(sign(request) if at_home else self._stripped(request, home)) as response:
                location = response.get_redirect_location()
                if not location:
                    self._check_status(response, request)
                    headers = {name.lower(): value for name, value in response.headers.itermerged()}
                    return Reply(response.status, request.url, headers, self._save(response))
            request = replace(request, url=urljoin(request.url, location))
            # A 301 that dropped the body would ask for different data, so only 302 and 303 do.
            if response.status in (302, 303):
                request = replace(request, method="GET", body=None)
        raise RunError(f"{origin_of(home)} redirects more than {MAX_REDIRECTS} times. Check the url.")

    def _stripped(self, request: Request, home: str) -> Request:
        other = origin_of(request.url)
        if other is None:
            problem = "a link that is not a web address"
        elif other.startswith("http:") and home.lower().startswith("https:"):
            problem = f"{other}, which is not encrypted"
        elif request.body is not None or self._job.masker.finds(request.url):
            problem = f"{other}, which would be given the request's body or a secret"
        else:
            return Request(request.method, request.url)
        raise Refused(f"{origin_of(home)} points to {problem}. If the API has moved, change the url.")

    @contextmanager
    def _open(self, request: Request) -> Iterator[BaseHTTPResponse]:
        clock, server = self._job.clock, str(origin_of(request.url))
        silence = self._http.timeout.total_seconds()
        try:
            response = self._pool.urlopen(
                request.method,
                request.url,
                body=request.content(),
                headers=_HEADERS | request.headers,
                timeout=urllib3.Timeout(total=clock.limit(2 * silence), connect=silence, read=silence),
                redirect=False,
                preload_content=False,
                decode_content=False,
            )
            try:
                with clock.interrupting(response.shutdown):
                    yield response
            finally:
                response.close()  # a reply that was read to its end has already freed its connection
                response.release_conn()
        except _BROKEN as error:
            cause = error.args[0] if error.args else None
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise untrusted(server, cause) from None
            raise Setback(f"{server} {self._explain(error)}") from None

    def _explain(self, error: Exception) -> str:
        if isinstance(error, urllib3.exceptions.NewConnectionError):
            return f"cannot be reached ({getattr(error.__cause__, 'strerror', None) or 'no connection'})"
        if isinstance(error, urllib3.exceptions.TimeoutError):
            return f"was silent for the whole timeout of {self._http.timeout.total_seconds():g} seconds"
        if isinstance(error, urllib3.exceptions.SSLError):
            return f"broke the TLS connection ({self._job.masker.shown(str(error))})"
        return "sent a reply that was cut short or damaged"

    def _check_status(self, response: BaseHTTPResponse, request: Request) -> None:
        status = response.status
        if status in _WHOLE_ANSWERS:
            return
        problem = f"{origin_of(request.url)} answered {status} {responses.get(status, '')}".strip()
        if excerpt := self._excerpt(response):
            problem += f': "{excerpt}"'
        throttled = status == 429 or (status == 403 and "retry-after" in response.headers)
        if throttled or status in (408, 425) or (status >= 500 and status not in (501, 505)):
            raise Setback(problem, _seconds(response.headers.get("retry-after", "")), throttled, status)
        raise Refused(f"{problem}. {_ADVICE.get(status, 'Check the request in the pipeline file.')}", status)

    def _excerpt(self, response: BaseHTTPResponse) -> str:
        with suppress(*_BROKEN):
            text = response.read(CHUNK_BYTES, decode_content=True).decode(errors="replace")
            if "html" in response.headers.get("content-type", ""):
                title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
                text = title[1] if title else "" if "<" in text else text
            return "" if "\0" in text else self._job.masker.shown(text)
        return ""

    def _save(self, response: BaseHTTPResponse) -> Path:
        path = self._job.new_path()
        encoding = response.headers.get("content-encoding", "").lower()
        is_gzip = encoding in ("gzip", "x-gzip")
        # The standard library notices a gzip stream that ends early, and urllib3 does not.
        read = (
            gzip.GzipFile(fileobj=response).read if is_gzip else partial(response.read, decode_content=True)
        )
        has_known_end = is_gzip or response.chunked or response.length_remaining is not None
        with spool(path, self._http.max_size) as write:
            last = b""
            while chunk := read(CHUNK_BYTES):
                write(last := chunk)
            if not has_known_end:
                self._check_ending(path, last, response.headers.get("content-type", ""))
        return path

    def _check_ending(self, path: Path, last_chunk: bytes, content_type: str) -> None:
        """Without a stated length, a broken connection looks like the reply's end, so the content is checked."""
        self._job.clock.check()
        if re.search(r"[/+]json\b", content_type) and path.stat().st_size <= MAX_PARSED_BYTES:
            try:
                json.loads(path.read_bytes())
            except ValueError as error:
                if getattr(error, "msg", "") != "Extra data":  # JSON Lines
                    raise EOFError from None
        elif not last_chunk.endswith((b"\n", b"}", b"]")):
            self._job.notes.append(
                "the server states no length and the reply ends without a line break, so it may be cut short."
            )


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after.strip()):
        return float(retry_after)
    moment = parsedate_tz(retry_after)
    return max(0, mktime_tz(moment) - time.time()) if moment else 0
