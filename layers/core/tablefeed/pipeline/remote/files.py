"""The settings that file servers share."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from tablefeed.pipeline.remote import REFERENCE, Cursor, Remote, Text
from tablefeed.pipeline.settings import AS_SCALAR, Duration


def has_wildcard(pattern: str) -> bool:
    return re.search(r"[*?\[]", pattern) is not None


def is_port(text: str) -> bool:
    return text.isdecimal() and 0 < int(text) < 65536


def _port(value: object) -> str:
    if not REFERENCE.fullmatch(text := str(value)) and not is_port(text):
        raise ValueError("give a number from 1 to 65535")
    return text


class FileServer(Remote):
    host: Text
    """The server's name or address."""
    port: Annotated[str, PlainValidator(_port), AS_SCALAR] | None = None
    """The protocol's usual port by default."""
    path: Text
    """A file, or a pattern with *, ? and [] in any of its parts."""
    take: Literal["new", "all"] = "new"
    """Take only new and changed files, or all matching files on every run."""
    settle: Duration = Field(default_factory=lambda: timedelta(seconds=10))
    """How long a file must be unchanged to count as complete; 10 seconds by default."""
    marker: str | None = None
    """Take a file only when one with this ending added to its name, such as .done, is beside it."""
    user: Text
    """The user's name."""

    @property
    def identity(self) -> list[object]:
        return [self.host, self.user, self.path]

    @property
    def keeps_cursor(self) -> bool:
        return self.take == "new"

    @property
    def takes_new_files_of_a_pattern(self) -> bool:
        return self.keeps_cursor and has_wildcard(self.path)

    def started_afresh(self, before: Cursor, after: Cursor, parts: int) -> bool:
        """It did if every file that the cursor remembers came in this fetch."""
        return 0 < len(after.get("files", {})) <= parts
