import json
import ssl
import time
from contextlib import ExitStack
from pathlib import Path

import jmespath
import pytest
import trustme
import yaml

from tablefeed.batch import Batch
from tablefeed.extract.run import extract, probe
from tablefeed.pipeline.file import read_pipeline
from tests.extract.api_server import api_server


class Feed:
    """Extracts a pipeline of one source, run after run, through real pipeline files and manifests."""

    def __init__(self, folder):
        self.folder = folder
        self.secrets = {}
        self.cursors = {}

    def write(self, select=None, defaults=None, read=None, top=None, **remotes):
        self.select = select
        source = {kind: {"backoff": "0 seconds"} | section for kind, section in remotes.items()}
        document = {
            "variables": defaults or {},
            "sources": {"things": source | {"read": read or {}} | ({"select": select} if select else {})},
            "destinations": [{"table": "things", "mode": "append"}],
        }
        (self.folder / "feed.yaml").write_text(yaml.safe_dump(document | (top or {}), sort_keys=False))
        return self

    def run(self, seconds=None, skip=(), **variables):
        pipeline = read_pipeline(self.folder / "feed.yaml")
        batch = Batch("feed", "1", None, cursors=self.cursors, variables=variables)
        deadline = seconds and time.monotonic() + seconds
        batch = extract(pipeline, batch, self.folder / "raw", self._secret, deadline, skip)
        self.batch = Batch.from_manifest(batch.to_manifest())
        self.cursors = self.batch.cursors
        return self

    def probe(self, **options):
        return probe(
            read_pipeline(self.folder / "feed.yaml"), "things", self.folder / "raw", self._secret, **options
        )

    @property
    def contents(self):
        return [Path(part.location).read_bytes() for part in self.batch.parts]

    @property
    def names(self):
        return [part.name for part in self.batch.parts]

    @property
    def notes(self):
        return "\n".join(self.batch.notes)

    @property
    def ids(self):
        pages = [jmespath.search(self.select or "@", json.loads(content)) for content in self.contents]
        return [record["id"] for page in pages for record in page or []]

    def _secret(self, kind, name):
        return self.secrets[f"{kind}:{name}"]


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda answer, tls=None: stack.enter_context(api_server(answer, tls))


@pytest.fixture
def certificate(tmp_path):
    """A server's certificate from a private authority, whose own is in ca.pem beside the pipeline."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return tmp_path / "server.pem"


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context
