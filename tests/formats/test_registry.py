"""A format is one class and one line in the registry, and its reader is imported only when used."""

import gzip
import subprocess
import sys

from tablefeed.formats.base import Format, text_cells
from tablefeed.pipeline.registry import FORMATS


class Pairs(Format):
    def sniff(self, head, name):
        return 2 if name.endswith(".kv") else 0

    def read(self, file):
        lines = enumerate(file.path.read_text(encoding="utf-8").splitlines(), 1)
        rows = ((number, dict(pair.split("=") for pair in line.split())) for number, line in lines)
        return [text_cells(file, rows, self.context)]


def test_a_new_format_gets_unpacking_encodings_and_types(feed, monkeypatch):
    monkeypatch.setitem(FORMATS, "pairs", f"{__name__}:Pairs")
    content = gzip.compress("n=1 item=café\nn=2\n".encode("cp1252"))
    feed.load(content, "--encoding", "cp1252", name="A.KV.gz")
    assert feed.db.values("t") == [("1", "café"), ("2", None)]
    assert feed.db.value("select sum(n)::int from t") == 3


def test_finding_the_formats_imports_no_reader():
    code = (
        "import pkgutil, sys; from tablefeed.formats.detect import FORMATS; "
        "list(map(pkgutil.resolve_name, FORMATS.values())); "
        "print([m for m in sys.modules if m.startswith('tablefeed.formats.') and m.count('.') > 2])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
