"""Finds Postgres's server programs, and installs them when the machine has none."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tablefeed.errors import UsageError

OLDEST_VERSION = 15

_INSTALLED = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)
# Under root, Postgres runs as another user, who cannot enter root's home folder.
_OWN_PREFIX = (
    Path("/opt/tablefeed/postgres") if os.geteuid() == 0 else Path.home() / ".cache/tablefeed/postgres"
)


def programs_folder(version: int | None = None) -> Path:
    """The newest installed version, or the one that made an existing data folder."""
    if folder := _find(version):
        return folder
    if version:
        raise UsageError(f"The local database was made by Postgres {version}, which is not installed.")
    for commands in _installers():
        print(f"Installing Postgres: {' '.join(commands[-1])}", file=sys.stderr)
        quietly = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for command in commands:
            subprocess.run(command, stdout=sys.stderr, env=quietly, check=False)
        if folder := _find(None):
            return folder
    raise UsageError(
        f"Install Postgres {OLDEST_VERSION} or later from apt, Homebrew or conda-forge, and run this again."
    )


def _find(wanted: int | None) -> Path | None:
    chosen = os.environ.get("TABLEFEED_POSTGRES_BIN")
    on_path = shutil.which("postgres")
    folders = [Path(chosen)] if chosen else [
        *([Path(on_path).resolve().parent] if on_path else []),
        *(folder for pattern in _INSTALLED for folder in Path("/").glob(pattern)),
        _OWN_PREFIX / "bin",
    ]  # fmt: skip
    versions = {folder: _version(folder) for folder in folders if (folder / "initdb").exists()}
    usable = [f for f, major in versions.items() if (major == wanted if wanted else major >= OLDEST_VERSION)]
    return max(usable, key=versions.__getitem__, default=None)


def _version(folder: Path) -> int:
    printed = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True, check=False)
    number = re.search(r"\d+", printed.stdout)
    return int(number[0]) if number else 0


def _installers() -> list[list[list[str]]]:
    """The commands for each way to install Postgres here. Those that need no administrator come first."""
    create = ["create", "-y", "-q", "-p", str(_OWN_PREFIX), "--override-channels", "-c", "conda-forge"]
    condas = filter(shutil.which, ("micromamba", "mamba", "conda"))
    installers = [[[conda, *create, "postgresql"]] for conda in condas]
    if shutil.which("brew"):
        installers.append([["brew", "install", "postgresql@17"]])
    sudo = ["sudo"] if os.geteuid() else []
    if all(map(shutil.which, [*sudo, "apt-get"])):
        apt = [*sudo, "apt-get"]
        installers.append([[*apt, "update", "-q"], [*apt, "install", "-y", "-q", "postgresql"]])
    return installers
