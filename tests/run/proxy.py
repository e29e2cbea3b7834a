"""A loopback TCP proxy that stops a connection at a chosen point in what the client sends."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass


@dataclass(frozen=True)
class Point:
    marker: bytes
    bytes_later: int = 0
    answered: bool = False  # the server gets the message and acts on it, but its answer is lost


BEFORE_COPY = Point(b"from stdin")
DURING_COPY = Point(b"PGCOPY", bytes_later=20_000)
AFTER_COPY = Point(b"insert into tablefeed.runs")
BEFORE_COMMIT = Point(b"Q\0\0\0\x0bcommit\0")
AFTER_COMMIT = Point(BEFORE_COMMIT.marker, answered=True)


class Proxy:
    def __init__(self, db, listener, point, action, stays_down):
        self.url = db.url.replace(f":{db.database.port}/", f":{listener.getsockname()[1]}/")
        self.reached = threading.Event()
        self._port, self._listener = db.database.port, listener
        self._point, self._action, self._stays_down = point, action, stays_down

    def serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with client, suppress(OSError):
            if self._stays_down and self.reached.is_set():
                return
            with socket.create_connection(("127.0.0.1", self._port)) as server:
                for link in (client, server):
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._pass_on(client, server)

    def _pass_on(self, client, server):
        point, sent = self._point, b""
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(8192)):
                return
            if source is server:
                client.sendall(data)
                continue
            sent += data
            found = sent.find(point.marker)
            if found >= 0 and len(sent) > found + point.bytes_later and not self.reached.is_set():
                if point.answered:
                    server.sendall(data)
                    server.recv(8192)
                self.reached.set()
                self._action()
                return
            server.sendall(data)


@contextmanager
def cutting(db, point, action=lambda: None, stays_down=False):
    """The first connection to reach `point` waits for `action`, and is then cut."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = Proxy(db, listener, point, action, stays_down)
        threading.Thread(target=proxy.serve, daemon=True).start()
        try:
            yield proxy
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
    assert proxy.reached.is_set()
