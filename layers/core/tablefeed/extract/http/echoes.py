"""Masks a source's own credentials where a reply repeats them. Load has no secrets, so it could not."""

import base64
import codecs
import html
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

from tablefeed.decode.archives import is_binary, unpacked
from tablefeed.errors import RunError
from tablefeed.extract.connector import CHUNK_BYTES, Job, spool
from tablefeed.extract.http.page import Page
from tablefeed.extract.masking import MASK
from tablefeed.selection import to_json

_LABEL = r"(?i:api.?key|[?&]key|token|secret|password|bearer)\W{1,6}"
_LONGEST_LABEL = 32
_LONGEST_ESCAPE = 20  # of one character
_SHORTEST_MIXED, _SHORTEST_WORD_OR_NUMBER = 8, 16


def mask_echoes(page: Page, job: Job, max_size: int) -> None:
    """Rewrites the page's file if it holds a credential, and adds a note."""
    if not (credentials := job.references.credentials.copy()):
        return
    echoes, path = _Echoes(credentials, max_size), page.reply.path
    if job.source.read.base64 and (encoded := page.encoded):
        inner, encoding = page.decoded(encoded), job.source.read.encoding
        if echoes.are_in(io.BytesIO(inner), encoding):
            masked = base64.b64encode(b"".join(echoes.masked(io.BytesIO(inner), encoding))).decode()
            whole = to_json(_replaced(page.document, encoded, masked)) if job.source.select else masked
            _rewrite(path, iter([whole.encode()]), job, max_size)
    if echoes.are_in(path.open("rb"), page.encoding):
        _rewrite(path, echoes.masked(path.open("rb"), page.encoding), job, max_size)


class _Echoes:
    def __init__(self, credentials: Collection[str], max_size: int) -> None:
        self._max_size = max_size
        longest_first = sorted(credentials, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_pattern, longest_first)))
        self._margin = len(longest_first[0]) * _LONGEST_ESCAPE + _LONGEST_LABEL
        # No escape changes a run of letters and digits, and a search for one is far quicker than the pattern.
        self._clues = [max(re.findall(r"[A-Za-z0-9]*", text), key=len) for text in credentials]

    def are_in(self, packed: IO[bytes], encoding: str) -> bool:
        with unpacked(packed, self._max_size) as file:
            binary = is_binary(file.peek())
            found = None in self._pieces(file, "latin-1" if binary else encoding)
        if found and binary:
            raise RunError(
                "the reply holds a credential of its request, which cannot be masked in a workbook or in "
                "Parquet. Ask the API for CSV or JSON."
            )
        return found

    def masked(self, packed: IO[bytes], encoding: str) -> Iterator[bytes]:
        encoder = codecs.getincrementalencoder(encoding)("surrogateescape")
        with unpacked(packed, self._max_size) as file:
            for piece in self._pieces(file, encoding):
                yield encoder.encode(MASK if piece is None else piece)

    def _pieces(self, file: IO[bytes], encoding: str) -> Iterator[str | None]:
        """The text, with None for each credential."""
        reader, text, is_over = io.TextIOWrapper(file, encoding, "surrogateescape", newline=""), "", False
        while not is_over:
            chunk = reader.read(CHUNK_BYTES)
            text, done, is_over = text + chunk, 0, not chunk
            settled = len(text) if is_over else len(text) - self._margin  # a match may span two chunks
            for found in self._pattern.finditer(text) if any(clue in text for clue in self._clues) else ():
                if found.start() >= settled:
                    break
                yield text[done : found.start(found.lastindex or 0)]
                yield None
                done = found.end()
            yield text[done : max(done, settled)]
            text = text[max(done, settled) :]


def _pattern(credential: str) -> str:
    """A short credential could equal real data, so it matches only after a label such as `token=`."""
    spelled = f"({''.join(map(_spellings, credential))})"
    is_word_or_number = credential.isalpha() or credential.isdecimal()
    if len(credential) >= (_SHORTEST_WORD_OR_NUMBER if is_word_or_number else _SHORTEST_MIXED):
        return spelled
    return rf"{_LABEL}{spelled}(?![\w-])"


def _spellings(character: str) -> str:
    """As it is, and as a URL, JSON, HTML or CSV escapes it."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
    escaped = rf"(?i:{in_url}|\\{{1,2}}u{code:04x}|&#x0*{code:x};|&#0*{code};)"
    others = {" ": "+", '"': '""'}.get(character, html.escape(character))
    return rf"(?:{escaped}|{re.escape(others)}|\\{{0,3}}{re.escape(character)})"


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, old, new) for item in value]
    return new if value == old else value


def _rewrite(path: Path, chunks: Iterator[bytes], job: Job, max_size: int) -> None:
    masked = job.new_path()
    with spool(masked, max_size) as write:
        for chunk in chunks:
            write(chunk)
    masked.replace(path)
    job.notes.append(f"a reply repeats a credential of its request, so {MASK} stands in its place.")
