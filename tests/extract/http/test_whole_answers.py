"""Without paging, a reply that says that it is only a part is refused, and a whole one loads."""

import gzip
import json
import re
from base64 import b64encode

import pytest
import yaml

from tablefeed.decode import json_text
from tablefeed.errors import RunError
from tests.extract.api_server import Answer

# Records are never searched for signs, whatever they hold.
TWO = [{"id": id, "total": 900, "done": False, "next": "/x", "errors": ["e"]} for id in (1, 2)]

PARTS = [
    ({"done": False}, "done"),
    ({"pageInfo": {"hasNextPage": True, "endCursor": "Yw"}}, "pageInfo.hasNextPage"),
    ({"IsTruncated": True}, "IsTruncated"),
    ({"IsTruncated": "true"}, "IsTruncated"),
    ({"end_of_stream": False}, "end_of_stream"),
    ({"has-more": 1}, '"has-more"'),
    ({"more": True}, "more"),
    ({"additional_data": {"pagination": {"more_items_in_collection": True}}}, "more_items_in_collection"),
    ({"isLast": False}, "isLast"),
    ({"last": False}, "last"),
    ({"incomplete_results": True}, "incomplete_results"),
    ({"exceededTransferLimit": True}, "exceededTransferLimit"),
    ({"offset": "itrA/recB"}, "offset"),
    ({"offset": 2}, "offset"),
    ({"token": "abc"}, "token"),
    ({"cursor": "abc"}, "cursor"),
    ({"after": "t3_x", "before": None}, "after"),
    ({"pageInfo": {"endCursor": "Yw"}}, "pageInfo.endCursor"),
    ({"nextPageToken": "abc"}, "nextPageToken"),
    ({"NextContinuationToken": "abc"}, "NextContinuationToken"),
    ({"pageToken": "abc", "jobComplete": True}, "pageToken"),
    ({"metadata": {"continue": "abc"}}, "metadata.continue"),
    ({"LastEvaluatedKey": {"pk": {"S": "a"}}, "Count": 2}, "LastEvaluatedKey.pk.S"),
    ({"paging": {"next": {"after": "2"}}}, "paging.next.after"),
    ({"_links": {"next": {"href": "/?p=2"}}}, "_links.next.href"),
    ({"link": [{"relation": "self", "url": "/"}, {"relation": "next", "url": "/?p=2"}]}, "link[?relation"),
    ({"@odata.nextLink": "https://api.example.com/?skip=2"}, '"@odata.nextLink"'),
    ({"a": {"b": {"c": {"next_page": 2}}}}, "a.b.c.next_page"),
    ({"total": 3}, "total is 3, and 2 came"),
    ({"total": "3"}, "total"),
    ({"total": {"value": 3, "relation": "eq"}}, "total.value"),
    ({"count": 3, "next": None}, "count"),
    ({"id": "r1", "page": 1, "total": 3}, "total"),
    ({"totalSize": 3}, "totalSize"),
    ({"numFound": 3}, "numFound"),
    ({"@odata.count": 3}, '"@odata.count"'),
    ({"stats": {"total_orders": 3}}, "stats.total_orders"),
    ({"meta": {"links": [{"label": "1"}], "total_count": 3}}, "meta.total_count"),
    ({"pagination": {"id": "q1", "total": 3}}, "pagination.total"),
    ({"remainingItemCount": 7}, "remainingItemCount"),
    ({"total_pages": 2}, "total_pages"),
    ({"meta": {"current_page": 1, "last_page": 2}}, "meta.last_page"),
    ({"meta": {"pagination": {"pageCount": 4}}}, "meta.pagination.pageCount"),
]
PART_HEADERS = [
    {"Link": '</?p=2>; rel="next"'},
    {"X-Total-Count": 3},
    {"X-Total": 3},
    {"X-WP-TotalPages": 2},
    {"X-Pagination-Page-Count": 2},
    {"X-Pagination": '{"TotalCount": 3}'},
    {"X-Next-Page": 2},
    {"X-Next-Cursor": "abc"},
    {"X-Cursor": "abc"},
    {"x-ms-continuation": "abc"},
    {"Sforce-Locator": "MTAw"},
    {"X-Has-More": "true"},
    {"Content-Range": "items 0-1/3"},
]
WHOLES = [
    {},
    {"total": 2, "count": 2, "page": 1, "pages": 1, "per_page": 100, "offset": 0},
    {"total": 2, "count": 100},
    {"total": 2, "offset": 2, "cursor": "abc"},
    {"total": 2, "pageCount": 2},
    {"next": None, "previous": "/?p=0", "cursor": "abc"},
    {"next": "", "next_page": False, "next_cursor": 0, "next_cursor_str": "0", "offset": -1},
    {"page": 1, "next_page": 1},
    {"_links": {"next": {"href": None}, "self": {"href": "/"}, "prev": {"href": "/?p=0"}}},
    {"links": [{"rel": "self", "href": "/"}, {"rel": "last", "href": "/?p=1"}]},
    {"pageInfo": {"hasNextPage": False, "hasPreviousPage": True, "startCursor": "YQ", "endCursor": "Yw"}},
    {"paging": {"cursors": {"before": "YQ", "after": "Yw"}}},
    {"has_more": False, "next_cursor": "for-later"},
    {"end_of_stream": True, "after_cursor": "abc", "after_url": "/?cursor=abc"},
    {"done": True, "totalSize": 2},
    {"IsTruncated": False, "Marker": "abc"},
    {"last": True, "first": True, "number": 0, "size": 20, "totalElements": 2, "totalPages": 1},
    {
        "nextSyncToken": "abc",
        "@odata.deltaLink": "/delta",
        "next_update": "2030-01-01",
        "next_billing_date": "x",
    },
    {"total": 19.5, "total_amount": 900, "total_tax": 90, "usage": {"total_tokens": 900, "total": 900}},
    {"id": 7, "total": 900, "done": False},
    {"summary": {"total": 900, "currency": "EUR"}},
    {"rate_limit": {"total": 5000, "remaining": 4999}, "quota_remaining": 299, "remaining": 9},
    {"_shards": {"total": 5, "failed": 0}, "timed_out": False, "aggregations": {"a": {"count": 900}}},
    {"included": [{"total": 900, "has_more": True}], "facets": {"red": {"count": 900}}},
    {"users": {"nodes": [{"id": 1}], "totalCount": 900, "pageInfo": {"hasNextPage": True}}},
    {"timezone": {"offset": "+02:00"}, "more_info": "https://example.com/docs", "csrf_token": "abc"},
    {"errors": [], "error": None, "ok": True, "success": True, "status": "ok", "error_code": 0},
    {"error": {"code": 0, "message": "OK"}, "job": {"status": "error"}, "stats": {"errors": 3}},
]
WHOLE_HEADERS = [
    {"X-Total-Count": 2, "X-Total-Pages": 1, "X-Page": 1, "X-Per-Page": 100, "X-Next-Page": ""},
    {"Link": '</?p=0>; rel="prev", </?p=1>; rel="last"'},
    {
        "X-RateLimit-Limit": 5000,
        "X-RateLimit-Remaining": 4999,
        "X-Rate-Limit-Total": 5000,
        "X-Quota-Count": 9,
    },
    {"Sforce-Locator": "null", "Content-Range": "0-1/*"},
    {"X-Cache-Hits": 9, "X-Retry-Count": 9, "X-CSRF-Token": "a", "Retry-After": 9, "X-Nextjs-Page": "/a"},
    {"X-Amz-Mp-Parts-Count": 9, "X-Request-Count": 9, "Content-Range": "bytes 0-9/10"},
]


