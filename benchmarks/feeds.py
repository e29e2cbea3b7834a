"""Times the fetched feeds: the courses report, a paged API, and slow URLs in parallel."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

from benchmarks.bench import Bench
from benchmarks.loads import Results
from benchmarks.measure import Measure

COURSES = "Course Name,Status,Total Enrolled,Total Completed,Completion Rate, Time Spent\n" + "".join(
    f"Course {n}, Published, {40 + n}, {30 + n}, {70 + n}.5, {900 + n}\n" for n in range(7)
)
WARM_CALLS = 9
PAGE_ROWS = 1000
SLOW_URLS, SLOW_SECONDS = 20, 0.2


class _Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
        if url.path == "/slow":
            time.sleep(SLOW_SECONDS)
            body = json.dumps([{"id": query["n"]}])
        elif url.path == "/pages":
            ids = range((query["page"] - 1) * PAGE_ROWS, min(query["page"] * PAGE_ROWS, query["rows"]))
            body = "[" + ",".join(f'{{"id":{n},"item":"part {n}","price":{n % 500}.25}}' for n in ids) + "]"
        else:
            body = json.dumps({"message": COURSES})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def api() -> Iterator[str]:
    with _Server(("127.0.0.1", 0), _Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with patch.dict(os.environ, BATCH_API_URL=(url := f"http://127.0.0.1:{server.server_port}")):
            yield url
        server.shutdown()


def _expect(bench: Bench, query: str, value: object) -> None:
    if (found := bench.sql(query)[0][0]) != value:
        raise RuntimeError(f"{query} gave {found}, not {value}.")


def courses(bench: Bench, rounds: int) -> tuple[Results, Results]:
    """Cold and warm. Neither side fetches: both start from the landed reply."""
    reply = bench.folder / "reply.json"
    reply.write_text(json.dumps({"message": COURSES}))
    cold: Results = {"command line": [], "handler": [], "dlt": []}
    warm: Results = {"handler": [], "dlt": []}
    for _ in range(rounds + 1):
        events = []
        for _ in range(1 + WARM_CALLS):
            bench.cloud.extract("courses")
            events += bench.cloud.take_events()
        cold["handler"] += bench.load_function(events[:1])
        warm["handler"] += bench.load_function(events[1:])[1:]
        cold["command line"].append(bench.command_line("courses_by_hand", "--input", f"courses={reply}"))
        runs = bench.peer("with_dlt.py", reply, "courses", WARM_CALLS)
        first, *others = (Measure(float(seconds), runs.megabytes) for seconds in runs.output.split())
        cold["dlt"].append(first)
        warm["dlt"] += others
    for table in ("etl_table", "dlt.etl_table"):
        _expect(bench, f"select sum(time_spent) from {table}", sum(range(900, 907)))
    _expect(bench, "select count(*) from tablefeed.runs where pipeline = 'courses' and status <> 'loaded'", 0)
    bench.sql("drop schema dlt cascade")
    return {name: measures[1:] for name, measures in cold.items()}, warm  # the first round created the tables


def _fetched(bench: Bench, http: dict[str, object], rounds: int, rows: int) -> Results:
    pipeline = {"sources": {"items": {"http": http}}, "destinations": [{"table": "items", "mode": "replace"}]}
    for name in ("items", "items_by_hand"):
        (bench.pipelines / f"{name}.yaml").write_text(json.dumps(pipeline))
    bench.sql("drop table if exists items")
    results: Results = {"command line": [], "extract handler": [], "handler": []}
    for _ in range(rounds):
        results["command line"].append(bench.command_line("items_by_hand"))
        _expect(bench, "select count(distinct id) from items", rows)
        bench.sql("truncate items")
        started = time.perf_counter()
        bench.cloud.extract("items")
        results["extract handler"].append(Measure(time.perf_counter() - started))
        results["handler"] += bench.load_function(bench.cloud.take_events())
        _expect(bench, "select count(distinct id) from items", rows)
    return results


def paged(bench: Bench, url: str, rounds: int, rows: int) -> Results:
    paging = {"by": "page_number", "max_pages": rows // PAGE_ROWS + 2}
    return _fetched(bench, {"url": f"{url}/pages?rows={rows}", "paging": paging}, rounds, rows)


def slow_urls(bench: Bench, url: str, rounds: int, serial: bool) -> Results:
    http = {"url": f"{url}/slow?n=${{each:n}}", "each": {"n": list(range(SLOW_URLS))}}
    return _fetched(bench, http | ({"parallel": 1} if serial else {}), rounds, SLOW_URLS)
