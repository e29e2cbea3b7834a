"""What `check` asks of a source: as little as shows that a run would work."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from tablefeed.errors import PassingError, RunError
from tablefeed.local.sftp_server import sftp_server
from tests.extract.api_server import Answer
from tests.extract.files.ftp_server import PASSWORD, ftp_server
from tests.extract.http.test_paging import PAGINGS, paged


@pytest.mark.parametrize("paging", PAGINGS.values(), ids=PAGINGS)
def test_a_paged_source_passes_on_its_first_request(feed, serve, paging):
    api = serve(paged)
    http = {"url": api.url + "/${each:n}", "each": {"n": ["a", "b"]}, "paging": paging}
    found = feed.write("data", http=http).probe()
    assert [seen.path for seen in api.seen] == ["/a"]
    assert [len(json.loads(Path(part.location).read_bytes())["data"]) for part in found.parts] == [3]
    assert found.detail == "answered its first request"


@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        (paged, {}),
        (paged, {"paging": "page_number", "incremental": {"field": "absent", "param": "since"}}),
        (
            lambda seen: {"data": [{"id": 1}], "more": True},
            {"paging": {"by": "link_header", "has_more": "more"}},
        ),
        (lambda seen: Answer(status=404), {}),
    ],
)
def test_it_refuses_what_a_run_refuses_in_the_same_words(feed, serve, answer, settings):
    feed.write("data", http={"url": serve(answer).url} | settings)
    with pytest.raises(RunError) as probed:
        feed.probe()
    with pytest.raises(RunError) as ran:
        feed.run()
    assert f"Source things: {probed.value}" == str(ran.value)


def test_it_suggests_the_paging_that_a_first_page_calls_for(feed, serve):
    api = serve(lambda seen: {"data": [{"id": 1}], "next": "/?page=2"})
    found = feed.write("data", http={"url": api.url, "paging": "none"}).probe()
    assert found.suggested == {"paging": "{by: next_url, next: next}"}


def test_as_a_run_it_retries_and_names_the_source(feed, serve):
    api = serve(lambda seen: Answer(status=503))
    with pytest.raises(PassingError, match=r"^Source things: .* Gave up after 3 tries"):
        feed.write(http={"url": api.url, "retries": 2}).probe(as_a_run=True)


def test_it_tries_once_and_shows_no_secret(feed, serve):
    api = serve(lambda seen: Answer(seen.headers["authorization"].encode(), 503))
    with pytest.raises(PassingError, match=r"Bearer \*\*\*"):
        feed.write(http={"url": api.url, "auth": {"bearer": "planted-key"}}).probe()
    assert len(api.seen) == 1


@pytest.mark.parametrize("kind", ["sftp", "ftp"])
def test_files_are_listed_and_not_downloaded(feed, tmp_path, kind):
    (root := tmp_path / "served").mkdir()
    with sftp_server(root, PASSWORD) if kind == "sftp" else ftp_server(root, False, False, []) as account:
        feed.write(**{kind: (asdict(account) if kind == "sftp" else account) | {"path": "*.csv"}})
        assert feed.probe().detail == "signed in; no file matches yet"
        (root / "a.csv").write_text("a\n1\n")
        found = feed.probe()
    assert (found.parts, found.detail) == ([], "signed in; found 1 file")
    assert list((feed.folder / "raw").iterdir()) == []
