"""A credential that a successful reply repeats is masked before the reply is stored. Nothing else is."""

import gzip
import json
from base64 import b64decode, b64encode
from urllib.parse import quote

import pytest

from tablefeed.errors import RunError
from tablefeed.extract.http import echoes
from tests.extract.api_server import Answer
from tests.extract.http.test_last_pages import zipped

KEY = "planted/k3y+with&signs"
AUTH = {"auth": {"api_key": {"param": "k", "value": KEY}}}


def fetch(feed, serve, answer, select=None, read=None, **settings):
    return feed.write(select, read=read, http={"url": serve(lambda seen: answer).url} | settings).run()


@pytest.mark.parametrize(
    "settings",
    [
        AUTH,
        {"auth": {"bearer": "${env:ANY_NAME}"}},
        {"auth": {"basic": {"user": "${ssm:/any}"}}},
        {"headers": {"X-Api-Key": KEY}},
        {"headers": {"Authorization": "Token ${env:ANY_NAME}"}},
        {"query": {"access_token": KEY}},
        {"query": {"appid": "${secret:any}"}},
        {"query": {"k": "${env:SHOP_API_KEY}"}},
        {"body": {"login": {"password": KEY}}},
    ],
    ids=str,
)
def test_a_credential_is_masked_however_it_was_sent(feed, serve, monkeypatch, settings):
    feed.secrets = {"secret:any": KEY, "ssm:/any": KEY}
    monkeypatch.setenv("ANY_NAME", KEY)
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    feed = fetch(feed, serve, [{"id": 1, "you": f"sent {KEY}."}], **settings)
    assert feed.contents == [b'[{"id": 1, "you": "sent ***."}]']
    assert "repeats a credential" in feed.notes


@pytest.mark.parametrize(
    "spelling",
    [
        quote(KEY, safe=""),
        quote(quote(KEY, safe="")),
        KEY.replace("/", "%2f"),
        KEY.replace("/", r"\/").replace("&", r"\u0026").replace("+", r"\u002B"),
        KEY.replace("&", "&amp;"),
    ],
)
def test_it_is_found_in_any_escape(feed, serve, spelling):
    assert fetch(feed, serve, f"a\n{spelling}\n".encode(), **AUTH).contents == [b"a\n***\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_it_is_found_across_chunks_and_all_else_is_kept(feed, serve, monkeypatch, encoding):
    monkeypatch.setattr(echoes, "CHUNK_BYTES", 5)
    text = "".join(f"{'é' * width},{KEY}\r\n" for width in range(0, 700, 67)) + KEY
    feed = fetch(feed, serve, text.encode(encoding), read={"encoding": encoding}, **AUTH)
    assert feed.contents == [text.replace(KEY, "***").encode(encoding)]


@pytest.mark.parametrize("pack", [gzip.compress, zipped])
def test_it_is_found_inside_archives_and_base64(feed, serve, pack):
    packed, masked = pack(f"a\n{KEY}\n".encode()), b"a\n***\n"
    assert fetch(feed, serve, packed, **AUTH).contents == [masked]
    (content,) = fetch(feed, serve, b64encode(packed), read={"base64": True}, **AUTH).contents
    assert b64decode(content) == masked
    body = b'{"n": 1.10, "you": "%s", "d": "%s"}' % (KEY.encode(), b64encode(packed))
    (content,) = fetch(feed, serve, body, "d", {"base64": True}, **AUTH).contents
    assert content == b'{"n":1.10,"you":"***","d":"%s"}' % b64encode(masked)


def test_a_next_link_is_followed_with_the_key_that_the_stored_page_lacks(feed, serve):
    def answer(seen):
        link = None if "p" in seen.query else f"/?p=2&api_key={quote(KEY, safe='')}"
        return {"d": [{"id": 1}], "next": link} if seen.query["api_key"] == KEY else Answer(status=401)

    http = {"url": serve(answer).url, "query": {"api_key": KEY}, "paging": {"by": "next_url", "next": "next"}}
    assert feed.write("d", http=http).run().ids == [1, 1]
    assert json.loads(feed.contents[0])["next"] == "/?p=2&api_key=***"


def test_settings_that_are_no_credentials_stay_in_the_data(feed, serve, monkeypatch):
    values = ["eu-central-1", "PROJ-2026", "quarterly-reports", "created_at", "AC-0123456789", "tenant-0815"]
    monkeypatch.setenv("REGION", values[0])
    monkeypatch.setenv("PROJECT_KEY", values[1])
    feed.secrets = {"secret:user": values[4], "ssm:/tenant": values[5], "secret:db": '{"name": "shop-0001"}'}
    body = gzip.compress(json.dumps([{"all": [*values, "shop-0001", "0xabc123def456"]}]).encode())
    monkeypatch.setenv(
        "URL", f"{serve(lambda seen: body).url}/{values[2]}?sort_key={values[3]}&key={values[3]}"
    )
    query = {"r": "${env:REGION}", "p": "${env:PROJECT_KEY}", "t": "${ssm:/tenant}", "s": "${secret:db#name}"}
    http = {"url": "${env:URL}", "query": query | {"token": "${var:coin}"}}
    auth = {"basic": {"user": "${secret:user}", "password": KEY}}
    feed.write(defaults={"coin": "0xabc123def456"}, http=http | {"auth": auth}).run()
    assert (feed.contents, feed.notes) == ([body], "")


@pytest.mark.parametrize("key", ["demo", "password", "12345678"])
def test_a_key_that_could_be_data_is_masked_only_after_a_label(feed, serve, key):
    feed = fetch(feed, serve, [{"a": key, "apiKey": key, "url": f"/?key={key}&b=1"}], auth={"bearer": key})
    assert json.loads(feed.contents[0]) == [{"a": key, "apiKey": "***", "url": "/?key=***&b=1"}]


def test_a_binary_table_is_refused_and_not_damaged(feed, serve):
    with pytest.raises(RunError, match="cannot be masked"):
        fetch(feed, serve, b"PAR1\x15\xff" + KEY.encode(), **AUTH)


def test_the_search_ends_at_the_size_limit(feed, serve):
    with pytest.raises(RunError, match=r"unpacks to more than 100,000 bytes\. Raise max_size"):
        fetch(feed, serve, gzip.compress(bytes(10**6)), max_size="100 KB", **AUTH)
