"""Looks into a reply just enough to page and to move a cursor. Load does the real reading."""

import base64
import gzip
import json
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

from tablefeed.errors import RunError
from tablefeed.extract.client import MAX_PARSED_BYTES, Reply
from tablefeed.extract.job import Job
from tablefeed.selection import search

_DECODER = json.JSONDecoder(parse_float=Decimal)


class Page:
    def __init__(self, reply: Reply, job: Job) -> None:
        self.reply = reply
        self._job = job

    def find(self, expression: str) -> Any:
        if isinstance(self.document, bytes):
            raise self.unexpected(f"is not JSON, so it has no {expression}")
        return search(expression, self.document)

    @cached_property
    def content(self) -> Any:
        """What the page holds: records, one object, the bytes of a text, or None."""
        source = self._job.source
        paging = source.http and source.http.paging
        expression = (paging and paging.records) or source.select
        content = self.find(expression) if expression else self.document
        complaint = isinstance(self.document, dict) and self.find("error || errors")
        if complaint and not content:  # else it would pass for the last page
            raise self.unexpected("holds an error and no records")
        if isinstance(content, str | bytes) and source.read.base64:
            packed = content.encode() if isinstance(content, str) else content
            return self._parsed(base64.b64decode(packed.rpartition(b",")[2] + b"==", b"-_"))
        return self._parsed(content.encode(), "utf-8") if isinstance(content, str) else content

    @cached_property
    def is_empty(self) -> bool:
        if isinstance(self.content, bytes):
            return len(self.content.rstrip().splitlines()) <= self._lines_above_rows
        return not self.content

    @cached_property
    def header(self) -> bytes | None:
        """Of a page of text."""
        if not isinstance(self.content, bytes) or not self._lines_above_rows:
            return None
        return self.content.rstrip().splitlines()[: self._lines_above_rows][-1].strip()

    @property
    def is_null(self) -> bool:
        """Whether the whole reply is null or nothing."""
        return self.document is None

    @property
    def records(self) -> list[Any]:
        if isinstance(self.content, list):
            return self.content
        if self.is_empty:
            return []
        if isinstance(self.content, dict):
            return [self.content]
        raise self.unexpected("has no JSON records, which incremental and paging by offset need")

    def require_array(self) -> None:
        """A wrapper around the records would count as one record, on every page for ever."""
        if isinstance(self.content, dict) and self.content:
            keys = self._job.masker.shown(", ".join(self.content))
            raise RunError(f"the page is an object with the keys {keys}. Point select at its records.")

    @property
    def _lines_above_rows(self) -> int:
        read = self._job.source.read
        return (read.skip or 0) + (read.header is not False)

    @cached_property
    def _bytes(self) -> bytes:
        with self.reply.path.open("rb") as file:
            content = (gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(
                MAX_PARSED_BYTES + 1
            )
        if len(content) > MAX_PARSED_BYTES:
            raise RunError(
                f"a page is larger than {MAX_PARSED_BYTES:,} bytes. Ask the API for smaller pages."
            )
        return content

    @cached_property
    def document(self) -> Any:
        return self._parsed(self._bytes, "utf-8" if self._job.source.read.base64 else None)

    def _parsed(self, content: bytes, encoding: str | None = None) -> Any:
        """JSON or JSON Lines as values, and anything else as it is."""
        text = content.decode(encoding or self._job.source.read.encoding, "replace").lstrip("\ufeff").strip()
        if text in ("", "null"):
            return None
        if text.startswith(("[", "{")):
            with suppress(ValueError):
                return _DECODER.decode(text)
            with suppress(ValueError):
                return [_DECODER.decode(line) for line in text.split("\n") if line.strip()]
        return content

    def unexpected(self, problem: str) -> RunError:
        excerpt = self._job.masker.shown(self._bytes[:100_000].decode(errors="replace"))
        return RunError(f'the reply {problem}: "{excerpt}". Check the request and select.')
