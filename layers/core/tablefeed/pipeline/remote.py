"""The `http:`, `sftp:` and `ftp:` sections of a source. Their references stay as written until extract."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveInt,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)

from tablefeed.pipeline.settings import Duration, JmesPath, Section, Texts

REFERENCE = re.compile(r"\$\{(env|secret|ssm|var|each):([^}]+)\}")

EMPTY_BODY = "empty body"  # for `ignore`

_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_BYTES = {"KB": 10**3, "MB": 10**6, "GB": 10**9}


def _text(text: str) -> str:
    if re.search(r"\$\{\w+:", REFERENCE.sub("", text)):
        raise ValueError("write a reference as ${env:NAME}, ${secret:NAME}, ${ssm:/PATH} or ${var:NAME}")
    return text


def _url(url: str) -> str:
    if not url.lower().startswith(("https://", "http://", "${")):
        raise ValueError("start the URL with https://")
    return url


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#%&'*+.^_`|~-]+", name):
        raise ValueError("a header's name has letters, digits and hyphens")
    return name


def _port(value: object) -> str:
    text = str(value)
    if not REFERENCE.fullmatch(text) and not (text.isdecimal() and 0 < int(text) < 65536):
        raise ValueError("give a number from 1 to 65535")
    return text


def _rate(value: object) -> float:
    if match := re.fullmatch(r"([1-9][0-9]*) ?(?:/|per ) ?(second|minute|hour)", str(value)):
        return int(match[1]) / _SECONDS[match[2]]
    raise ValueError("give a rate, such as 10 per second or 100 per minute")


def _size(value: object) -> int:
    if match := re.fullmatch(r"([1-9][0-9]*) ?([KMG]B)", str(value).upper()):
        return int(match[1]) * _BYTES[match[2]]
    raise ValueError("give a size, such as 500 MB or 2 GB")


def _overlap(value: object) -> timedelta | Decimal:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(value)):
        return Decimal(str(value))
    try:
        return TypeAdapter(Duration).validate_python(value)
    except ValueError:
        raise ValueError("give a length of time, such as 1 hour, or a number for a numeric field") from None


def _positive(length: timedelta) -> timedelta:
    if not length:
        raise ValueError("give more than 0 seconds")
    return length


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


_AS_TEXT = WithJsonSchema({"type": "string"})
_AS_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})

Text = Annotated[str, AfterValidator(_text), _AS_SCALAR]
Url = Annotated[str, AfterValidator(_text), AfterValidator(_url)]
Values = Annotated[
    list[Text], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=Text | list[Text])
]
HeaderName = Annotated[str, AfterValidator(_header_name)]
Where = Literal["query", "body"]


class Basic(Section):
    user: Text
    """The user's name."""
    password: Text = ""
    """The password. Leave it out for an API that takes a key as the user."""


class ApiKey(Section):
    value: Text
    """The key."""
    header: HeaderName | None = None
    """The header that carries it."""
    param: str | None = None
    """The query parameter that carries it."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.header) == bool(self.param):
            raise ValueError("give either header or param: where the key is sent")
        return self


class OAuth2(Section):
    token_url: Url
    """Where tokens are issued, by the client credentials grant."""
    client_id: Text
    """The client's id."""
    client_secret: Text
    """The client's secret."""
    scope: Text | None = None
    """The scopes to ask for, with spaces between them."""
    params: dict[str, Text] = Field(default={})
    """Further fields of the token request, such as audience."""
    in_: Literal["header", "body"] = Field("header", alias="in")
    """Where the token request carries the id and the secret."""


class Auth(Section):
    bearer: Text | None = None
    """A token for the Authorization header."""
    basic: Basic | None = None
    """A user and a password."""
    api_key: ApiKey | None = None
    """A key in a header or in the query."""
    oauth2: OAuth2 | None = None
    """OAuth2 client credentials. The token is renewed when it expires."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.bearer, self.basic, self.api_key, self.oauth2)) != 1:
            raise ValueError("give one of bearer, basic, api_key and oauth2")
        return self


class Paging(Section):
    by: Literal["link_header", "next_url", "cursor", "page_number", "offset", "none"]
    """How the next page is found. With none, the first reply is taken though it points to more."""
    next: JmesPath | None = None
    """For next_url and cursor: JMESPath to it in the reply."""
    param: str | None = None
    """The parameter that takes the position. By default cursor, page or offset."""
    in_: Where = Field("query", alias="in")
    """Where the parameter goes. In a JSON body, dots in its name reach into objects."""
    first: NonNegativeInt | None = None
    """The first page's number (1 by default) or offset (0)."""
    has_more: JmesPath | None = None
    """JMESPath to a flag in the reply that is false on the last page."""
    records: JmesPath | None = None
    """JMESPath to all of a page's records, when `select` keeps only some."""
    max_pages: PositiveInt = 10_000
    """A source with more pages fails."""

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if self.by in ("next_url", "cursor") and not self.next:
            raise ValueError(f"say where the reply holds it, such as  {{by: {self.by}, next: meta.next}}")
        unused = {
            "link_header": ("next", "param", "first"),
            "none": ("next", "param", "first", "has_more"),
            "next_url": ("param", "first"),
            "cursor": ("first",),
        }.get(self.by, ("next",))
        if given := [key for key in unused if getattr(self, key) is not None]:
            raise ValueError(f"paging by {self.by} takes no {given[0]}")
        return self


