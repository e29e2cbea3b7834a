"""An API on loopback that answers the example pipelines from their sample files."""

import base64
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

JSON = "application/json"


def _reply(path: str, samples: Path) -> tuple[str, bytes] | None:
    """The content type and the body."""
    if path in ("/courses", "/courses-base64"):
        report = (samples / "courses.csv").read_bytes()
        message = report if path == "/courses" else base64.b64encode(report)
        return JSON, json.dumps({"message": message.decode()}).encode()
    if path == "/policies":
        return "text/csv", (samples / "policies.csv").read_bytes()
    if path == "/holders":
        return JSON, (samples / "holders.json").read_bytes()
    if album := re.fullmatch(r"/albums/([0-9]+)/photos", path):
        photos = json.loads((samples / "photos.json").read_bytes())
        return JSON, json.dumps([photo for photo in photos if photo["albumId"] == int(album[1])]).encode()
    return None


@contextmanager
def sample_api(samples: Path) -> Iterator[str]:
    """Serves the API and yields its URL. The files are read again for each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            reply = _reply(self.path, samples)
            if reply is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", reply[0])
            self.send_header("Content-Length", str(len(reply[1])))
            self.end_headers()
            self.wfile.write(reply[1])

        def log_message(self, format: str, *arguments: object) -> None:
            """Keeps the requests out of the demo's output."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
