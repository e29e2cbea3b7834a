"""Finds the files that a pattern matches on a file server."""

import posixpath
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Protocol

from tablefeed.errors import RunError
from tablefeed.extract.connector import Write
from tablefeed.pipeline.remote.files import has_wildcard

_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload")


@dataclass(frozen=True)
class Entry:
    is_folder: bool
    size: int | None = None
    modified: float | None = None  # seconds since 1970, by the server's clock


class Server(Protocol):
    def session(self) -> AbstractContextManager[None]:
        """Connects if need be. Inside it, a broken connection is a Setback."""

    def entries(self, folder: str) -> dict[str, Entry] | None:
        """By name; None when there is no such folder."""

    def stat(self, path: str) -> Entry | None: ...

    def download(self, path: str, write: Write) -> None: ...

    def close(self) -> None: ...


def matching_files(server: Server, pattern: str, notes: list[str]) -> dict[str, Entry]:
    """By path. A path without wildcards needs no listing, which some servers forbid."""
    if has_wildcard(pattern):
        found = _matches(server, pattern, notes)
    else:
        found = {pattern: entry} if (entry := server.stat(pattern)) else {}
        if entry and entry.is_folder:
            raise RunError(f"{pattern} is a folder. Give a file, or a pattern such as {pattern}/*.csv.")
    return {path: entry for path, entry in found.items() if not entry.is_folder}


def _matches(server: Server, pattern: str, notes: list[str]) -> dict[str, Entry]:
    parent, wanted = posixpath.split(pattern)
    folders = [parent]
    if has_wildcard(parent):
        folders = [path for path, entry in _matches(server, parent, notes).items() if entry.is_folder]
    found = {}
    for folder in folders:
        entries = server.entries(folder or ".")
        if entries is None:
            raise RunError(f"the server has no folder {folder} that this user may list. Check path.")
        for name, entry in entries.items():
            if not _is_wanted(name, wanted):
                continue
            # Such a name could reach outside the folder, or add a command to an FTP session.
            if name in (".", "..") or re.search(r"[/\\\x00-\x1f\x7f]", name):
                notes.append(f"left out {name[:80]!a}, whose name has a slash or a control character.")
            else:
                found[posixpath.join(folder, name)] = entry
    return found


def _is_wanted(name: str, wanted: str) -> bool:
    """Uploaders write under hidden or temporary names, so those match only when asked for."""
    is_hidden = name.startswith(".") and not wanted.startswith(".")
    is_unfinished = name.lower().endswith(_UNFINISHED) and not wanted.lower().endswith(_UNFINISHED)
    return fnmatchcase(name, wanted) and not is_hidden and not is_unfinished
