"""A source's file on disk, and the steps that take it out of gzip, zip and base64 and bring it to UTF-8."""

import base64
import codecs
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from tablefeed import limits
from tablefeed.decode.text import wrong_encoding
from tablefeed.duck import Engine
from tablefeed.errors import RunError
from tablefeed.limits import MB
from tablefeed.messages import shown

MAX_WRAPPINGS = 3
DATA_SUFFIXES = (".csv", ".tsv", ".psv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".gz")


@dataclass(frozen=True)
class File:
    name: str
    path: Path
    is_inner: bool = False  # taken from under `select`, so the name says nothing of its format

    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(64 * 1024)

    def text_head(self) -> bytes:
        return self.head().removeprefix(codecs.BOM_UTF8).lstrip()

    @property
    def format_hint(self) -> str:
        """The name as `sniff` gets it."""
        return "" if self.is_inner else self.name.lower().removesuffix(".gz")


def adopt(name: str, path: Path, engine: Engine) -> File:
    """Gives the file a plain name, as DuckDB would read brackets as a pattern and `a=b` as a column."""
    own = engine.new_path()
    try:
        with path.open("rb") as file:
            if not path.is_file():
                return _copy(file, name, own, limits.MAX_FILE_BYTES)  # a pipe
    except OSError as error:
        raise RunError(f"{name} cannot be read: {error.strerror}.") from error
    if path.stat().st_size > limits.MAX_FILE_BYTES:
        raise RunError(f"{name} is larger than the limit of {limits.MAX_FILE_BYTES // MB:,} MB. Split it.")
    own.symlink_to(path.resolve())
    return File(name, own)


def decode_base64(file: File, engine: Engine) -> File:
    text = re.sub(rb"^data:[^,]*,", b"", b"".join(file.path.read_bytes().split())).rstrip(b"=")
    try:
        content = base64.b64decode(text + b"=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        start = shown(file.head().decode(errors="replace"))
        raise RunError(f"{file.name} is not base64, as read.base64 says. It starts {start}.") from None
    decoded = replace(file, path=engine.new_path())
    decoded.path.write_bytes(content)
    return decoded


def expansion_limit(file: File) -> int:
    generous = max(limits.FREE_EXPANSION_BYTES, file.path.stat().st_size * limits.MAX_EXPANSION)
    return min(generous, limits.MAX_FILE_BYTES)


def too_large_inside(name: str, limit: int) -> RunError:
    return RunError(f"{name} decompresses to more than its size limit of {limit // MB:,} MB.")


@contextmanager
def opening_archive(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise RunError(
            f"{name} cannot be decompressed; it is damaged, cut short or locked ({error})."
        ) from error


def decompress(file: File, engine: Engine) -> File:
    limit = expansion_limit(file)
    for _ in range(MAX_WRAPPINGS + 1):
        with opening_archive(file.name):
            if file.head().startswith(b"\x1f\x8b"):
                with gzip.open(file.path) as inner:
                    file = replace(file, path=_copy(inner, file.name, engine.new_path(), limit).path)
            elif file.head().startswith((b"PK\x03\x04", b"PK\x05\x06")):
                with zipfile.ZipFile(file.path) as archive:
                    if "xl/workbook.xml" in archive.namelist():
                        return file
                    member = _data_member(archive, file.name)
                    with archive.open(member) as content:
                        file = _copy(content, f"{file.name}/{member}", engine.new_path(), limit)
            else:
                return file
    raise RunError(f"{file.name} is compressed more times than the limit of {MAX_WRAPPINGS}.")


def _data_member(archive: zipfile.ZipFile, name: str) -> str:
    members = [
        m for m in archive.namelist() if not re.search(r"(^|/)(\.[^/]|__MACOSX/)|/$", m.removeprefix("./"))
    ]
    data = [m for m in members if PurePosixPath(m).suffix.lower() in DATA_SUFFIXES] or members
    if len(data) != 1:
        found = ", ".join(map(shown, data[:5])) or "none"
        raise RunError(f"{name} must hold one data file, and it holds {found}. Zip each by itself.")
    return data[0]


def _copy(content: IO[bytes] | gzip.GzipFile, name: str, path: Path, limit: int) -> File:
    with path.open("wb") as copy:
        while block := content.read(MB):
            copy.write(block)
            if copy.tell() > limit:
                raise too_large_inside(name, limit)
    return File(name, path)


def as_utf8(file: File, encoding: str, engine: Engine) -> File:
    """Also refuses a blank file. One that is UTF-8 already is not copied, and its reader checks the bytes."""
    if encoding != "utf-8":
        converted = replace(file, path=engine.new_path())
        with file.path.open(encoding=encoding, newline="") as text, converted.path.open("wb") as out:
            try:
                while block := text.read(MB):
                    out.write(block.encode())
            except UnicodeError:
                raise wrong_encoding(file.name, encoding) from None
        file = converted
    head = file.head()
    if head.count(b"\0") > max(len(head) // 3, 2):
        raise wrong_encoding(file.name, encoding)
    if not file.text_head():
        raise RunError(f"{file.name} is empty.")
    return file
