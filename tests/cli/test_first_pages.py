"""An API with more pages, or a cursor that has outlived its table, never gives a short table in silence."""

import pytest

from tests.extract.api_server import Answer, api_server

PARAMS = ("p", "page", "cursor", "after", "pageToken")
PAGED = {
    "total": lambda n, more: {"data": [{"id": n}] if n <= 3 else [], "total": 3},
    "end cursor": lambda n, more: {
        "data": {"nodes": [{"id": n}], "pageInfo": {"hasNextPage": more, "endCursor": str(n + 1)}}
    },
    "token": lambda n, more: {"items": [{"id": n}]} | ({"nextPageToken": str(n + 1)} if more else {}),
    "link": lambda n, more: Answer(
        [{"id": n}], headers={"Link": f'</?p={n + 1}>; rel="next"'} if more else {}
    ),
    "next url": lambda n, more: {"data": [{"id": n}], "links": {"next": f"/?p={n + 1}" if more else None}},
    "cursor": lambda n, more: (
        {"data": [{"id": n}], "next_cursor": str(n + 1), "has_more": more}
        | ({} if more else {"next_cursor": None})
    ),
}


def run_file(feed, name):
    return feed.command("run", name, "--database-url", feed.db.url)


@pytest.mark.parametrize("page", PAGED.values(), ids=PAGED)
def test_init_finds_the_paging_and_without_it_a_run_fails(feed, page):
    def answer(seen):
        number = int(next((seen.query[name] for name in PARAMS if name in seen.query), 1))
        return page(number, number < 3)

    with api_server(answer) as api:
        feed.command("init", "things", f"{api.url}/")
        result = run_file(feed, "things")
        assert (result["error"], result["rows_read"]) == (None, 3)
        file = feed.folder / "pipelines/things.yaml"
        file.write_text(file.read_text().replace("paging:", "# paging:"))
        assert "more pages" in run_file(feed, "things")["error"]
    assert feed.db.values("things") == [("1",), ("2",), ("3",)]


def test_dropping_the_table_starts_an_incremental_feed_over(feed):
    with api_server(lambda seen: [{"id": 7}]) as api:
        source = {"http": {"url": api.url, "incremental": {"field": "id", "param": "since", "start": 0}}}
        pipeline = {"sources": {"a": source}, "destinations": [{"table": "t", "mode": "upsert", "key": "id"}]}
        feed.run(pipeline)
        feed.run(pipeline)
        feed.db.run("drop table t")
        feed.run(pipeline)
    assert [seen.query["since"] for seen in api.seen] == ["0", "7", "0"]


def test_bad_base64_in_a_page_is_a_failed_run_in_the_log(feed):
    with api_server(lambda seen: {"data": "abcde"}) as api:
        source = {
            "http": {"url": api.url, "paging": "page_number"},
            "select": "data",
            "read": {"base64": True},
        }
        result = feed.run({"sources": {"a": source}, "destinations": [{"table": "t", "mode": "replace"}]})
    assert "Source a: page 1: the reply is not base64" in result["error"]
    assert [run["status"] for run in feed.db.rows("tablefeed.runs")] == ["failed"]
