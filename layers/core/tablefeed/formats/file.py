"""Takes a file out of gzip, zip and base64, tells its format, and brings its text to UTF-8."""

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

_MARKUP = re.compile(rb"<(?:!doctype|!--|\?xml|(?:html|head|body|h1|title|div|p|pre|table|error)[\s>])", re.I)
_JSON = re.compile(rb'\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*:|\})|\[\s*(?:[{\[]|\]\s*$)')


@dataclass(frozen=True)
class File:
    name: str
    path: Path
    is_inner: bool = False  # taken from under `select`, so the name says nothing of its format

    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(64 * 1024)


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


def binary_format(file: File) -> str | None:
    head = file.head()
    if head.startswith((b"\xd0\xcf\x11\xe0", b"%PDF-")):
        kind = "a PDF" if head.startswith(b"%") else "an old .xls workbook, or one with a password"
        raise RunError(f"{file.name} is {kind}. Save the table as a plain .xlsx or CSV file.")
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    return "xlsx" if head.startswith(b"PK\x03\x04") else None


def as_utf8(file: File, encoding: str, engine: Engine) -> File:
    """UTF-8 is left in place, and checked as it is read."""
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
    return file


def _first_text(file: File) -> bytes:
    return file.head().removeprefix(codecs.BOM_UTF8).lstrip()


def refuse_empty(file: File) -> None:
    if not _first_text(file):
        raise RunError(f"{file.name} is empty.")


def text_format(file: File) -> str:
    head = _first_text(file)
    if _MARKUP.match(head):
        words = " ".join(re.sub(r"<[^>]*>", " ", head.decode(errors="replace")).split())
        raise RunError(
            f"{file.name} is an HTML or XML page (<html>), not data. It says {shown(words, 200)}. "
            "If it is data after all, set read.format."
        )
    suffix = "" if file.is_inner else PurePosixPath(file.name.lower().removesuffix(".gz")).suffix
    if not _JSON.match(head) and suffix not in (".json", ".jsonl", ".ndjson"):
        return "csv"
    first_line, _, rest = head.partition(b"\n")
    if suffix in (".jsonl", ".ndjson") and not head.startswith(b"[") and first_line.strip() != b"{":
        return "jsonl"
    return "jsonl" if first_line.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{") else "json"
