"""Runs a process, and takes its time and peak memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]

# A child starts with its parent's peak memory, so a small process stands between them.
_GO_BETWEEN = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""
_RSS_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float = 0
    moto_seconds: float = 0  # left out of `seconds`
    output: str = ""


def timed(command: Sequence[object], folder: Path, environment: dict[str, str] | None = None) -> Measure:
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _GO_BETWEEN, figures.name, *map(str, command)],
            cwd=folder,
            env=os.environ | (environment or {}),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{command[:3]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        seconds, peak = map(float, figures.read().split())
    return Measure(seconds, peak / _RSS_UNITS_PER_MB, output=done.stdout)