@pytest.fixture(params=["at once", "in pieces"])
def any_size(request, monkeypatch):
    """A reply that is larger than one read is parsed member by member."""
    if request.param == "in pieces":
        monkeypatch.setattr(json_text, "_READ_CHARACTERS", 7)


def fetch(feed, serve, answer, select=None, read=None, **settings):
    return feed.write(select, read=read, http={"url": serve(lambda seen: answer).url} | settings).run()


@pytest.mark.parametrize(("envelope", "sign"), PARTS, ids=[str(envelope) for envelope, _ in PARTS])
def test_a_part_is_refused_until_a_setting_decides(feed, serve, any_size, envelope, sign):
    body = {"orders": TWO} | envelope
    with pytest.raises(RunError, match=rf"more pages: \S*{re.escape(sign)}.*paging: none.*ignore: "):
        fetch(feed, serve, body, "orders")
    assert "took the first page alone" in fetch(feed, serve, body, "orders", paging="none").notes


@pytest.mark.parametrize("headers", PART_HEADERS, ids=str)
@pytest.mark.parametrize(
    "body", [TWO, b"id\n1\n2\n", b'{"id": 1}\n{"id": 2}\n'], ids=["json", "csv", "jsonl"]
)
def test_a_header_can_show_a_part(feed, serve, headers, body):
    (name,) = headers
    with pytest.raises(RunError, match=f"the header {name.lower()} is"):
        fetch(feed, serve, Answer(body, headers=headers))
    assert fetch(feed, serve, Answer(body, headers=headers), ignore=name).notes == ""


@pytest.mark.parametrize("envelope", WHOLES, ids=str)
def test_a_whole_reply_loads(feed, serve, any_size, envelope):
    feed = fetch(feed, serve, {"orders": TWO} | envelope, "orders")
    assert (feed.ids, feed.notes) == ([1, 2], "")


@pytest.mark.parametrize("headers", WHOLE_HEADERS, ids=str)
def test_ordinary_headers_are_no_sign(feed, serve, headers):
    assert fetch(feed, serve, Answer(TWO, headers=headers)).ids == [1, 2]


