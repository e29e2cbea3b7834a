"""The format and the mode that CONTRIBUTING.md shows work as printed, in a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"Save it as `(.*?)`:\s*```python\n(.*?)```\s*Add one line to `(\w+)`.*?```python\n(.*?)```", re.S
)


def test_a_format_and_a_mode_each_take_one_file_and_one_line(db, tmp_path):
    package = shutil.copytree(ROOT / "layers/core/tablefeed", tmp_path / "tablefeed")
    registry = package / "pipeline/registry.py"
    for file, code, table, line in EXAMPLE.findall((ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")):
        (package / file).write_text(code, encoding="utf-8")
        text = registry.read_text(encoding="utf-8")
        registry.write_text(text.replace(f"{table} = {{\n", f"{table} = {{\n{line}"), encoding="utf-8")
    db.run("create table t (id int, item text); insert into t values (1, 'nut')")
    (tmp_path / "stock.pairs").write_text("id=1 item=bolt\nid=2 item=pin\n")

    words = ["load", "stock.pairs", "--table", "t", "--mode", "insert_new", "--key", "id", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "tablefeed", *words, "--database-url", db.url],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    counts = report["destinations"][0]
    assert report["notes"] == []
    assert (counts["read"], counts["new"], counts["unchanged"]) == (2, 1, 1)
    assert db.run("select id, item from t order by id") == [[1, "nut"], [2, "pin"]]
