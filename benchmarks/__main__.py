import argparse
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks import feeds
from benchmarks.bench import PEERS_PYTHON, Bench, open_bench
from benchmarks.cases import CASES, SIZES
from benchmarks.data import Data
from benchmarks.loads import Loads, Results, load_reference
from benchmarks.measure import ROOT
from benchmarks.report import MILLION, Report, line_of

PAGE = ROOT / "docs/performance.md"


def measure(bench: Bench, options: argparse.Namespace) -> Report:
    report, setting = Report(), versions(bench)

    def is_chosen(case: str) -> bool:
        return not options.case or any(word in case for word in options.case)

    def add(case: str, rows: int, results: Results) -> None:
        print(line := line_of(case, rows, results), flush=True)
        report.add(line)
        if options.write:
            page = Report.on(PAGE)
            page.add(line)
            page.write(PAGE, setting)

    for rows in options.rows or sorted({size for case in CASES for size in case.sizes}):
        if cases := [
            c
            for c in CASES
            if is_chosen(c.name) and (rows in c.sizes or (options.rows and rows <= max(c.sizes)))
        ]:
            data = Data(Path(tempfile.mkdtemp(dir=bench.folder)), rows, options.seed)
            load_reference(bench, data)
            for case in cases:
                rounds = 1 if rows > 2 * MILLION else options.rounds
                add(case.name, rows, Loads(bench, case, data).run(rounds, options.only))
            shutil.rmtree(data.folder)
    with feeds.api() as url:
        if is_chosen("courses"):
            cold, warm = feeds.courses(bench, options.rounds)
            add("courses, cold", 7, cold)
            add("courses, warm", 7, warm)
        for rows in (options.rows or SIZES[:3]) if is_chosen("paged API") else ():
            add("paged API", rows, feeds.paged(bench, url, options.rounds, rows))
        for case in ("slow URLs", "slow URLs, serial") if is_chosen("slow URLs") else ():
            add(case, feeds.SLOW_URLS, feeds.slow_urls(bench, url, options.rounds, serial="serial" in case))
    return report


def versions(bench: Bench) -> str:
    names = ("dlt", "pandas", "awswrangler")
    script = f"from importlib.metadata import version as v; print(', '.join(n + ' ' + v(n) for n in {names}))"
    peers = subprocess.check_output([PEERS_PYTHON, "-c", script], text=True).strip()
    postgres = bench.sql("show server_version")[0][0].split()[0]
    return f"Postgres {postgres} on the same cores, Python {platform.python_version()} (3.13 for the handler), {peers}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=…")
    parser.add_argument("--rows", type=int, nargs="+", help="sizes; by default each case's own")
    parser.add_argument("--case", nargs="+", help="only the cases with one of these words in their name")
    parser.add_argument("--only", nargs="+", default=[], help="only these contenders")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--write", action="store_true", help="update these figures in docs/performance.md")
    options = parser.parse_args()
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, open_bench(Path(folder)) as bench:
        report = measure(bench, options)
        print(f"\n{report.targets()}")


main()
