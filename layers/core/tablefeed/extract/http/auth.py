"""Signs a source's requests, and renews an OAuth2 token when it runs out."""

import itertools
import json
import math
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from tablefeed.errors import RunError
from tablefeed.extract.http.client import Client, Refused, Reply
from tablefeed.extract.http.request import FORM, Request, header_value, web_address
from tablefeed.extract.references import References
from tablefeed.extract.retry import Setback
from tablefeed.pipeline.remote.http import Auth, OAuth2

Send = Callable[[Request, str], Reply]  # one try, given the request and the source's own URL

_SHARE_OF_LIFETIME = 0.9
_RENEWALS = 2  # under parallel requests, even a new token may be replaced before it is used


def signed_sender(auth: Auth | None, references: References, client: Client) -> Send:
    if auth and auth.oauth2:
        return _TokenSender(auth.oauth2, references, client).send
    sign = _signer(auth, references)
    return lambda request, home: client.send(request, home, sign)


def _signer(auth: Auth | None, references: References) -> Callable[[Request], Request]:
    name = "Authorization"
    if auth is None:
        return lambda request: request
    if auth.basic:
        password = references.credential("password", auth.basic.password)
        # With no password, the user is the key.
        user = auth.basic.user
        user = references.identity(user) if password else references.credential("key", user)
        value = _basic(user, password, references)
    elif auth.api_key:
        key = references.credential("key", auth.api_key.value).strip()
        if param := auth.api_key.param:
            return lambda request: request.with_param(param, key)
        name = str(auth.api_key.header)
        value = header_value(name, key)
    else:
        value = "Bearer " + header_value("bearer", references.credential("bearer", auth.bearer or ""))
    return lambda request: request.with_header(name, value)


def _basic(user: str, password: str, references: References) -> str:
    encoded = b64encode(f"{user}:{password}".encode()).decode()
    references.add_credential("basic", encoded.rstrip("="))
    return f"Basic {encoded}"


class _TokenSender:
    def __init__(self, settings: OAuth2, references: References, client: Client) -> None:
        self._client = client
        self._references = references
        client_id = references.identity(settings.client_id)
        secret = references.credential("client secret", settings.client_secret)
        fields = {"grant_type": "client_credentials", **settings.params}
        if settings.scope:
            fields["scope"] = settings.scope
        form = {name: references.identity(value) for name, value in fields.items()}
        headers = {"content-type": FORM, "accept": "application/json"}
        if settings.in_ == "body":
            form |= {"client_id": client_id, "client_secret": secret}
        else:
            headers["authorization"] = _basic(quote(client_id, safe=""), quote(secret, safe=""), references)
        url = web_address("token_url", settings.token_url, references)
        self._token_request = Request("POST", url, headers, form)
        self._lock = threading.Lock()
        self._token = ""
        self._expires = -math.inf
        self._has_worked = False

    def send(self, request: Request, home: str) -> Reply:
        token = self._current()
        for renewals in itertools.count():
            sign = partial(Request.with_header, name="authorization", value=f"Bearer {token}")
            try:
                reply = self._client.send(request, home, sign)
                break
            except Refused as refusal:
                if refusal.status != 401 or (renewals == _RENEWALS and not self._has_worked):
                    raise
                if renewals == _RENEWALS:
                    raise Setback(str(refusal).rstrip(".")) from None
            token = self._current(refused=token)
        self._has_worked = True
        return reply

    def _current(self, refused: str | None = None) -> str:
        with self._lock:
            if self._token == refused or time.monotonic() >= self._expires:
                self._renew()
            return self._token

    def _renew(self) -> None:
        asked = time.monotonic()
        try:
            reply = self._client.send(self._token_request, self._token_request.url, lambda request: request)
        except Refused as refusal:
            raise RunError(f"no OAuth2 token was issued: {refusal}") from None
        try:
            grant = json.loads(reply.path.read_bytes())
            token, lifetime = grant["access_token"].strip(), float(grant.get("expires_in") or math.inf)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RunError("the reply from token_url holds no access_token. Check token_url.") from None
        finally:
            reply.path.unlink()
        self._references.add_credential("access token", token)
        self._token = header_value("the access token", token)
        self._expires = asked + lifetime * _SHARE_OF_LIFETIME
