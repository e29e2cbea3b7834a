"""Opens gzip, zip and base64. Extract and load share this, so both find the same content in a file."""

import base64
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, cast

from tablefeed.errors import RunError
from tablefeed.messages import shown

MAX_WRAPPINGS = 3
GZIP_MAGIC, ZIP_MAGIC, EMPTY_ZIP_MAGIC, PARQUET_MAGIC = b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06", b"PAR1\x15"
DAMAGE_ERRORS = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError)

_BUFFER_BYTES = 1 << 16
_HIDDEN = re.compile(r"(^|/)(\.[^/]|__MACOSX/)|/$")
_DATA = re.compile(r"\.([ctp]sv|jsonl?|ndjson|parquet|xlsx|gz)$", re.IGNORECASE)


class AmbiguousZip(RunError):
    """A zip with no data file, or with several."""


def open_archive(file: IO[bytes], name: str) -> tuple[IO[bytes], str | None] | None:
    """The content of one gzip or zip, with the zip member's name. None for any other file, or for a workbook."""
    head = file.read(len(ZIP_MAGIC))
    file.seek(0)
    if head.startswith(GZIP_MAGIC):
        return cast(IO[bytes], gzip.open(file)), None
    archive = zipfile.ZipFile(file) if head in (ZIP_MAGIC, EMPTY_ZIP_MAGIC) else None
    if archive is None or "xl/workbook.xml" in archive.namelist():
        return None
    members = [member for member in archive.namelist() if not _HIDDEN.search(member.removeprefix("./"))]
    data = list(filter(_DATA.search, members)) or members
    if len(data) != 1:
        found = ", ".join(map(shown, data[:5])) or "none"
        raise AmbiguousZip(f"{name} must hold one data file, and it holds {found}. Zip each by itself.")
    return archive.open(data[0]), data[0]


class Limited(io.RawIOBase):
    """Raises `error` once more than `limit` bytes are read, since a small archive can hold terabytes."""

    def __init__(self, file: IO[bytes], limit: int, error: RunError) -> None:
        self._file, self._bytes_left, self._error = file, limit, error

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        chunk = self._file.read(size if size >= 0 else self._bytes_left + 1)
        self._bytes_left -= len(chunk)
        if self._bytes_left < 0:
            raise self._error
        return chunk

    def readinto(self, buffer: Any) -> int:
        chunk = self.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


@contextmanager
def unpacked(file: IO[bytes], limit: int) -> Iterator[io.BufferedReader]:
    """Streams the content of an API's reply. An ambiguous zip is given as it is, for load to refuse."""
    too_large = RunError(f"a reply unpacks to more than {limit:,} bytes. Raise max_size to take it.")
    with ExitStack() as stack:
        stack.enter_context(file)
        try:
            with suppress(AmbiguousZip):
                for _ in range(MAX_WRAPPINGS):
                    if not (opened := open_archive(file, "the reply")):
                        break
                    file = stack.enter_context(opened[0])
            file.seek(0)
            yield io.BufferedReader(Limited(file, limit, too_large), _BUFFER_BYTES)
        except DAMAGE_ERRORS:
            raise RunError(
                "the reply cannot be decompressed; it is damaged or cut short. Run again."
            ) from None


def is_binary(head: bytes) -> bool:
    """Whether unpacked content is a workbook or Parquet, whose rows only load can read."""
    return head.startswith((ZIP_MAGIC, PARQUET_MAGIC))


def from_base64(text: bytes) -> bytes:
    """Takes either alphabet, line breaks, missing padding and a `data:` prefix. Else raises ValueError."""
    text = re.sub(rb"^data:[^,]*,", b"", b"".join(text.split())).rstrip(b"=")
    return base64.b64decode(text + b"=" * (-len(text) % 4), b"-_", validate=True)
