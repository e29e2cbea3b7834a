"""Looks into a reply just enough to page and to move a cursor. Load does the real reading."""

import base64
import gzip
import json
from decimal import Decimal
from functools import cached_property
from typing import Any

import jmespath

from tablefeed.errors import RunError
from tablefeed.extract.client import MAX_PARSED_BYTES, Reply
from tablefeed.extract.job import Job

_DECODER = json.JSONDecoder(parse_float=Decimal)


class Page:
    def __init__(self, reply: Reply, job: Job) -> None:
        self.reply = reply
        self._job = job

    def find(self, expression: str) -> Any:
        if isinstance(self._document, bytes):
            raise self._not_records(f"is not JSON, so it has no {expression}")
        return jmespath.search(expression, self._document)

    @cached_property
    def content(self) -> Any:
        """What the page holds: records, one object, text, or None."""
        source = self._job.source
        paging = source.http and source.http.paging
        expression = (paging and paging.records) or source.select
        content = self.find(expression) if expression else self._document
        complaint = isinstance(self._document, dict) and self.find("error || errors")
        if complaint and not content:  # else it would pass for the last page
            raise self._not_records("holds an error and no records")
        return content

    @cached_property
    def is_empty(self) -> bool:
        if not isinstance(self.content, str | bytes):
            return not self.content
        read = self._job.source.read
        text = base64.b64decode(self.content) if read.base64 else self.content
        heading = (read.skip or 0) + (read.header is not False)
        return len(text.rstrip().splitlines()) <= heading and self._is_table(text)

    @property
    def records(self) -> list[Any]:
        if isinstance(self.content, list):
            return self.content
        if self.is_empty:
            return []
        if isinstance(self.content, dict):
            return [self.content]
        raise self._not_records("has no JSON records, which incremental and paging by offset need")

    def require_array(self) -> None:
        """A wrapper around the records would count as one record, on every page for ever."""
        if isinstance(self.content, dict) and self.content:
            keys = self._job.masker.shown(", ".join(self.content))
            raise RunError(f"the page is an object with the keys {keys}. Point select at its records.")

    def _is_table(self, text: str | bytes) -> bool:
        """A lone line is a header only if it has fields; an error text must reach load, which refuses it."""
        line = text if isinstance(text, str) else text.decode("latin-1")
        delimiters = self._job.source.read.delimiter or ",;\t|"
        is_one_column = len(line.split()) <= 1
        return is_one_column or any(delimiter in line for delimiter in delimiters)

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
    def _document(self) -> Any:
        """The reply's JSON, or its bytes when it is something else."""
        text = self._bytes.decode(self._job.source.read.encoding, "replace").lstrip("\ufeff").strip()
        try:
            return _DECODER.decode(text or "null")
        except ValueError:
            try:
                return [_DECODER.decode(line) for line in text.split("\n") if line.strip()]
            except ValueError:
                return self._bytes

    def _not_records(self, problem: str) -> RunError:
        excerpt = self._job.masker.shown(self._bytes[:100_000].decode(errors="replace"))
        return RunError(f'the reply {problem}: "{excerpt}". Check the request and select.')
