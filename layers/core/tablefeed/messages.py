"""Puts values from the data into messages, where they must stay harmless text."""

import json
from collections.abc import Iterable


def shown(value: str, width: int = 60) -> str:
    """A value from the data, safe to put in a message."""
    return in_quotes(value[:width] + ("…" if len(value) > width else ""))


def in_quotes(value: object) -> str:
    """As JSON, with every character that cannot be seen written as an escape."""
    return "".join(
        c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(value, ensure_ascii=False)
    )


def storable(text: str) -> str:
    """Postgres stores neither NUL nor half of a surrogate pair, so the run log shows their escapes."""
    return text.replace("\0", r"\0").encode(errors="backslashreplace").decode()


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last
