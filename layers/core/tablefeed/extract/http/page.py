"""Looks into a reply just enough to page and to move a cursor. Load does the real reading."""

import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from typing import Any, TextIO

from tablefeed.decode.archives import from_base64, is_binary, unpacked
from tablefeed.decode.json_text import DECODER
from tablefeed.errors import RunError
from tablefeed.extract.connector import CHUNK_BYTES, Job
from tablefeed.extract.http.client import MAX_PARSED_BYTES, Reply
from tablefeed.extract.http.envelope import Envelope
from tablefeed.extract.http.fields import body_fields, header_fields, wrapper_fields
from tablefeed.extract.http.outline import ITEMS_KEPT, length, outline
from tablefeed.extract.http.request import Request
from tablefeed.limits import MAX_JSON_VALUE_BYTES
from tablefeed.pipeline.registry import JSON_PER_LINE
from tablefeed.pipeline.remote.http import Http
from tablefeed.selection import leading_path, search

_NOT_JSON = (ValueError, ArithmeticError, RecursionError)
_PROJECTION = re.compile(r"\[[]?:]|\*")


class Page:
    """`content` and what follows from it hold the reply in memory. `envelope` and `count` take any size."""

    def __init__(self, request: Request, reply: Reply, job: Job, http: Http) -> None:
        self.reply = reply
        self._request = request
        self._job = job
        self._http = http
        self._read = job.source.read
        self._expression = (http.paging and http.paging.records) or job.source.select
        self._steps, self._is_simple_path = leading_path(self._expression or "@", ITEMS_KEPT)
        media = reply.headers.get("content-type", "")
        self.is_json_lines = self._read.format in JSON_PER_LINE or bool(re.search("nd-?json|jsonl", media))

    def find(self, expression: str) -> Any:
        if isinstance(self.document, bytes):
            raise self.unexpected(f"is not JSON, so it has no {expression}")
        return search(expression, self.document)

    @cached_property
    def content(self) -> Any:
        """What the page holds: records, one object, the bytes of a text, or None."""
        content = self._opened(self.find(self._expression) if self._expression else self.document)
        return [content] if self.is_json_lines and isinstance(content, dict) else content

    @cached_property
    def is_empty(self) -> bool:
        return self._count_in(self.content) == 0 if isinstance(self.content, bytes) else not self.content

    @cached_property
    def header(self) -> bytes | None:
        """The header line of a page of text."""
        if not isinstance(self.content, bytes) or not self._lines_above_rows or is_binary(self.content):
            return None
        return self.content.rstrip().splitlines()[: self._lines_above_rows][-1].strip()

    @property
    def is_null(self) -> bool:
        """Whether the whole reply is null or nothing."""
        return self.document is None

    @property
    def is_blank(self) -> bool:
        """Whether the body is missing, though the status promises one."""
        return self.reply.status != 204 and self.is_null and not self._bytes.strip()

    @property
    def records(self) -> list[Any]:
        if isinstance(self.content, list):
            return self.content
        if self.is_empty:
            return []
        if isinstance(self.content, dict):
            return [self.content]
        raise self.unexpected("has no JSON records, which incremental and paging by offset need")

    @cached_property
    def envelope(self) -> Envelope:
        fields = list(header_fields(self.reply.headers))
        if self._expression or self._starts_with("{"):
            fields += body_fields(self._outline, self._steps)
            if self._is_simple_path or not self._steps:
                fields += wrapper_fields(self._at_path, self._steps)
        return Envelope(fields, self._request, self._http.ignore)

    @cached_property
    def count(self) -> int | None:
        """The records that came, before any filter; for text, its lines. None when it holds no list."""
        at_path = self._at_path
        if not self._is_simple_path and (not isinstance(at_path, list) or self._has_nested_lists):
            selected = self._count_in(self.content)
            return max(length(at_path), selected or 0) if isinstance(at_path, list) else selected
        if self._expression or at_path is not None:
            return self._count_in(self._opened(at_path))
        if self.is_parsed or self._read.base64:
            return self._count_in(self.content)
        with self._open() as file:
            if is_binary(file.peek()):
                return None
        with self._text() as text:
            lines = sum(not line.isspace() for line in text)
        return lines if self._starts_with("{") else max(lines - self._lines_above_rows, 0)

    @property
    def holds_a_record(self) -> bool:
        """Whether `select` finds one object. Without `select`, a reply that has an envelope is never a record."""
        return bool(self._steps and self._at_path)

    @property
    def encoded(self) -> str | None:
        """The text that `read.base64` decodes."""
        if not self._job.source.select:
            return self._bytes.decode(errors="replace")
        is_at_path = self._is_simple_path and self._expression == self._job.source.select
        found = self._at_path if is_at_path else self.find(self._job.source.select)
        return found if isinstance(found, str) else None

    def decoded(self, text: str | bytes) -> bytes:
        try:
            return from_base64(text.encode() if isinstance(text, str) else text)
        except ValueError:
            raise self.unexpected("is not base64, as read.base64 says") from None

    def as_json_lines(self) -> None:
        """One line of JSON Lines looks like a lone object, until an earlier page shows the format."""
        if isinstance(self.content, dict):
            self.content, self.count, self.is_json_lines = [self.content], 1, True

    def require_array(self) -> None:
        """A wrapper around the records would count as one record, on every page for ever."""
        if isinstance(self.content, dict) and self.content:
            keys = self._job.masker.shown(", ".join(self.content))
            raise RunError(f"the page is an object with the keys {keys}. Point select at its records.")

    def unexpected(self, problem: str, advice: str = "Check the request and select.") -> RunError:
        with self._open(self._bytes if self.is_parsed else None) as file:
            excerpt = self._job.masker.shown(file.read(100_000).decode(errors="replace"))
        return RunError(f'the reply {problem}: "{excerpt}". {advice}')

    @cached_property
    def document(self) -> Any:
        return self._parsed(self._bytes, self.encoding)

    @property
    def encoding(self) -> str:
        """Of the reply itself. With base64, `read.encoding` is that of the text inside."""
        return "utf-8" if self._read.base64 else self._read.encoding

    @property
    def is_parsed(self) -> bool:
        """Whether the source needs each reply's records, to page or to move a cursor."""
        return bool(self._http.incremental or (self._http.paging and self._http.paging.by != "none"))

    @cached_property
    def _outline(self) -> Any:
        """None unless the reply is JSON. Load says what is wrong with JSON that is broken."""
        if self.is_parsed:
            return None if isinstance(self.document, bytes) else self.document
        if self._starts_with("{", "["):
            with self._text() as text, suppress(*_NOT_JSON):
                return outline(text)
        return None

    @cached_property
    def _at_path(self) -> Any:
        """What `select` starts from, before it filters or reshapes it."""
        value = self._outline
        for step in self._steps:
            try:
                value = None if isinstance(value, str) else value[step]
            except (LookupError, TypeError):
                return None
        return value

    @property
    def _has_nested_lists(self) -> bool:
        return len(_PROJECTION.findall(self._expression or "")) > 1

    def _count_in(self, content: Any) -> int | None:
        if isinstance(content, bytes) and not is_binary(content):
            return max(len(content.rstrip().splitlines()) - self._lines_above_rows, 0)
        if isinstance(content, list):
            return length(content)
        return None if content else 0

    @property
    def _lines_above_rows(self) -> int:
        return (self._read.skip or 0) + (self._read.header is not False)

    def _opened(self, content: Any) -> Any:
        if isinstance(content, str | bytes) and self._read.base64:
            return self._parsed(self._whole(self.decoded(content)), self._read.encoding)
        if isinstance(content, str):
            return self._parsed(content.encode(errors="replace"), "utf-8")
        return content

    def _parsed(self, content: bytes, encoding: str) -> Any:
        """JSON or JSON Lines as values, other text as UTF-8, and anything else as it is."""
        if is_binary(content):
            return content
        text = content.decode(encoding, "replace").lstrip("\ufeff")
        if (trimmed := text.strip()) in ("", "null"):
            return None
        if trimmed.startswith(("[", "{")):
            with suppress(*_NOT_JSON):
                return DECODER.decode(trimmed)
            with suppress(*_NOT_JSON):
                records = [DECODER.decode(line) for line in trimmed.split("\n") if line.strip()]
                self.is_json_lines = True
                return records
        return text.encode()

    @cached_property
    def _bytes(self) -> bytes:
        return self._whole()

    def _starts_with(self, *brackets: str) -> bool:
        if self.is_parsed:
            return isinstance(self.document, dict) and "{" in brackets
        with self._text() as text:
            chunks = (chunk.lstrip("\ufeff \t\r\n") for chunk in iter(lambda: text.read(4096), ""))
            return next(filter(None, chunks), "").startswith(brackets)

    def _open(self, content: bytes | None = None) -> AbstractContextManager[io.BufferedReader]:
        file = self.reply.path.open("rb") if content is None else io.BytesIO(content)
        return unpacked(file, self._http.max_size)

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        with self._open() as file:
            yield io.TextIOWrapper(file, self.encoding, "replace")

    def _whole(self, packed: bytes | None = None) -> bytes:
        limit = MAX_PARSED_BYTES if self.is_parsed else MAX_JSON_VALUE_BYTES
        with self._open(packed) as file:
            content = bytearray()
            while len(content) <= limit and (chunk := file.read1(CHUNK_BYTES)):
                content += chunk
        if len(content) > limit:
            raise RunError(f"a page is larger than {limit:,} bytes. Ask the API for smaller pages.")
        return bytes(content)
