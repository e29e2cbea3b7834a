"""Opens a reply's gzip, zip and base64 as load will, so that extract judges the content and not its wrapping."""

import base64
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, cast

from tablefeed.errors import RunError

MAX_WRAPPINGS = 3

_BUFFER_BYTES = 1 << 16
GZIP_MAGIC, ZIP_MAGIC, PARQUET_MAGIC = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15"
_HIDDEN = re.compile(r"(^|/)(\.[^/]|__MACOSX/)|/$")
_DATA = re.compile(r"\.([ctp]sv|jsonl?|ndjson|parquet|xlsx|gz)$", re.IGNORECASE)


@contextmanager
def unpacked(file: IO[bytes], limit: int) -> Iterator[io.BufferedReader]:
    """Reading fails past `limit` bytes, since a small archive can hold terabytes."""
    with ExitStack() as stack:
        stack.enter_context(file)
        try:
            for _ in range(MAX_WRAPPINGS):
                head = file.read(len(ZIP_MAGIC))
                file.seek(0)
                if head.startswith(GZIP_MAGIC):
                    file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
                elif head == ZIP_MAGIC and (name := _data_member(archive := zipfile.ZipFile(file))):
                    file = stack.enter_context(archive.open(name))
                else:
                    break
            file.seek(0)
            yield io.BufferedReader(_Limited(file, limit), _BUFFER_BYTES)
        except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError):
            raise RunError(
                "the reply cannot be decompressed; it is damaged or cut short. Run again."
            ) from None


class _Limited(io.RawIOBase):
    def __init__(self, file: IO[bytes], limit: int) -> None:
        self._file, self._limit = file, limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._file.read(len(buffer))
        if self._file.tell() > self._limit:
            raise RunError(f"a reply unpacks to more than {self._limit:,} bytes. Raise max_size to take it.")
        buffer[: len(chunk)] = chunk
        return len(chunk)


def is_binary(head: bytes) -> bool:
    """Whether unpacked content is a workbook or Parquet, whose rows only load can read."""
    return head.startswith((ZIP_MAGIC, PARQUET_MAGIC))


def from_base64(text: bytes) -> bytes:
    """Raises ValueError for anything else."""
    text = re.sub(rb"^data:[^,]*,", b"", b"".join(text.split())).rstrip(b"=")
    return base64.b64decode(text + b"=" * (-len(text) % 4), b"-_", validate=True)


def _data_member(archive: zipfile.ZipFile) -> str | None:
    names = [name for name in archive.namelist() if not _HIDDEN.search(name.removeprefix("./"))]
    data = list(filter(_DATA.search, names)) or names
    return data[0] if len(data) == 1 else None
