"""Fetches an `sftp:` or `ftp:` source: the files that are new, and no longer being written."""

import hashlib
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from tablefeed.batch import Part
from tablefeed.errors import RunError, UsageError
from tablefeed.extract.clock import OutOfTime
from tablefeed.extract.connector import Fetched, Job, Probe, digest, spool
from tablefeed.extract.files.listing import Entry, Server, matching_files
from tablefeed.extract.retry import Retrier, Setback
from tablefeed.pipeline.remote.files import FileServer, has_wildcard, is_port

# Files that have left the server are remembered too, or a folder that was briefly empty would load twice.
MAX_ABSENT_FILES = 10_000

_SHORTEST_WATCH_SECONDS = 1.0

T = TypeVar("T")


def address_of(job: Job, settings: FileServer, usual_port: int) -> tuple[str, int]:
    host = job.references.address(settings.host)
    port = job.references.address(settings.port or str(usual_port))
    if not is_port(port):
        raise UsageError(f"port {settings.port} is not a number from 1 to 65535.")
    if not host or "/" in host or "@" in host:
        raise UsageError("host takes only the server's name, such as files.example.com.")
    return host, int(port)


class FileConnector:
    def __init__(self, job: Job, settings: FileServer, server: Server) -> None:
        self._job = job
        self._settings = settings
        self._server = server
        self._pattern = job.references.pattern(settings.path)
        self._retrier = Retrier(settings, job.clock)
        self._taken: dict[str, str] = job.stored("files")  # digest of a path → digest of its version

    def fetch(self) -> Fetched:
        with closing(self._server):
            found = self._matches()
            wanted = {path: entry for path, entry in found.items() if self._is_due(path, entry)}
            parts = self._download_all(self._complete_files(wanted))
        if found and not wanted:
            self._job.notes.append("no file is new or changed.")
        is_new = self._taken != self._job.stored("files")
        present = set(map(digest, found))
        for key in [key for key in self._taken if key not in present][:-MAX_ABSENT_FILES]:
            del self._taken[key]
        is_partial = not parts or len(parts) < len(found)
        return Fetched(parts, {"files": self._taken}, is_partial, is_new)

    def probe(self) -> Probe:
        with closing(self._server):
            count = len(self._matches())
        found = {0: "no file matches yet", 1: "found 1 file"}.get(count, f"found {count:,} files")
        return Probe([], f"signed in; {found}")

    def _ask(self, action: Callable[[], T]) -> T:
        def attempt() -> T:
            with self._server.session():
                return action()

        try:
            return self._retrier.run(attempt)
        except UnicodeDecodeError:
            raise RunError("a file's name is not UTF-8. Rename it, or give path with no wildcard.") from None

    def _list(self) -> dict[str, Entry]:
        found = self._ask(lambda: matching_files(self._server, self._pattern, self._job.notes))
        marker = self._settings.marker
        return {path: entry for path, entry in found.items() if not (marker and path.endswith(marker))}

    def _matches(self) -> dict[str, Entry]:
        if found := self._list():
            return found
        # If the file came before, its next delivery may be due. If it never came, the path is likely a typo.
        if not has_wildcard(self._pattern) and not self._taken:
            raise RunError(f"the server has no file {self._pattern}. Check path.")
        self._job.notes.append(f"no file matches {self._pattern}.")
        return {}

    def _is_due(self, path: str, entry: Entry) -> bool:
        return self._settings.take == "all" or self._taken.get(digest(path)) != _version(entry)

    def _complete_files(self, files: dict[str, Entry]) -> dict[str, Entry]:
        if marker := self._settings.marker:
            files = {path: entry for path, entry in files.items() if self._has_marker(path, entry, marker)}
        elif files and self._settings.settle:
            waits = {path: self._wait_for(entry) for path, entry in files.items()}
            wait = max((wait for wait in waits.values() if wait < self._job.clock.left / 2), default=0)
            self._job.clock.sleep(wait)
            now = self._list()
            changing = [path for path in files if waits[path] > wait or now.get(path) != files[path]]
            for path in changing:
                self._note_postponed(path, "may still be being written")
            files = {path: files[path] for path in files.keys() - changing}
        return dict(sorted(files.items(), key=lambda file: (file[1].modified or 0, file[0])))

    def _wait_for(self, entry: Entry) -> float:
        """Even a file that looks old is watched briefly, because the server's clock may be wrong."""
        settle = self._settings.settle.total_seconds()
        age = 0 if entry.modified is None else time.time() - entry.modified
        return min(settle, max(settle - age, _SHORTEST_WATCH_SECONDS))

    def _has_marker(self, path: str, entry: Entry, marker: str) -> bool:
        found = self._ask(lambda: self._server.stat(path + marker))
        # A marker that is older than the file belongs to its previous version.
        is_current = found is not None and (found.modified or 0) >= (entry.modified or 0)
        if not is_current:
            self._note_postponed(path, f"has no {marker} file yet")
        return is_current

    def _download_all(self, files: dict[str, Entry]) -> list[Part]:
        parts: list[Part] = []
        for path, entry in files.items():
            try:
                part = self._ask(partial(self._download, path, entry))
            except OutOfTime:
                if not parts or self._settings.take == "all":
                    raise
                self._job.notes.append("the run's time ended; the next run takes the other files.")
                break
            if part is None:
                self._note_postponed(path, "changed while it was fetched")
                continue
            version = _content_version(part) if entry.modified is None else _version(entry)
            previous = self._taken.pop(digest(path), None)  # keeps the newest last
            self._taken[digest(path)] = version
            if version != previous or self._settings.take == "all":
                parts.append(part)
            else:
                Path(part.location).unlink()
        return parts

    def _download(self, path: str, entry: Entry) -> Part | None:
        before = self._server.stat(path) or entry
        if _differ(before, entry):
            return None
        local = self._job.new_path()
        with spool(local, self._settings.max_size) as write:
            self._server.download(path, write)
            # Some servers remove a file once it has been read, and this copy is then the only one.
            is_steady = self._server.stat(path) in (before, None)
            if is_steady and before.size not in (None, local.stat().st_size):
                raise Setback(f"{path} arrived cut short")
        if is_steady:
            return self._job.part(self._part_name(path), local)
        local.unlink()
        return None

    def _part_name(self, path: str) -> str:
        """The path from the pattern's first wildcard on, or the file's name."""
        pieces = self._pattern.split("/")
        fixed = next((index for index, piece in enumerate(pieces) if has_wildcard(piece)), len(pieces) - 1)
        return "/".join(path.split("/")[fixed - len(pieces) :])

    def _note_postponed(self, path: str, reason: str) -> None:
        self._job.notes.append(f"{self._job.masker.shown(path)} {reason}, so it is left for the next run.")


def _version(entry: Entry) -> str:
    return digest((entry.size, entry.modified))


def _content_version(part: Part) -> str:
    """For a server that does not say when a file changed."""
    with Path(part.location).open("rb") as file:
        return digest(hashlib.file_digest(file, "sha256").digest())


def _differ(one: Entry, other: Entry) -> bool:
    """Compares only the facts that both have, and times to the second: a listing and `stat` differ in both."""
    if None not in (one.size, other.size) and one.size != other.size:
        return True
    if one.modified is None or other.modified is None:
        return False
    return int(one.modified) != int(other.modified)
