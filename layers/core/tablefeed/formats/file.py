"""A source's file on disk, and the steps that take it out of gzip, zip and base64 and bring it to UTF-8."""

import codecs
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from tablefeed import limits
from tablefeed.decode.archives import DAMAGE_ERRORS, MAX_WRAPPINGS, Limited, from_base64, open_archive
from tablefeed.decode.text import wrong_encoding
from tablefeed.duck import Engine
from tablefeed.errors import RunError
from tablefeed.limits import MB
from tablefeed.messages import shown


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
    """Links the file under a simple name, as DuckDB would read brackets as a pattern and `a=b` as a column."""
    own = engine.new_path()
    try:
        with path.open("rb") as file:
            if not path.is_file():
                return _copy(file, File(name, own), limits.MAX_FILE_BYTES)  # a pipe
    except OSError as error:
        raise RunError(f"{name} cannot be read: {error.strerror}.") from error
    if path.stat().st_size > limits.MAX_FILE_BYTES:
        raise RunError(f"{name} is larger than the limit of {limits.MAX_FILE_BYTES // MB:,} MB. Split it.")
    own.symlink_to(path.resolve())
    return File(name, own)


def decode_base64(file: File, engine: Engine) -> File:
    try:
        content = from_base64(file.path.read_bytes())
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
    except (*DAMAGE_ERRORS, RuntimeError) as error:  # zipfile raises the latter for a password
        raise RunError(
            f"{name} cannot be decompressed; it is damaged, cut short or locked ({error})."
        ) from error


def decompress(file: File, engine: Engine) -> File:
    limit = expansion_limit(file)
    for _ in range(MAX_WRAPPINGS + 1):
        with opening_archive(file.name), file.path.open("rb") as outer:
            if not (opened := open_archive(outer, file.name)):
                return file
            (content, member), path = opened, engine.new_path()
            inner = File(f"{file.name}/{member}", path) if member else replace(file, path=path)
            with content:
                file = _copy(content, inner, limit)
    raise RunError(f"{file.name} is compressed more times than the limit of {MAX_WRAPPINGS}.")


def _copy(content: IO[bytes], to: File, limit: int) -> File:
    with to.path.open("wb") as copy:
        shutil.copyfileobj(Limited(content, limit, too_large_inside(to.name, limit)), copy, MB)
    return to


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
