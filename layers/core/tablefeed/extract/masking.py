"""Knows a run's secrets, and keeps them out of whatever is shown or stored."""

import html
import json
import re
import threading
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

MASK = "***"
CREDENTIAL_NAME = re.compile(
    r"key(?!word)|token|secret|pass|pwd|auth(?!or(?!i))|\bsig|cred(?!it)|cookie|session", re.IGNORECASE
)
# Stricter, because these values are also masked in the data: `sort_key` and `project_key` must not match.
SURE_CREDENTIAL_NAME = re.compile(
    r"((^|[#/]|(api|access|app|auth|secret|license|subscription|functions)[-_]?)key"
    r"|(?<!page)(?<!page_)(?<!next)(?<!next_)token|secret|password|pwd|authorization)$",
    re.IGNORECASE,
)

_SHORT = 6  # anything shorter turns up inside other words by chance
_LONG_SEGMENT = 12


class Masker:
    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}  # by a label that is the same on every run
        self._lock = threading.Lock()

    def add(self, label: str, secret: str) -> None:
        """Registers the secret in each spelling that a server might echo."""
        if secret := secret.strip():
            in_json = json.dumps(secret)[1:-1]
            spellings = (
                secret,
                quote(secret, safe=""),
                quote(secret),
                quote_plus(secret),
                in_json,
                in_json.replace("/", r"\/"),
                html.escape(secret),
                repr(secret)[1:-1],
            )
            with self._lock:
                while self._spellings.get(f"{label}/0", secret) != secret:
                    label += "+"  # taken by another source or an older token, which stays masked too
                self._spellings.update({f"{label}/{index}": text for index, text in enumerate(spellings)})

    def add_url(self, label: str, url: str) -> None:
        """Registers the pieces of a URL that may be credentials."""
        parts = urlsplit(url)
        self.add(f"{label} password", parts.password or "")
        for index, segment in enumerate(parts.path.split("/")):
            if len(segment) >= _LONG_SEGMENT and "." not in segment:
                self.add(f"{label} path {index}", segment)
        for index, (name, value) in enumerate(parse_qsl(parts.query)):
            if CREDENTIAL_NAME.search(name) or len(value) >= _LONG_SEGMENT:
                self.add(f"{label} query {index}", value)

    def mask(self, text: str) -> str:
        return self._pattern().sub(MASK, text)

    def finds(self, text: str) -> bool:
        return self._pattern().search(text) is not None

    def shown(self, text: str, limit: int = 200) -> str:
        """A server's text as one short, harmless line. Masking comes first, as a cut may split a secret."""
        line = " ".join("".join(c if c.isprintable() else " " for c in self.mask(text)).split())
        return line if len(line) <= limit else f"{line[:limit]}…"

    def conceal(self, text: str) -> list[str]:
        """Splits text at its secrets so that it can be stored. Items at odd indexes are the secrets' labels."""
        labels = {spelling.lower(): label for label, spelling in reversed(self._spellings.copy().items())}
        pieces = self._pattern().split(text)
        pieces[1::2] = [labels.get(found.lower(), "") for found in pieces[1::2]]
        return pieces

    def reveal(self, pieces: list[str]) -> str | None:
        """Undoes `conceal`; None when this run does not know one of the secrets."""
        if any(label not in self._spellings for label in pieces[1::2]):
            return None
        return "".join(self._spellings[piece] if index % 2 else piece for index, piece in enumerate(pieces))

    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(set(self._spellings.copy().values()), key=lambda text: (-len(text), text))
        options = [
            re.escape(text) if len(text) >= _SHORT else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
            for text in longest_first
        ]
        return re.compile(f"({'|'.join(options) or '(?!)'})", re.IGNORECASE)
