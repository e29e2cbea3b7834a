"""What every kind of source is given, and what it hands back."""

import hashlib
import ssl
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from tablefeed.batch import Part
from tablefeed.errors import RunError, UsageError
from tablefeed.extract.clock import Clock
from tablefeed.extract.masking import Masker
from tablefeed.extract.references import References
from tablefeed.pipeline.model import Pipeline, Source

CHUNK_BYTES = 1 << 18

Write = Callable[[bytes], None]


@dataclass(frozen=True)
class Fetched:
    parts: list[Part]
    cursor: Any = None
    partial: bool = False
    is_new: bool = True  # false when all of it came in an earlier run too


@dataclass(frozen=True)
class Probe:
    """A source's answer to the smallest request that shows that it works."""

    parts: list[Part]  # the first page of an API; no file is downloaded
    detail: str
    suggested: dict[str, str] = field(default_factory=dict)  # settings that the answer calls for, as YAML


class Connector(Protocol):
    def fetch(self) -> Fetched: ...

    def probe(self) -> Probe: ...


@dataclass(frozen=True)
class Job:
    """All that a connector needs to fetch one source in one run."""

    pipeline: Pipeline
    name: str
    cursor: Any
    folder: Path
    references: References
    clock: Clock
    notes: list[str] = field(default_factory=list)
    is_named_in_errors: bool = True

    @property
    def source(self) -> Source:
        return self.pipeline.sources[self.name]

    @property
    def masker(self) -> Masker:
        return self.references.masker

    def stored(self, key: str) -> dict[str, Any]:
        """A copy of one section of the last cursor; empty when another kind of source left it."""
        return dict(self.cursor.get(key, {})) if isinstance(self.cursor, dict) else {}

    def new_path(self) -> Path:
        return self.folder / f"part-{uuid.uuid4().hex}"

    def part(self, name: str, path: Path) -> Part:
        return Part(self.name, self.masker.shown(name), str(path))

    def tls_context(self, ca_file: str | None) -> ssl.SSLContext:
        path = ca_file and self.pipeline.folder / self.references.address(ca_file)
        try:
            return ssl.create_default_context(cafile=path)
        except OSError:
            raise UsageError(f"ca_file {path} is missing, or holds no PEM certificate.") from None


def digest(value: object) -> str:
    """A short hash, which a cursor stores in place of a long or private value."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def untrusted(server: str, error: ssl.SSLCertVerificationError) -> RunError:
    return RunError(
        f"the certificate of {server} is not trusted: {error.verify_message.rstrip('.')}. "
        "If a private authority issued it, name that authority's certificate as ca_file."
    )


@contextmanager
def spool(path: Path, max_size: int) -> Iterator[Write]:
    """Writes a download to disk, and leaves no file when it fails."""

    def write(chunk: bytes) -> None:
        if file.tell() + len(chunk) > max_size:
            raise RunError(f"a download is larger than {max_size:,} bytes. Raise max_size to take it.")
        try:
            while chunk:
                chunk = chunk[file.write(chunk) :]
        except OSError as error:  # left as an OSError, it would be retried like a network error
            raise RunError(f"a download cannot be saved in {path.parent}: {error.strerror}.") from None

    try:
        with path.open("wb", buffering=0) as file:
            yield write
    except BaseException:
        path.unlink(missing_ok=True)
        raise
