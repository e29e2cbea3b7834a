"""With paging, the pages end only where the API's own replies agree that they do."""

import gzip
import io
import json
import zipfile
from base64 import b64encode
from itertools import count

import pytest

from tablefeed.errors import RunError
from tests.extract.api_server import Answer

ONE, TWO = [{"id": 1}], [{"id": 2}]
CURSOR = {"by": "cursor", "next": "next"}


def fetch(feed, serve, pages, paging, select="data", read=None, **settings):
    """Serves the pages in turn, and then the last one for ever. Page 0 does not exist."""
    turns = count()

    def answer(seen):
        return (
            Answer(status=400) if seen.query.get("page") == "0" else pages[min(next(turns), len(pages) - 1)]
        )

    return feed.write(select, read=read, http={"url": serve(answer).url, "paging": paging} | settings).run()


@pytest.mark.parametrize(
    ("pages", "paging", "message"),
    [
        ([{"data": ONE, "meta": {"after": "a"}}], {"by": "cursor", "next": "meta.aftr"}, "next: meta.after"),
        ([{"data": ONE, "next_url": "/2"}], {"by": "next_url", "next": "links.next"}, "next: next_url"),
        ([{"data": ONE, "seite_zwei": "a"}], {"by": "cursor", "next": "seite_zwie"}, "seite_zwei is"),
        ([{"data": ONE, "has_more": True}], "link_header", "page 1: .*has_more is true"),
        ([{"data": ONE, "cursor": "a"}], "link_header", "cursor is"),
        (
            [{"data": ONE, "next": "a"}, {"data": TWO, "next": None, "more": True}],
            CURSOR,
            "page 2: .*more is",
        ),
        ([{"data": ONE, "next": "a", "total": 3}, {"data": TWO}], CURSOR, "total is 3, and 2 came"),
        ([{"data": ONE, "total": 3}, {"data": [], "total": 0}], "offset", "total is 3, and 1 came"),
        ([{"data": ONE, "pages": 2}, {"data": []}], "page_number", r"pages is 2.*paging\.first: 0"),
        ([{"data": ONE, "end_of_stream": False}], {"by": "offset", "has_more": "end_of_stream"}, "is false"),
        ([{"data": ONE, "next": "a"}, b""], CURSOR, r"empty body.*ignore: \[empty body\]"),
        ([{"data": ONE}, b" \n"], "page_number", "empty body"),
        ([{"data": ONE}, {"ok": False}], "page_number", "ok is false"),
        ([{"data": ONE}, {"data": [], "success": False}], "offset", "success is false"),
        ([{"data": ONE}, {"message": "Slow down"}], "page_number", "message is"),
        ([{"data": ONE}, {"Fehler": "zu schnell"}], "page_number", "Fehler is"),
        ([{"data": ONE, "message": "ok"}, {"data": None, "message": "busy"}], "offset", "message is"),
        ([{"data": ONE, "has_more": True}, {}], "page_number", "page before: has_more is true"),
        ([{"data": ONE, "has_more": True}, Answer(status=204)], "offset", "page before: has_more is true"),
        ([{"data": ONE}, {"data": TWO, "errors": ["late"]}], "page_number", "page 2: .*errors is"),
    ],
)
def test_an_end_that_the_replies_contradict_is_refused(feed, serve, pages, paging, message):
    with pytest.raises(RunError, match=message) as raised:
        fetch(feed, serve, pages, paging)
    assert "ignore: [" in str(raised.value)


@pytest.mark.parametrize("later", [b"", {"ok": False}, {"busy": 1}, b"Service busy"])
def test_a_linked_page_must_be_like_the_first(feed, serve, later):
    with pytest.raises(RunError, match="page 2: the reply"):
        fetch(feed, serve, [Answer(ONE, headers={"Link": "</2>; rel=next"}), later], "link_header", None)


