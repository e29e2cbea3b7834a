import gzip
import json
import subprocess
import sys
import threading
import time
from datetime import date
from email.utils import formatdate

import pytest

from tablefeed.errors import PassingError, RunError, UsageError
from tests.extract.api_server import Answer, unreliable

GZIP = {"Content-Encoding": "gzip"}


def test_a_variable_is_only_ever_a_value(feed, serve):
    api, hostile = serve(lambda seen: []), '../x?y=1&z#"${env:HOME}'
    http = {"url": api.url + "/a/${var:v}/b?fixed=1", "query": {"q": "${var:v}", "tag": ["a", "b"]}}
    feed.write(defaults={"v": "x"}, http=http).run(v=hostile)
    assert api.seen[0].path == "/a/..%2Fx%3Fy%3D1%26z%23%22%24%7Benv%3AHOME%7D/b"
    assert api.seen[0].query == {"fixed": "1", "q": hostile, "tag": "b"}
    assert api.seen[0].target.endswith("tag=a&tag=b")

    http = {"url": api.url, "headers": {"Content-Type": "application/json"}, "body": '{"q": "${var:v}"}'}
    feed.write(defaults={"v": "x"}, http=http).run(v=hostile)
    assert json.loads(api.seen[1].body) == {"q": hostile}


@pytest.mark.parametrize(
    ("ending", "more", "value", "message"),
    [
        ("${var:v}/a", {}, "0", "cannot choose the server"),
        ("/a/${var:v}/b", {}, "..", "cannot be part of a URL's path"),
        ("/", {"headers": {"X-A": "${var:v}"}}, "a\r\nX-B: 1", "line break"),
        ("/${var:other}", {}, "a", "Add other under variables"),
        ("/${env:TABLEFEED_UNSET}", {}, "a", "TABLEFEED_UNSET is not set"),
        ("/", {"each": {"n": [1, 2]}}, "a", "each.n is not used"),
        ("/${each:n}", {"each": {"n": ["fine", ".."]}}, "a", "cannot be part"),
    ],
)
def test_a_bad_reference_is_found_before_any_request(feed, serve, ending, more, value, message):
    api = serve(lambda seen: [])
    with pytest.raises(UsageError, match=f"Source things: .*{message}"):
        feed.write(defaults={"v": "x"}, http={"url": api.url + ending} | more).run(v=value)
    assert api.seen == []


def test_a_body_keeps_its_types_and_digits(feed, serve):
    api = serve(lambda seen: [])
    body = {"n": "${var:n}", "on": True, "day": date(2026, 1, 2), "zip": "007", "list": [None]}
    feed.write(defaults={"n": 1}, http={"url": api.url, "body": body}).run(n="0.10000000000000000001")
    assert api.seen[0].method == "POST"
    assert (
        api.seen[0].body
        == b'{"n":0.10000000000000000001,"on":true,"day":"2026-01-02","zip":"007","list":[null]}'
    )


def test_a_list_is_fetched_ten_at_a_time_and_kept_in_order(feed, serve):
    barrier = threading.Barrier(10, timeout=10)

    def answer(seen):
        barrier.wait()
        return [{"id": int(seen.path[1:])}]

    feed.write(http={"url": serve(answer).url + "/${each:n}", "each": {"n": list(range(20))}, "retries": 0})
    assert feed.run().ids == list(range(20))
    assert feed.names[3] == "things n=3"


def test_one_failure_stops_the_other_requests(feed, serve):
    api = serve(lambda seen: Answer(status=404) if seen.path == "/b" else Answer([1, 2], fault="stall"))
    with pytest.raises(RunError, match=r"n=b: .* 404"):
        feed.write(http={"url": api.url + "/${each:n}", "each": {"n": ["a", "b"]}, "timeout": "1 hour"}).run()


def test_a_skipped_source_is_not_resolved_and_keeps_its_cursor(feed):
    feed.cursors = {"things": {"kept": 1}}
    feed.write(http={"url": "${env:TABLEFEED_UNSET}"}).run(skip=["things"])
    assert (feed.names, feed.cursors) == ([], {"things": {"kept": 1}})


