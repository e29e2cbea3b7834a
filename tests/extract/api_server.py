"""A real HTTP server on loopback, whose answers a test writes as a function."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Answer:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    fault: str | None = None  # "drop", "cut", "unframed" or "stall"


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = Seen(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.seen.append(seen)
        answer = self.server.answer(seen)
        self._send(answer if isinstance(answer, Answer) else Answer(answer))

    do_POST = do_GET

    def _send(self, answer):
        self.close_connection = answer.fault is not None
        if answer.fault == "drop":
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        length = {} if answer.fault == "unframed" else {"Content-Length": len(body)}
        for name, value in (answer.headers | length).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if answer.fault in ("cut", "stall") else body)
        if answer.fault == "stall":
            with suppress(OSError):
                self.rfile.read(1)

    def log_message(self, *arguments):
        """Keeps the requests, which hold planted secrets, off standard error."""


@contextmanager
def api_server(answer, tls=None):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.answer, server.seen = answer, []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def unreliable(answer):
    """Throttles, fails, hangs up and cuts a reply short before each good answer."""
    faults = cycle(
        [
            Answer(b"slow down", 429, {"Retry-After": 0}),
            Answer(b"down", 503),
            Answer(fault="drop"),
            Answer([{"id": "never whole"}], fault="cut"),
            None,
        ]
    )
    return lambda seen: next(faults) or answer(seen)