@pytest.mark.parametrize(
    ("pages", "paging"),
    [
        ([{"data": ONE, "next": "a"}, {"data": TWO, "cursor": "b", "prev": "/1"}], CURSOR),
        ([{"data": ONE, "next": "a"}, {"data": TWO, "next": "b"}, {}], CURSOR),
        ([{"data": ONE, "next": "a", "total": 2}, {"data": TWO, "total": 3}], CURSOR),
        ([{"data": ONE, "next": "a", "total": 3}, {"data": TWO, "total": 2}], CURSOR),
        ([{"data": ONE + TWO, "next": None, "endCursor": "a"}], CURSOR),
        ([{"data": ONE + TWO, "next": "later", "more": False}], CURSOR | {"has_more": "more"}),
        ([{"data": ONE + TWO, "next": "/2"}, {"data": [], "next": "/3"}], "page_number"),
        ([{"data": ONE + TWO, "kind": "list", "etag": "a"}, {"kind": "list", "etag": "b"}], "page_number"),
        ([{"data": ONE + TWO, "total": 2}, b""], "page_number"),
        ([{"data": ONE + TWO, "has_more": False}, {"message": "No such page"}], "page_number"),
        ([{"data": ONE + TWO, "total": 12, "pages": 6}, {"data": []}], {"by": "page_number", "first": 6}),
        ([{"data": ONE + TWO, "total": 12}, {"data": []}], {"by": "offset", "first": 10}),
        ([*({"data": [], "next": n, "more": True} for n in "abcd"), {"data": ONE + TWO}], CURSOR),
    ],
)
def test_a_real_end_is_accepted(feed, serve, pages, paging):
    feed = fetch(feed, serve, pages, paging)
    assert (feed.ids, feed.batch.partial) == ([1, 2], [])


def test_an_api_that_ends_with_an_empty_body_can_say_so(feed, serve):
    assert fetch(feed, serve, [{"data": ONE}, b""], "page_number", ignore="empty body").ids == [1]


def test_pages_of_text_may_end_with_no_bytes_but_have_no_gap(feed, serve):
    assert len(fetch(feed, serve, [b"a\n1\n", b""], "page_number", None).names) == 1
    with pytest.raises(RunError, match=r"page 2: .*empty body"):
        fetch(feed, serve, [b"a\n1\n", b"", b"a\n3\n"], "page_number", None)


def test_a_last_page_of_json_lines_may_have_one_line(feed, serve):
    pages = [b'{"id": 1}\n{"id": 2}\n', b'{"id": 3}\n', b""]
    assert fetch(feed, serve, pages, "page_number", None).contents == pages[:2]


def test_a_stop_among_empty_pages_is_partial(feed, serve):
    feed = fetch(feed, serve, [{"data": ONE, "next": "a"}, *({"data": [], "next": n} for n in "bcd")], CURSOR)
    assert feed.batch.partial == ["things"]
    assert "paging.has_more" in feed.notes


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("page.csv"), content)
    return file.getvalue()


WRAPPINGS = {
    "gzip": (None, False, gzip.compress),
    "gzip twice": (None, False, lambda page: gzip.compress(gzip.compress(page))),
    "zip": (None, False, zipped),
    "gzip in base64": (None, True, lambda page: b64encode(gzip.compress(page))),
    "gzip in base64 in JSON": ("d", True, lambda page: {"d": b64encode(gzip.compress(page)).decode()}),
}


@pytest.mark.parametrize(("select", "base64", "wrap"), WRAPPINGS.values(), ids=WRAPPINGS)
@pytest.mark.parametrize("pages", [[b"a\n1\n", b"a\n2\n", b"a\n"], [b'[{"a": 1}]', b'[{"a": 2}]', b"[]"]])
def test_small_packed_pages_are_not_taken_for_empty(feed, serve, select, base64, wrap, pages):
    feed = fetch(feed, serve, list(map(wrap, pages)), "page_number", select, {"base64": base64})
    assert feed.names[:2] == ["things page 1", "things page 2"]


@pytest.mark.parametrize("text", ["abcde", "Too busy!", "é"])
def test_bad_base64_is_named(feed, serve, text):
    with pytest.raises(RunError, match=r"^Source things: page 1: the reply is not base64, as read\.base64"):
        fetch(feed, serve, [{"data": text}], "page_number", read={"base64": True})


def numbered(records, first, page_zero=None, extra=dict):
    """Pages of two records."""

    def answer(seen):
        at = 2 * (int(seen.query["page"]) - first)
        return [{"id": id} | extra() for id in range(records)[at : at + 2]] if at >= 0 else page_zero()

    return answer


