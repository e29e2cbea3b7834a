"""An HTTP request, with its references filled in."""

import html
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from tablefeed.errors import UsageError
from tablefeed.extract.masking import SURE_CREDENTIAL_NAME
from tablefeed.extract.references import References, as_text
from tablefeed.pipeline.remote import Where
from tablefeed.pipeline.remote.http import Http
from tablefeed.selection import to_json

FORM = "application/x-www-form-urlencoded"

_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str | None:
    """None for anything but a web address. It uses urllib3's parser, to agree with what connects."""
    try:
        parts = parse_url(url)
    except LocationParseError:
        return None
    if parts.scheme not in _PORTS or not parts.host:
        return None
    port = "" if parts.port in (None, _PORTS[parts.scheme]) else f":{parts.port}"
    return f"{parts.scheme}://{parts.host}{port}"


@dataclass(frozen=True, repr=False)
class Request:
    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    body: Any = None  # text, or values to send as JSON or as a form

    def with_param(self, name: str, value: object, where: Where = "query") -> "Request":
        if where == "body":
            path = [name] if self._is_form else name.split(".")
            return replace(self, body=_with_item(self.body, path, value))
        parts = urlsplit(self.url)
        # The other parameters keep their exact spelling, which a signature may cover.
        pairs = [pair for pair in parts.query.split("&") if pair and unquote_plus(pair.split("=")[0]) != name]
        values = value if isinstance(value, list) else [value]
        pairs += [urlencode({name: as_text(item)}, quote_via=quote) for item in values]
        return replace(self, url=parts._replace(query="&".join(pairs)).geturl())

    def with_header(self, name: str, value: str) -> "Request":
        return replace(self, headers=self.headers | {name.lower(): value})

    def content(self) -> bytes | None:
        if self.body is None:
            return None
        if isinstance(self.body, str):
            return self.body.encode()
        if self._is_form:
            return urlencode({name: as_text(value) for name, value in self.body.items()}).encode()
        return to_json(self.body).encode()

    @property
    def _is_form(self) -> bool:
        return self.headers.get("content-type", "").startswith(FORM)


def build_request(http: Http, references: References) -> Request:
    headers = {name.lower(): _header(name, value, references) for name, value in http.headers.items()}
    body = http.body if http.form is None else http.form
    if isinstance(body, str):
        body = references.text(body, _escape_for(headers.get("content-type", "")))
    elif body is not None:
        headers.setdefault("content-type", "application/json" if http.form is None else FORM)
        body = _filled(body, references)
    method = http.method or ("GET" if body is None else "POST")
    request = Request(method, web_address("url", http.url, references), headers, body)
    for name, values in http.query.items():
        request = request.with_param(name, [references.text(value) for value in values])
    for pair in urlsplit(request.url).query.split("&"):
        name, _, value = pair.partition("=")
        if len(value) >= 8:
            references.guard(f"query {name}", name, unquote_plus(value))
    return request


def web_address(key: str, template: str, references: References) -> str:
    url = references.url(template)
    if not origin_of(url):
        raise UsageError(f"{key} is not a web address. It must be like https://api.example.com/orders.")
    if parse_url(url).auth:
        raise UsageError(f"{key} holds a user or a password. Move them to  auth: {{basic: …}}.")
    return url


def header_value(name: str, value: str) -> str:
    value = value.strip()  # a stored secret often ends in a line break
    if not (value.isascii() and value.isprintable()):
        raise UsageError(f"the value of {name} holds a line break or a character outside ASCII.")
    return value


def _header(name: str, template: str, references: References) -> str:
    value = header_value(name, references.text(template))
    if value:
        references.guard(f"header {name}", name, value.split()[-1])
    return value


def _escape_for(content_type: str) -> Callable[[str], str]:
    if "json" in content_type or "graphql" in content_type:
        return lambda text: json.dumps(text)[1:-1]
    if "xml" in content_type:
        return html.escape
    return (lambda text: quote(text, safe="")) if content_type.startswith(FORM) else str


def _filled(value: Any, references: References) -> Any:
    if isinstance(value, dict):
        filled = {key: _filled(item, references) for key, item in value.items()}
        for key, item in filled.items():
            if isinstance(item, str) and SURE_CREDENTIAL_NAME.search(str(key)) and len(item) >= 8:
                references.guard(f"body {key}", key, item)
        return filled
    if isinstance(value, list):
        return [_filled(item, references) for item in value]
    return references.typed(value) if isinstance(value, str) else value


def _with_item(body: Any, path: list[str], value: object) -> Any:
    if not path:
        return value
    items = body if isinstance(body, dict) else {}
    return items | {path[0]: _with_item(items.get(path[0]), path[1:], value)}
