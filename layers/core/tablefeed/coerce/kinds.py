"""Guesses what kind of value a cell holds. Used to find headers and write notes, never to choose a type."""

import re

_KINDS = re.compile(
    r"(?P<date>\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?|\d{1,2}[ -][a-z]{3,9}[ -]\d{2,4}"
    r"|[a-z]{3,9}\.? \d{1,2}, \d{4}.*|\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)"
    r"|(?P<number>[-+−(]?[$€£]?[.,]?\d[\d.,'\u00a0\u202f ]*+(?:e[-+]?\d+)?[-%)€]?)"
    r"|(?P<boolean>true|false)|(?P<email>[^@\s]+@[^@\s.]+\.\S+)|(?P<uuid>[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
    r"|(?P<missing>n/a|null|nan|-+|#\S+[!?]|#n/a)",
    re.I,
)


def kind_of(cell: str) -> str | None:
    """Returns date, number, boolean, email, uuid or missing; None for ordinary text."""
    match = _KINDS.fullmatch(cell) if len(cell) < 80 else None
    return match.lastgroup if match else None