@pytest.mark.parametrize("records", [1, 2, 3, 7])
@pytest.mark.parametrize("extra", [dict, lambda turns=count(): {"served": next(turns)}])  # noqa: B008
def test_an_api_that_counts_from_zero_is_found_out(feed, serve, records, extra):
    url = serve(numbered(records, 0, extra=extra)).url
    with pytest.raises(RunError, match=r"counts its pages from 0\. Set  paging\.first: 0"):
        feed.write(http={"url": url, "paging": "page_number"}).run()
    assert feed.write(http={"url": url, "paging": {"by": "page_number", "first": 0}}).run().ids == [
        *range(records)
    ]


PAGE_ZEROS = {
    "400": Answer(status=400),
    "500": Answer(status=500),
    "nothing": [],
    "page 1": [{"id": 0}, {"id": 1}],
    "the last page": [{"id": 4}],
    "everything": [{"id": id} for id in range(5)],
    "an error": {"error": "pages start at 1"},
    "a list of errors": [{"message": "pages start at 1"}],
    "an error page": b"<html>\n<p>Oops\n</html>",
}


@pytest.mark.parametrize("page_zero", PAGE_ZEROS.values(), ids=PAGE_ZEROS)
def test_an_api_that_counts_from_one_is_asked_once_for_page_zero(feed, serve, page_zero):
    api = serve(numbered(5, 1, lambda: page_zero))
    http = {"url": api.url + "/${each:n}", "each": {"n": [1, 2]}, "parallel": 1, "paging": "page_number"}
    assert feed.write(http=http).run().ids == [*range(5)] * 2
    assert [seen.query["page"] for seen in api.seen] == [*"12340", *"1234"]
    assert len(list((feed.folder / "raw").iterdir())) == 6


def test_fields_that_change_with_each_request_do_not_make_page_zero_new(feed, serve):
    turns = count()

    def answer(seen):
        return [{"id": 1, "served": next(turns)}] if int(seen.query["page"]) <= 1 else []

    assert feed.write(http={"url": serve(answer).url, "paging": "page_number"}).run().ids == [1]


def test_a_total_that_came_in_full_spares_the_look_at_page_zero(feed, serve):
    api = serve(lambda seen: json.dumps({"data": ONE * (seen.query["page"] == "1"), "total": 1}).encode())
    feed.write("data", http={"url": api.url, "paging": "page_number"}).run()
    assert [seen.query["page"] for seen in api.seen] == ["1", "2"]


@pytest.mark.parametrize(
    ("pages", "paging", "message"),
    [
        ([{"data": ONE, "next": "a", "has_more": True}, {"data": []}], CURSOR, "has_more is true"),
        ([{"data": ONE, "next": "a"}, {"data": [], "message": "Slow down"}], CURSOR, "Slow down"),
        ([{"data": ONE}, {"data": [], "status": "OVER_QUOTA"}], "page_number", "OVER_QUOTA"),
        ([{"data": ONE}, {}, {"data": TWO}], "page_number", "the page after it has"),
        ([{"data": ONE + TWO}, {"data": [*TWO, {"id": 3}]}], "offset", "paging.first: 1"),
    ],
)
def test_an_empty_or_overlapping_page_is_no_proof_of_the_end(feed, serve, pages, paging, message):
    with pytest.raises(RunError, match=message):
        fetch(feed, serve, pages, paging)


def test_not_found_past_the_stated_total_ends_the_pages(feed, serve):
    assert fetch(feed, serve, [{"data": ONE + TWO, "count": 2}, Answer(status=404)], "page_number").ids == [
        1,
        2,
    ]
    with pytest.raises(RunError, match="404"):
        fetch(feed, serve, [{"data": ONE, "count": 2}, Answer(status=404)], "page_number")


@pytest.mark.parametrize(
    ("select", "good", "odd", "loads"),
    [
        ("data", {"data": ONE}, {"data": None, "message": "No quota left"}, False),
        (None, ONE, {"message": "No quota left"}, False),
        ("data", {"data": ONE, "message": "Listed"}, {"data": [], "message": "Listed"}, True),
        ("data", {"data": ONE[0], "message": "Found 1"}, {"data": TWO[0], "message": "Found 2"}, True),
    ],
)
def test_one_reply_of_a_list_with_only_a_message_fails(feed, serve, select, good, odd, loads):
    api = serve(lambda seen: odd if seen.query["a"] == "2" else good)
    feed.write(select, http={"url": api.url, "query": {"a": "${each:a}"}, "each": {"a": [1, 2, 3]}})
    if loads:
        assert len(feed.run().contents) == 3
    else:
        with pytest.raises(RunError, match=r"a=2: .*No quota left"):
            feed.run()
