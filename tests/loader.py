"""Delivers batches to `load_batch` as the stack would, with a folder for a bucket.

Run as a module, it loads one batch in a process that a test can kill.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tablefeed.batch import Batch, Part
from tablefeed.errors import PassingError
from tablefeed.pipeline.file import read_pipeline
from tablefeed.postgres.session import Database
from tablefeed.run.actions import load_batch
from tablefeed.run.storage import Folder

START = datetime(2026, 3, 1, tzinfo=UTC)
MODES = ("replace", "append", "upsert", "sync")


def csv(header, rows):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)])


def people(count, name="p"):
    return csv("id,name", ((number, f"{name}{number}") for number in range(1, count + 1)))


def table(mode, name="t", **settings):
    return {"table": name, "mode": mode, **({"key": "id"} if mode in ("upsert", "sync") else {}), **settings}


def counts(report, destination=0):
    """Those that are not zero, once they are seen to add up."""
    assert report.status == "loaded", report.error
    c = report.destinations[destination]
    assert c.read == c.new + c.changed + c.unchanged + c.repeated + c.rejected
    return {name: n for name, n in vars(c).items() if n and name not in ("destination", "read")}


def refusal(report):
    assert report.status == "failed", report.error
    assert report.error.endswith("Nothing was loaded.")
    return report.error


class KeptBatches(Folder):
    def __init__(self, folder):
        super().__init__(folder / "out", folder / "state")
        self.fail(None)

    def fail(self, method, after=0):
        """Makes one call of that method fail, after so many that work."""
        self._failing, self._calls_left = method, after + 1

    def _call(self, method):
        self._calls_left -= method == self._failing
        if not self._calls_left:
            self.fail(None)
            raise PassingError(f"Storage failed in {method}.")
        return getattr(super(), method)

    def batch_at(self, location):
        return Batch.from_manifest(Path(location).read_bytes())

    def download(self, *arguments):
        return self._call("download")(*arguments)

    def keep_rejects(self, *arguments):
        return self._call("keep_rejects")(*arguments)

    def hold(self, *arguments):
        return self._call("hold")(*arguments)

    def publish(self, *arguments):
        return self._call("publish")(*arguments)


class Loader:
    def __init__(self, url, folder, name="feed"):
        self.url, self.folder, self.name = url, folder, name
        self.out = folder / "out"
        self.storage = KeptBatches(folder)
        self._hour = 0
        folder.mkdir(exist_ok=True)

    def pipeline(self, *destinations, sources=None, **settings):
        document = {"sources": sources or {"data": {}}, "destinations": destinations, **settings}
        (self.folder / f"{self.name}.yaml").write_text(json.dumps(document))
        return self

    def batch(self, content, hour=None, **fields):
        """`content` is the one source's text, or a dict of them by source."""
        self._hour += 1
        name, parts = f"{self.name}-{self._hour}", []
        for source, text in (content if isinstance(content, dict) else {"data": content}).items():
            path = self.folder / f"{name}-{source}"
            path.write_text(text)
            parts.append(Part(source, f"{source}.{'json' if text[:1] == '[' else 'csv'}", str(path)))
        manifest = self.folder / f"{name}.manifest"
        time = START + timedelta(hours=self._hour if hour is None else hour)
        batch = Batch(self.name, name, time, parts, location=str(manifest), **fields)
        manifest.write_bytes(batch.to_manifest())
        return batch

    def deliver(self, batch, url=None, **options):
        pipeline = read_pipeline(self.folder / f"{self.name}.yaml")
        return load_batch(pipeline, batch, Database.from_url(url or self.url), self.storage, **options)

    def load(self, content, **options):
        return self.deliver(self.batch(content), **options)

    def files(self):
        found = (path for path in self.out.rglob("*") if path.is_file())
        return {str(path.relative_to(self.out)): path.read_text() for path in found}


if __name__ == "__main__":
    url, manifest = sys.argv[1], Path(sys.argv[2])
    batch = Batch.from_manifest(manifest.read_bytes())
    Loader(url, manifest.parent, batch.pipeline).deliver(batch)
