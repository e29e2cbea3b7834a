"""The `http:` section of a source."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveInt,
    model_validator,
)

from tablefeed.pipeline.remote import Cursor, Incremental, Remote, Text, Values, Where, checked_references
from tablefeed.pipeline.settings import AS_TEXT, JmesPath, Section, Texts

EMPTY_BODY = "empty body"  # for `ignore`

_SECONDS = {"second": 1, "minute": 60, "hour": 3600}


def _url(url: str) -> str:
    if not url.lower().startswith(("https://", "http://", "${")):
        raise ValueError("start the URL with https://")
    return url


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#%&'*+.^_`|~-]+", name):
        raise ValueError("a header's name has letters, digits and hyphens")
    return name


def _rate(value: object) -> float:
    if match := re.fullmatch(r"([1-9][0-9]*) ?(?:/|per ) ?(second|minute|hour)", str(value)):
        return int(match[1]) / _SECONDS[match[2]]
    raise ValueError("give a rate, such as 10 per second or 100 per minute")


Url = Annotated[str, AfterValidator(checked_references), AfterValidator(_url)]
HeaderName = Annotated[str, AfterValidator(_header_name)]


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


def _paging(value: object) -> object:
    return {"by": value} if isinstance(value, str) else value


_PagingName = Literal["link_header", "page_number", "offset", "none"]  # the kinds that need no other key
_PagingOrName = Annotated[Paging, BeforeValidator(_paging, json_schema_input_type=_PagingName | Paging)]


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
    paging: _PagingOrName | None = None
    """How to get every page."""
    ignore: Texts = []
    """Paths in the reply and headers that only look like a failure or like a sign of more pages."""
    incremental: Incremental | None = None
    """Ask only for the records that changed since the last batch."""
    each: dict[str, Values] = Field(default={})
    """Lists by name. The request is made for each value, which ${each:NAME} stands for."""
    parallel: Annotated[int, Field(ge=1, le=64)] = 10
    """How many values of `each` are fetched at once."""
    rate_limit: Annotated[float, PlainValidator(_rate), AS_TEXT] | None = None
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

    always_answers: ClassVar[bool] = True

    @property
    def identity(self) -> list[object]:
        start = self.incremental and self.incremental.start
        return [self.url, self.query, self.body, self.form, self.each, start]

    @property
    def incremental_settings(self) -> Incremental | None:
        return self.incremental

    @property
    def has_several_cursors(self) -> bool:
        return bool(self.each)

    def started_afresh(self, before: Cursor, after: Cursor, parts: int) -> bool:
        """Each `incremental.start`, and each set of variables, is stored under a key of its own."""
        return bool(after.get("sweeps", {}).keys() - before.get("sweeps", {}).keys())
