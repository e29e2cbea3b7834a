"""Fills in ${env:}, ${secret:}, ${ssm:}, ${var:} and ${each:}. A value is never scanned for references."""

import glob
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from urllib.parse import quote, urlsplit

from tablefeed.errors import RunError, UsageError
from tablefeed.extract.masking import CREDENTIAL_NAME, SURE_CREDENTIAL_NAME, Masker
from tablefeed.pipeline.remote import REFERENCE
from tablefeed.pipeline.variables import Value

DATA_KINDS = ("var", "each")  # the other kinds are the operator's own settings

_PAST_HOST = re.compile(r"[^:/?#]+://[^/?#]*[/?#]")
_SHORTEST_UNNAMED_SECRET = 6
_SHORTEST_BARE_KEY = 20  # a shorter `key=` is as likely the name of a field


def as_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


@dataclass(frozen=True)
class References:
    secrets: Callable[[str, str], str]
    variables: Mapping[str, Value]
    masker: Masker
    each: Mapping[str, str] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)  # the values filled in for var and each
    credentials: set[str] = field(default_factory=set)  # this source's own; the masker has every source's

    def with_each(self, values: Mapping[str, str]) -> "References":
        return replace(self, each=values, used={})

    def text(self, template: str, escape: Callable[[str], str] = str) -> str:
        return REFERENCE.sub(lambda found: escape(as_text(self._sent(found))), template)

    def identity(self, template: str) -> str:
        """For a user's name or an id. Records may hold it, so it is not masked there even if it is a secret."""
        return REFERENCE.sub(lambda found: as_text(self._value(found)), template)

    def public(self, template: str) -> str:
        """For a setting such as a host. Messages may show a value that it takes from the environment."""
        return REFERENCE.sub(lambda found: as_text(self._value(found, public=True)), template)

    def address(self, template: str) -> str:
        """For a setting that decides where credentials go, which no event may change."""
        if any(kind in DATA_KINDS for kind, _ in REFERENCE.findall(template)):
            raise UsageError(f"{template}: a variable cannot choose the server. Use ${{env:NAME}}.")
        return self.public(template).strip()

    def credential(self, label: str, template: str) -> str:
        """Masked even when it is written in the file or comes from a variable."""
        value = self.text(template)
        self.add_credential(label, value)
        return value

    def add_credential(self, label: str, value: str) -> None:
        self.masker.add(label, value)
        if value := value.strip():
            self.credentials.add(value)

    def guard(self, label: str, name: str, value: str) -> None:
        """Masks the value of a header, a parameter or a field of the body if its name suggests a credential."""
        is_data = value in self.used.values() or (name.lower() == "key" and len(value) < _SHORTEST_BARE_KEY)
        if SURE_CREDENTIAL_NAME.search(name) and not is_data:
            self.add_credential(label, value)
        elif CREDENTIAL_NAME.search(name):
            self.masker.add(label, value)

    def typed(self, template: str) -> Value:
        """A reference that stands alone keeps its value's type."""
        found = REFERENCE.fullmatch(template)
        return self._sent(found) if found else self.text(template)

    def url(self, template: str) -> str:
        url, done = "", 0
        for found in REFERENCE.finditer(template):
            url += template[done : found.start()]
            done = found.end()
            if not _PAST_HOST.match(url):
                url += self.address(found[0])
                self._guard_url(found, url)
                continue
            value = as_text(self._value(found))
            in_path, is_data = "?" not in url, found[1] in DATA_KINDS
            if in_path and is_data and not value.strip("."):
                raise UsageError(f'{found[0]} is "{value}", which cannot be part of a URL\'s path.')
            url += quote(value, safe="/:@" if in_path and not is_data else "")
        return url + template[done:]

    def pattern(self, template: str) -> str:
        """A path on a file server, where a variable cannot add a folder or a wildcard."""

        def piece(found: re.Match[str]) -> str:
            value = self.public(found[0])
            if found[1] not in DATA_KINDS:
                return value
            if re.search(r"[/\\]", value) or not value.strip(".") or not value.isprintable():
                raise UsageError(f"{found[0]} is {value!r}, which cannot be part of a file's name.")
            return glob.escape(value)

        return REFERENCE.sub(piece, template)

    def _guard_url(self, found: re.Match[str], url: str) -> None:
        try:
            self.masker.add_url(found[0], url)
            if found[1] != "env":
                self.masker.add(f"{found[0]} host", urlsplit(url).hostname or "")
        except ValueError:
            raise UsageError(f"{found[0]} does not hold a valid URL.") from None

    def _sent(self, found: re.Match[str]) -> Value:
        """One key of a JSON secret may be an account's number, so only a whole secret is sure to be a credential."""
        value = self._value(found)
        if found[1] == "secret" and "#" not in found[2]:
            self.add_credential(found[0], as_text(value))
        return value

    def _value(self, found: re.Match[str], public: bool = False) -> Value:
        reference, kind, name = found[0], found[1], found[2]
        if kind in DATA_KINDS:
            values = self.variables if kind == "var" else self.each
            if name not in values:
                key = "variables" if kind == "var" else "each"
                raise UsageError(f"{reference} is not defined. Add {name} under {key}.")
            if name != "batch_time":
                self.used[reference] = as_text(values[name])
            return values[name]
        if kind != "env":
            value = self._secret(kind, name)
        elif name in os.environ:
            value = os.environ[name]
        else:
            raise UsageError(f"the environment variable {name} is not set.")
        may_be_secret = CREDENTIAL_NAME.search(name) or len(value) >= _SHORTEST_UNNAMED_SECRET
        if kind != "env" or (may_be_secret and not public):
            self.masker.add(reference, value)
            if SURE_CREDENTIAL_NAME.search(name):
                self.add_credential(reference, value)
        return value

    def _secret(self, kind: str, reference: str) -> str:
        name, _, key = reference.partition("#")
        value = self.secrets(kind, name)
        if not key:
            return value
        try:
            item = json.loads(value, parse_float=str)[key]
        except (ValueError, LookupError, TypeError):
            raise RunError(f"the secret {name} is not a JSON object with the key {key}.") from None
        return item if isinstance(item, str) else json.dumps(item)
