import json
from base64 import b64encode

import pytest

from tablefeed.errors import RunError, UsageError
from tests.extract.api_server import Answer, unreliable

IDS = list(range(7))
PAGINGS = {
    "link_header": "link_header",
    "next_url": {"by": "next_url", "next": "next"},
    "cursor": {"by": "cursor", "next": "meta.after", "param": "at"},
    "page_number": "page_number",
    "offset": {"by": "offset", "param": "at"},
    "has_more": {"by": "offset", "param": "at", "has_more": "more"},
    "last_id": {"by": "cursor", "next": "data[-1].after", "param": "at", "has_more": "more"},
}


def paged(seen):
    at = int(seen.query.get("at", 3 * (int(seen.query.get("page", 1)) - 1)))
    after = at + 3 if at + 3 < len(IDS) else None
    link = after and f"?at={after}&fields=a,b"
    body = {
        "data": [{"id": id, "after": id + 1} for id in IDS[at : at + 3]],
        "next": link,
        "meta": {"after": after},
        "more": bool(after),
    }
    header = f'<?at=0>; title="x, rel=next"; rel=first, <{link}>; rel="next last"' if link else ""
    return Answer(body, headers={"Link": header})


@pytest.mark.parametrize("paging", PAGINGS.values(), ids=PAGINGS)
def test_every_record_comes_once_from_an_unreliable_api(feed, serve, paging):
    feed.write("data", http={"url": serve(unreliable(paged)).url, "paging": paging}).run()
    assert feed.ids == IDS
    assert feed.names == ["things page 1", "things page 2", "things page 3"]
    assert (feed.batch.partial, feed.batch.notes) == ([], [])
    assert len(list((feed.folder / "raw").iterdir())) == 3


def test_a_cursor_goes_into_a_nested_body(feed, serve):
    def answer(seen):
        after = json.loads(seen.body)["variables"].get("after", 0)
        return {"data": [{"id": after}], "next": after + 1 if after < 2 else None}

    paging = {"by": "cursor", "next": "next", "param": "variables.after", "in": "body"}
    feed.write("data", http={"url": serve(answer).url, "body": {"variables": {"n": 1}}, "paging": paging})
    assert feed.run().ids == [0, 1, 2]


@pytest.mark.parametrize("last", [{"data": None}, {"data": []}, {}, None, Answer(status=204)])
def test_an_empty_page_ends_it(feed, serve, last):
    api = serve(lambda seen: {"data": [{"id": 1}]} if seen.query["page"] == "1" else last)
    assert feed.write("data", http={"url": api.url, "paging": "page_number"}).run().ids == [1]


@pytest.mark.parametrize("only", [{"data": []}, None, Answer(status=204)])
def test_a_source_with_no_records_still_has_a_part(feed, serve, only):
    feed.write("data", http={"url": serve(lambda seen: only).url, "paging": "page_number"}).run()
    assert (len(feed.names), feed.ids) == (1, [])


def test_an_empty_page_in_the_middle_is_passed(feed, serve):
    pages = [{"data": [{"id": 1}], "next": 1}, {"data": [], "next": 2}, {"data": [{"id": 2}], "next": None}]
    api = serve(lambda seen: pages[int(seen.query.get("cursor", 0))])
    feed.write("data", http={"url": api.url, "paging": {"by": "cursor", "next": "next"}})
    assert feed.run().ids == [1, 2]


def test_pages_of_csv_end_at_a_bare_header(feed, serve):
    pages = [b"a,b\n1,2\n", b"a,b\n3,4\n", b"a,b\n"]
    api = serve(lambda seen: pages[int(seen.query["page"]) - 1])
    assert feed.write(http={"url": api.url, "paging": "page_number"}).run().contents == pages
    pages[2] = b"Too busy, try later"
    with pytest.raises(RunError, match=r"page 3: .*Too busy"):
        feed.run()


def test_pages_inside_base64_are_counted(feed, serve):
    pages = [b'[{"id": 1}]', b'[{"id": 2}]', b"[]"]
    api = serve(lambda seen: {"data": b64encode(pages[int(seen.query["offset"])]).decode()})
    feed.write("data", read={"base64": True}, http={"url": api.url, "paging": "offset"})
    assert len(feed.run().names) == 2


@pytest.mark.parametrize(
    ("body", "paging", "message"),
    [
        ({"data": [{"id": 1}], "next": "a"}, {"by": "cursor", "next": "next"}, "repeats a cursor"),
        ({"data": [{"id": 1}], "next": "/"}, {"by": "next_url", "next": "next"}, "repeats a cursor"),
        ({"data": [{"id": 1}]}, "page_number", "may ignore page"),
        ({"data": [{"id": 1}], "more": True}, {"by": "link_header", "has_more": "more"}, "no next page"),
        ({"error": "quota used up"}, "page_number", "quota used up"),
        ({"data": {"rows": [{"id": 1}]}}, "offset", "Point select at its records"),
        (b"<html>Sign in</html>", "offset", "is not JSON"),
    ],
)
def test_paging_that_goes_wrong_is_never_a_short_success(feed, serve, body, paging, message):
    with pytest.raises(RunError, match=message):
        feed.write("data", http={"url": serve(lambda seen: body).url, "paging": paging}).run()


def test_the_page_limit_is_an_error_only_when_there_is_more(feed, serve):
    url = serve(paged).url
    feed.write("data", http={"url": url, "paging": {"by": "link_header", "max_pages": 3}})
    assert feed.run().ids == IDS
    with pytest.raises(RunError, match="more than 2 pages"):
        feed.write("data", http={"url": url, "paging": {"by": "link_header", "max_pages": 2}}).run()


def test_one_page_without_the_key_of_next_gets_a_note(feed, serve):
    api = serve(lambda seen: {"data": [{"id": 1}]})
    feed.write("data", http={"url": api.url, "paging": {"by": "cursor", "next": "meta.after"}})
    assert "has no meta.after" in feed.run().notes


def test_a_filter_in_select_does_not_move_the_offset(feed, serve):
    http = {"url": serve(paged).url, "paging": PAGINGS["offset"]}
    with pytest.raises(UsageError, match=r"paging\.records"):
        feed.write("data[?id > `4`]", http=http).run()
    feed.write("data[?id > `4`]", http=http | {"paging": PAGINGS["offset"] | {"records": "data"}})
    assert feed.run().ids == [5, 6]
