"""The servers and the build that every measurement shares."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import trustme

from benchmarks.measure import ROOT, Measure, timed
from scripts.build import build_function, build_layer
from tablefeed.aws import keys
from tablefeed.local.cloud import LocalCloud, local_cloud
from tablefeed.local.postgres import Postgres, private_postgres

PEERS_PYTHON = ROOT / ".tools/peers/bin/python"
TABLEFEED = Path(sys.executable).with_name("tablefeed")


@dataclass
class Bench:
    folder: Path
    postgres: Postgres
    cloud: LocalCloud

    @property
    def pipelines(self) -> Path:
        return self.folder / "pipelines"

    def sql(self, statements: str) -> list[list[Any]]:
        with self.postgres.database.connect() as session:
            return session.run(statements)

    def psql(self, *commands: str) -> Measure:
        options = [word for command in commands for word in ("-c", command)]
        return timed(
            [self.postgres.programs / "psql", self.postgres.url, "-Xq1", "-vON_ERROR_STOP=1", *options],
            self.folder,
        )

    def command_line(self, pipeline: str, *options: object) -> Measure:
        path = self.pipelines / f"{pipeline}.yaml"
        return timed([TABLEFEED, "run", path, "--database-url", self.postgres.url, *options], self.folder)

    def peer(self, script: str, *arguments: object) -> Measure:
        command = [PEERS_PYTHON, ROOT / "benchmarks/peers" / script, self.postgres.url, *arguments]
        return timed(command, self.folder, {"PYTHONPATH": str(ROOT)})

    def drop(self, pipeline: str, file: Path) -> None:
        with file.open("rb") as content:
            self.cloud.bucket.write(keys.inbox(pipeline, file.name), content)

    def load_function(self, events: list[Any]) -> list[Measure]:
        """One process takes them all, so the first call is cold and the others are warm."""
        path = os.pathsep.join(
            str(self.folder / "build" / part) for part in ("LoadFunction", "CoreLayer/python")
        )
        command = [os.environ["LAMBDA_PYTHON"], "-SP", ROOT / "benchmarks/function.py", json.dumps(events)]
        process = timed(command, self.folder, {"PYTHONPATH": path})
        calls = json.loads(process.output.splitlines()[-1])
        return [replace(process, seconds=seconds, moto_seconds=in_moto) for seconds, in_moto in calls]


@contextmanager
def open_bench(folder: Path) -> Iterator[Bench]:
    trustme.CA().cert_pem.write_to_path(folder / "ca.pem")
    for part in ("CoreLayer", "LoadFunction"):
        (folder / "build" / part).mkdir(parents=True)
    with patch.dict(os.environ, DATABASE_CA_BUNDLE=str(folder / "ca.pem")):
        build_layer(folder / "build/CoreLayer")
        build_function("load", folder / "build/LoadFunction")
    # As pip leaves an installed package; an editable install has no bytecode until a run may write it.
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "layers"], check=True)
    (folder / "pipelines").mkdir()
    shutil.copy(ROOT / "benchmarks/transforms.py", folder / "pipelines")
    for name in ("courses", "courses_by_hand"):
        shutil.copy(ROOT / "pipelines/courses.yaml", folder / f"pipelines/{name}.yaml")
    with (
        private_postgres(settings={"max_wal_size": "16GB", "autovacuum": "off"}) as postgres,
        local_cloud(postgres.url, folder / "pipelines") as cloud,
    ):
        yield Bench(folder, postgres, cloud)