SHAPES = {
    "filter": ("d[?id > `1`]", lambda total: {"d": TWO, "total": total}),
    "function": ("sort_by(d, &id)", lambda total: {"d": TWO, "total": total}),
    "edges": (
        "a.edges[].node",
        lambda total: {"a": {"edges": [{"node": r} for r in TWO], "totalCount": total}},
    ),
    "nested lists": ("g[].rows[]", lambda total: {"g": [{"rows": TWO}], "total": total}),
    "by id": ("values(d)", lambda total: {"d": {"a": TWO[0], "b": TWO[1]}, "total": total}),
    "index": ("results[0].hits", lambda total: {"results": [{"hits": TWO, "nbHits": total}]}),
    "pair": ("[1]", lambda total: [{"total": total}, TWO]),
    "csv": ("report", lambda total: {"report": "id\n1\n2\n", "total": total}),
    "gzip": ("d", lambda total: gzip.compress(json.dumps({"d": TWO, "total": total}).encode())),
}


@pytest.mark.parametrize(("select", "reply"), SHAPES.values(), ids=SHAPES)
def test_a_total_is_held_against_all_the_records_that_came(feed, serve, any_size, select, reply):
    assert fetch(feed, serve, reply(2), select).notes == ""
    with pytest.raises(RunError, match="is 3, and 2 came"):
        fetch(feed, serve, reply(3), select)


def test_rows_inside_base64_are_counted(feed, serve):
    body = {"report": b64encode(gzip.compress(b"id\n1\n2\n")).decode()}
    assert fetch(feed, serve, body | {"total": 2}, "report", {"base64": True}).notes == ""
    with pytest.raises(RunError, match="is 3, and 2 came"):
        fetch(feed, serve, body | {"total": 3}, "report", {"base64": True})


@pytest.mark.parametrize(
    "record",
    [
        {"id": 7, "total": 900, "next": "/8", "lines": [{"sku": 1}], "errors": ["late"], "has_more": True},
        {"order": "A7", "total": 900, "count": 9, "done": False, "lines": [{"sku": 1}]},
        {"temperature": 3, "error": 0.2, "success": False, "next": "rain"},
    ],
)
def test_a_single_record_is_no_envelope(feed, serve, record):
    assert fetch(feed, serve, record).notes == ""
    assert fetch(feed, serve, {"order": record, "total": 900}, "order").notes == ""


def test_a_wrapper_is_looked_at_even_without_select(feed, serve):
    with pytest.raises(RunError, match=r"data\.hasNextPage is true"):
        fetch(feed, serve, {"data": {"items": TWO, "hasNextPage": True}})


def test_what_only_repeats_the_request_is_no_sign(feed, serve):
    echoed = {"count": 100, "after": "2026-01-01"}
    assert fetch(feed, serve, {"d": TWO, "request": echoed}, "d", query=echoed).ids == [1, 2]


def test_a_large_reply_is_judged_like_a_small_one(feed, serve):
    records = b'{"d": [' + b",".join([b'{"text": "%s"}' % (b"x" * 1000)] * 40_000)
    assert fetch(feed, serve, records + b'], "total": 40000}', "d").notes == ""
    with pytest.raises(RunError, match="is 40001, and 40,000 came"):
        fetch(feed, serve, records + b'], "total": 40001}', "d")


@pytest.mark.parametrize("envelope", [{"total": 9}, {"a b": {"it's": {"next": "x"}}}, PARTS[25][0]], ids=str)
def test_the_ignore_that_a_refusal_offers_works(feed, serve, envelope):
    with pytest.raises(RunError) as raised:
        fetch(feed, serve, {"d": TWO} | envelope, "d")
    offered = yaml.safe_load(str(raised.value).rpartition("set  ")[2])
    assert fetch(feed, serve, {"d": TWO} | envelope, "d", **offered).ids == [1, 2]


@pytest.mark.parametrize("paging", [{}, {"paging": "none"}, {"paging": "link_header"}])
@pytest.mark.parametrize("select", ["data", None])
@pytest.mark.parametrize(
    "failure",
    [
        {"data": TWO, "errors": [{"message": "timed out"}]},
        {"data": None, "errors": [{"message": "timed out"}]},
        {"error": "timed out", "request_id": "r1"},
        {"ok": False},
        {"status": "error", "message": "timed out"},
    ],
    ids=str,
)
def test_a_failure_in_one_reply_of_a_list_fails_the_run(feed, serve, paging, select, failure):
    api = serve(lambda seen: failure if seen.path == "/b" else {"data": TWO})
    feed.write(select, http={"url": api.url + "/${each:n}", "each": {"n": ["a", "b"]}} | paging)
    with pytest.raises(RunError, match=r"n=b.*reports a failure.*ignore: \[(errors?|ok|status)\]"):
        feed.run()