_PlainPaging = Literal["link_header", "page_number", "offset", "none"]  # the kinds that need no other key


def _paging(value: object) -> object:
    return {"by": value} if isinstance(value, str) else value


class Incremental(Section):
    field: JmesPath
    """The field of a record that grows: a number, a date or a timestamp."""
    param: str
    """The parameter that takes the greatest value so far."""
    in_: Where = Field("query", alias="in")
    """Where the parameter goes. In a JSON body, dots in its name reach into objects."""
    start: Text | None = None
    """The parameter's value on the first run. Without it, the first run leaves the parameter out."""
    overlap: Annotated[timedelta | Decimal, PlainValidator(_overlap), _AS_SCALAR] | None = None
    """How far to reach back for late records: a length of time, or a number for a numeric field."""
    format: str | None = None
    """How the field is written, unless it is ISO 8601: such as %d/%m/%Y, unix seconds, or the word text."""


class Remote(Section):
    timeout: Annotated[Duration, AfterValidator(_positive)] = Field(
        default_factory=lambda: timedelta(seconds=60)
    )
    """The longest silence from the server; 60 seconds by default."""
    retries: NonNegativeInt = 6
    """Further tries after a failure that may pass."""
    backoff: Duration = Field(default_factory=lambda: timedelta(seconds=0.25))
    """The wait before the first retry, 0.25 seconds by default. It doubles each time."""
    max_size: Annotated[int, PlainValidator(_size), _AS_TEXT] = Field(default_factory=lambda: _size("5 GB"))
    """The largest reply or file; 5 GB by default."""


class Http(Remote):
    url: Url
    """The address."""
    method: Literal["GET", "POST", "PUT"] | None = None
    """GET by default, or POST when there is a body or a form."""
    headers: dict[HeaderName, Text] = Field(default={})
    """Sent only to the URL's own origin."""
    query: dict[str, Values] = Field(default={})
    """Query parameters. A list repeats the parameter."""
    body: Any = None
    """Keys and values or a list, sent as JSON; or text, sent as it is."""
    form: dict[str, Text] | None = None
    """Fields of a URL-encoded form."""
    auth: Auth | None = None
    """How to sign in."""
    paging: (
        Annotated[Paging, BeforeValidator(_paging, json_schema_input_type=_PlainPaging | Paging)] | None
    ) = None
    """How to get every page."""
    ignore: Texts = []
    """Paths in the reply and headers that only look like a failure or like a sign of more pages."""
    incremental: Incremental | None = None
    """Ask only for the records that changed since the last batch."""
    each: dict[str, Values] = Field(default={})
    """Lists by name. The request is made for each value, which ${each:NAME} stands for."""
    parallel: Annotated[int, Field(ge=1, le=64)] = 10
    """How many values of `each` are fetched at once."""
    rate_limit: Annotated[float, PlainValidator(_rate), _AS_TEXT] | None = None
    """The most requests, such as 10 per second."""
    ca_file: Text | None = None
    """PEM certificates to trust in place of the system's, beside the pipeline file."""

    @model_validator(mode="after")
    def _body_fits(self) -> Self:
        if self.body is not None and self.form is not None:
            raise ValueError("give either body or form")
        in_body = any(section and section.in_ == "body" for section in (self.paging, self.incremental))
        if in_body and not isinstance(self.body, dict) and self.form is None:
            raise ValueError("in: body needs a body of keys and values, or a form")
        return self


class FileServer(Remote):
    host: Text
    """The server's name or address."""
    port: Annotated[str, PlainValidator(_port), _AS_SCALAR] | None = None
    """The protocol's usual port by default."""
    path: Text
    """A file, or a pattern with *, ? and [] in any of its parts."""
    take: Literal["new", "all"] = "new"
    """Take only new and changed files, or all matching files on every run."""
    settle: Duration = Field(default_factory=lambda: timedelta(seconds=10))
    """How long a file must be unchanged to count as complete; 10 seconds by default."""
    marker: str | None = None
    """Take a file only when one with this ending added to its name, such as .done, is beside it."""


class Sftp(FileServer):
    user: Text
    """The user's name."""
    password: Text | None = None
    """The user's password."""
    private_key: Text | None = None
    """The text of an Ed25519, ECDSA or RSA private key."""
    passphrase: Text | None = None
    """Unlocks the private key."""
    host_key: Values
    """The server's public key as ssh-keyscan prints it, or its SHA256: fingerprint. A list allows several."""

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if self.password is None and self.private_key is None:
            raise ValueError("give password or private_key")
        return self


class Ftp(FileServer):
    user: Text = "anonymous"
    """The user's name."""
    password: Text = ""
    """The user's password."""
    tls: Literal["explicit", "implicit", "none"] = "explicit"
    """With none, the password and the files travel unencrypted."""
    ca_file: Text | None = None
    """PEM certificates to trust in place of the system's, beside the pipeline file."""
