import logging
import traceback
from base64 import b64encode
from itertools import count
from urllib.parse import parse_qsl, quote

import pytest

from tablefeed.errors import PassingError, RunError
from tests.extract.api_server import Answer, unreliable
from tests.extract.http.test_paging import IDS, paged

SECRET = "planted/s3cr+t&9"
TOKEN = "issued-t0ken"
BASIC = b64encode(f"ann:{SECRET}".encode()).decode()
OAUTH = {"token_url": "${env:TOKEN_URL}", "client_id": "ann", "client_secret": "${secret:api#key}"}
KINDS = {
    "bearer": ({"bearer": "${secret:api#key}"}, "authorization", f"Bearer {SECRET}"),
    "basic": ({"basic": {"user": "ann", "password": "${ssm:/api}"}}, "authorization", f"Basic {BASIC}"),
    "header": ({"api_key": {"header": "X-Api", "value": "${env:PLANTED}"}}, "x-api", SECRET),
    "param": ({"api_key": {"param": "k", "value": SECRET}}, "k", SECRET),
    "oauth2": ({"oauth2": OAUTH}, "authorization", f"Bearer {TOKEN}"),
}
each_kind = pytest.mark.parametrize(("auth", "name", "proof"), KINDS.values(), ids=KINDS)


@pytest.fixture(autouse=True)
def issuer(feed, serve, monkeypatch):
    feed.secrets = {"secret:api": f'{{"key": "{SECRET}"}}', "ssm:/api": SECRET}
    issuer = serve(lambda seen: {"access_token": TOKEN})
    monkeypatch.setenv("PLANTED", SECRET)
    monkeypatch.setenv("TOKEN_URL", issuer.url)
    return issuer


def assert_clean(text):
    for piece in ("planted", "s3cr", TOKEN, BASIC[:12]):
        assert piece not in text


@each_kind
def test_every_record_comes_once_from_an_unreliable_api(feed, serve, auth, name, proof):
    def guarded(seen):
        return paged(seen) if (seen.headers | seen.query).get(name) == proof else Answer(status=401)

    feed.write("data", http={"url": serve(unreliable(guarded)).url, "auth": auth, "paging": "link_header"})
    assert feed.run().ids == IDS
    assert_clean(feed.batch.to_manifest().decode())


@each_kind
@pytest.mark.parametrize("status", [400, 500])
def test_an_echoed_secret_reaches_no_error_or_log(feed, serve, caplog, capfd, auth, name, proof, status):
    caplog.set_level(logging.DEBUG)
    api = serve(lambda seen: Answer(f"\x1b[2Jbad {seen.target} {seen.headers.get(name)}".encode(), status))
    with pytest.raises((RunError, PassingError), match=r"bad /.*\*\*\*") as raised:
        feed.write(http={"url": api.url, "auth": auth}).run()
    assert raised.value.__context__ is None
    assert "\x1b" not in str(raised.value)
    assert_clean("".join([*traceback.format_exception(raised.value), caplog.text, *capfd.readouterr()]))


@each_kind
@pytest.mark.parametrize("status", [200, 302, 307])
def test_credentials_stay_at_their_origin(feed, serve, auth, name, proof, status):
    other = serve(lambda seen: [{"id": 2}])
    pointers = {"Location": other.url, "Link": f"<{other.url}>; rel=next"}
    api = serve(lambda seen: Answer([{"id": 1}], status, pointers))
    http = {"url": api.url, "auth": auth, "headers": {"X-Own": "${ssm:/api}"}, "paging": "link_header"}
    assert feed.write(http=http).run().ids[-1] == 2
    assert_clean(repr(other.seen))


@pytest.mark.parametrize("carrier", ["url", "body"])
def test_a_redirect_that_would_hand_over_a_secret_is_refused(feed, serve, carrier):
    other = serve(lambda seen: [])
    api = serve(lambda seen: Answer(status=307, headers={"Location": other.url + seen.target}))
    with pytest.raises(RunError, match="body or a secret"):
        feed.write(http={"url": api.url, "query" if carrier == "url" else "body": {"k": "${ssm:/api}"}}).run()
    assert other.seen == []


@pytest.mark.parametrize("reference", ["${env:URL}", "${secret:url}"])
def test_a_secret_inside_a_url_is_masked(feed, serve, monkeypatch, reference):
    api = serve(lambda seen: Answer(f"no {seen.path} for {seen.query}".encode(), 404))
    feed.secrets["secret:url"] = url = f"{api.url}/hooks/planted-path-piece?k={quote(SECRET, safe='')}"
    monkeypatch.setenv("URL", url)
    with pytest.raises(RunError, match="404 Not Found") as raised:
        feed.write(http={"url": reference}).run()
    assert_clean(str(raised.value))


def test_a_secret_at_the_end_of_an_excerpt_is_not_half_shown(feed, serve):
    api = serve(lambda seen: Answer(b"x" * 190 + SECRET.encode() + b"y" * 500, 400))
    with pytest.raises(RunError) as raised:
        feed.write(http={"url": api.url, "auth": {"bearer": SECRET}}).run()
    assert_clean(str(raised.value))
    assert len(str(raised.value)) < 400


@pytest.mark.parametrize("grant", [{}, {"expires_in": 0.000001}], ids=["refused", "expired"])
def test_a_token_is_renewed(feed, serve, issuer, grant):
    numbers, spent = count(), set()
    issuer.answer = lambda seen: {"access_token": f"token-{next(numbers)}"} | grant

    def one_use(seen):
        is_spent = seen.headers["authorization"] in spent
        spent.add(seen.headers["authorization"])
        return Answer(status=401) if is_spent else paged(seen)

    api = serve(one_use)
    auth = {"oauth2": OAUTH | {"in": "body", "scope": "read all"}}
    assert feed.write("data", http={"url": api.url, "auth": auth, "paging": "link_header"}).run().ids == IDS
    assert len(api.seen) == (3 if grant else 5)
    assert dict(parse_qsl(issuer.seen[0].body.decode())) == {
        "grant_type": "client_credentials",
        "scope": "read all",
        "client_id": "ann",
        "client_secret": SECRET,
    }
    assert not any(b"token-" in path.read_bytes() for path in (feed.folder / "raw").iterdir())


def test_a_token_that_never_works_is_final(feed, serve):
    with pytest.raises(RunError, match="401 Unauthorized"):
        feed.write(http={"url": serve(lambda seen: Answer(status=401)).url, "auth": {"oauth2": OAUTH}}).run()


def test_a_missing_key_of_a_json_secret_is_named(feed, issuer):
    with pytest.raises(RunError, match="api is not a JSON object with the key other"):
        feed.write(http={"url": issuer.url, "auth": {"bearer": "${secret:api#other}"}}).run()