def test_retries_run_out(feed, serve):
    api = serve(unreliable(lambda seen: []))
    with pytest.raises(PassingError, match=r'503 Service Unavailable: "down". Gave up after 2 tries'):
        feed.write(http={"url": api.url, "retries": 1}).run()


@pytest.mark.parametrize(
    ("first", "settings"),
    [
        (Answer(status=429, headers={"Retry-After": 0.2}), {}),
        (Answer(status=500), {"rate_limit": "5/second"}),
    ],
)
def test_requests_wait_their_turn(feed, serve, first, settings):
    answers, started = iter([first, []]), time.monotonic()
    feed.write(http={"url": serve(lambda seen: next(answers)).url} | settings).run()
    assert time.monotonic() - started >= 0.2


def test_a_retry_after_beyond_the_deadline_is_not_waited_for(feed, serve):
    api = serve(lambda seen: Answer(status=503, headers={"Retry-After": formatdate(time.time() + 500)}))
    with pytest.raises(PassingError, match=r"503.*no time left"):
        feed.write(http={"url": api.url}).run(seconds=60)
    assert len(api.seen) == 1


def test_the_deadline_ends_a_stalled_reply(feed, serve):
    api = serve(lambda seen: Answer([1, 2], fault="stall"))
    with pytest.raises(RunError, match="time ended"):
        feed.write(http={"url": api.url}).run(seconds=0.3)
    assert list((feed.folder / "raw").iterdir()) == []


@pytest.mark.parametrize(
    "cut",
    [
        Answer(gzip.compress(b"a,b\n1,2\n")[:-6], headers=GZIP),
        Answer(b'[{"id": 1}, {"i', headers={"Content-Type": "application/json"}, fault="unframed"),
        Answer(b"4\r\na,b\n\r\n", headers={"Transfer-Encoding": "chunked"}, fault="unframed"),
    ],
)
def test_a_reply_cut_short_is_fetched_again(feed, serve, cut):
    answers = iter([cut, Answer(gzip.compress(b"whole"), headers=GZIP)])
    assert feed.write(http={"url": serve(lambda seen: next(answers)).url}).run().contents == [b"whole"]


def test_the_size_limit_counts_unpacked_bytes(feed, serve):
    api = serve(lambda seen: Answer(gzip.compress(bytes(10**6)), headers=GZIP))
    with pytest.raises(RunError, match="larger than 100,000 bytes"):
        feed.write(http={"url": api.url, "max_size": "100 KB"}).run()


def test_tls_is_verified(feed, serve, tls):
    api = serve(lambda seen: [{"id": 1}], tls)
    with pytest.raises(RunError, match=r"not trusted.*ca_file"):
        feed.write(http={"url": api.url}).run()
    assert feed.write(http={"url": api.url, "ca_file": "ca.pem"}).run().ids == [1]


def test_a_redirect_never_leaves_tls(feed, serve, tls):
    plain = serve(lambda seen: [])
    api = serve(lambda seen: Answer(status=302, headers={"Location": plain.url}), tls)
    with pytest.raises(RunError, match="not encrypted"):
        feed.write(http={"url": api.url, "ca_file": "ca.pem"}).run()


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"paging": "links"}, r"http\.paging\.by: choose 'link_header'"),
        ({"paging": "cursor"}, r"http\.paging: say where the reply holds it"),
        ({"paging": {"by": "offset", "parm": "x"}}, r"paging\.parm: unknown key; did you mean param"),
        ({"auth": {"beerer": "x"}}, r"auth\.beerer: unknown key; did you mean bearer"),
        ({"auth": {"bearer": "${secrets:x}"}}, r"auth\.bearer: write a reference as"),
        ({"query": {"a": {"b": 1}}}, r"query\.a\[0\]: give one value"),
        ({"incremental": {"field": "a", "param": "b", "overlap": "1h"}}, r"overlap: give a length of time"),
    ],
)
def test_a_mistake_in_the_file_has_its_place(feed, section, message):
    with pytest.raises(UsageError, match=rf"line \d+, sources\.things\..*{message}"):
        feed.write(http={"url": "${env:TABLEFEED_UNSET}"} | section).run()


def test_network_libraries_are_imported_only_when_needed():
    code = "import sys, tablefeed.extract.run; print({'urllib3', 'paramiko'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
