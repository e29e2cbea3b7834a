"""Times one case at one size through each contender, in turns, and checks every table that they leave."""

import json
import shutil
from collections.abc import Callable

from benchmarks.bench import Bench
from benchmarks.cases import Case
from benchmarks.data import COLUMNS, Data
from benchmarks.measure import Measure
from tablefeed.aws.clients import s3

OURS = ("command line", "handler")
SLOW_PEERS_UP_TO = {"pandas": 10_000, "awswrangler": 10_000, "dlt": 2_000_000, "dlt via Arrow": 2_000_000}

Results = dict[str, list[Measure]]


def load_reference(bench: Bench, data: Data) -> None:
    bench.sql(f"drop table if exists reference; create unlogged table reference ({_definitions(COLUMNS)})")
    bench.psql(rf"\copy reference from '{data.file('clean.csv')}' (format csv, header)")


class Loads:
    def __init__(self, bench: Bench, case: Case, data: Data) -> None:
        self._bench, self._case, self._data = bench, case, data
        self._file = data.file(case.file)
        self._expected: dict[bool, object] = {}

    def run(self, rounds: int, only: list[str]) -> Results:
        bench, case = self._bench, self._case
        # Two names, since S3's whole seconds could make a drop older than the run by hand before it.
        for name in ("people", "dropped"):
            (bench.pipelines / f"{name}.yaml").write_text(json.dumps(case.pipeline()))
        peers = [
            peer for peer in case.peers if self._data.rows <= SLOW_PEERS_UP_TO.get(peer, self._data.rows)
        ]
        results: Results = {name: [] for name in (*OURS, *peers) if name in only or not only}
        for _ in range(rounds):
            for name, measures in results.items():
                schema = "public" if name in OURS else name.split()[0]
                start = self._prepare(name, schema, is_first=not measures)
                bench.sql("checkpoint")
                measures.append(start())
                self._check(name, schema)
        for peer in peers:
            bench.sql(f"drop schema if exists {peer.split()[0]} cascade")
        shutil.rmtree(bench.folder / "dlt-state", ignore_errors=True)
        return results

    def _prepare(self, name: str, schema: str, is_first: bool) -> Callable[[], Measure]:
        """Each starts from the table that an earlier load would have left, and for append from an empty one."""
        bench, case, file = self._bench, self._case, self._file
        if schema == "dlt":
            arguments = (case.mode, "arrow rows" if "Arrow" in name else case.transform or "none")
            if is_first or case.mode == "upsert" or case.transform == "rows":
                bench.sql("drop schema if exists dlt, dlt_staging cascade")
                shutil.rmtree(bench.folder / "dlt-state", ignore_errors=True)
                bench.peer(
                    "with_dlt.py", self._data.file("clean.csv") if case.mode == "upsert" else file, *arguments
                )
                bench.sql("vacuum analyze dlt.loaded")
            return lambda: bench.peer("with_dlt.py", file, *arguments)
        key = ", primary key (id)" if case.mode in ("upsert", "sync") else ""
        before = "select * from reference" if key else case.expected(transformed=False)
        bench.sql(
            f"create schema if not exists {schema}; drop table if exists {schema}.loaded; "
            f"create table {schema}.loaded ({_definitions(case.columns)}{key}); "
            + (f"insert into {schema}.loaded {before}" if case.mode != "append" else "")
        )
        bench.sql(f"vacuum analyze {schema}.loaded")
        if name == "command line":
            return lambda: bench.command_line("people", "--input", f"people={file}")
        if name == "handler":
            return self._prepare_handler()
        if name in ("pandas", "awswrangler"):
            return lambda: bench.peer("with_pandas.py", file, name)
        source = f"'{file}' (format csv, header, freeze)"
        if name == "floor":
            encoded = self._data.folder / "encoded.bin"
            if is_first:
                bench.psql(rf"\copy floor.loaded to '{encoded}' (format binary)")
            source = f"'{encoded}' (format binary, freeze)"
        return lambda: bench.psql(f"truncate {name}.loaded", rf"\copy {name}.loaded from {source}")

    def _prepare_handler(self) -> Callable[[], Measure]:
        """A one-row load into another table warms the function first."""
        bench = self._bench
        warm_up = {"sources": {"row": {}}, "destinations": [{"table": "warm_up", "mode": "replace"}]}
        (bench.pipelines / "warm_up.yaml").write_text(json.dumps(warm_up))
        bench.cloud.drop("warm_up", "row.csv", b"n\n1\n")
        events = bench.cloud.take_events()
        bench.drop("dropped", self._file)
        events += bench.cloud.take_events()

        def call() -> Measure:
            measure = bench.load_function(events)[-1]
            for version in s3().list_object_versions(Bucket=bench.cloud.bucket.name, Prefix="inbox/")[
                "Versions"
            ]:
                s3().delete_object(
                    Bucket=bench.cloud.bucket.name, Key=version["Key"], VersionId=version["VersionId"]
                )
            return measure

        return call

    def _check(self, name: str, schema: str) -> None:
        transformed = name not in ("psql", "floor")
        if transformed not in self._expected:
            self._expected[transformed] = self._fingerprint(f"({self._case.expected(transformed)})")
        # A handler answers alike whether it loaded or failed, and replace may start from equal rows.
        last = "select status, error from tablefeed.runs order by started_at desc limit 1"
        if name in OURS and (outcome := self._bench.sql(last)[0])[0] != "loaded":
            raise RuntimeError(f"{name} did not load in the case {self._case.name}: {outcome}")
        if self._fingerprint(f"{schema}.loaded") != self._expected[transformed]:
            raise RuntimeError(f"{name} left the wrong rows in the case {self._case.name}.")

    def _fingerprint(self, rows: str) -> object:
        row = f"row({', '.join(self._case.columns)})::text"
        return self._bench.sql(f"select count(*), sum(hashtextextended({row}, 0)) from {rows} as t")


def _definitions(columns: dict[str, str]) -> str:
    return ", ".join(f"{name} {kind}" for name, kind in columns.items())
