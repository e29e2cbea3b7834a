"""A private Postgres server: its own folder, loopback only, a free port, and a password."""

import fcntl
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tablefeed.errors import PassingError, UsageError
from tablefeed.local.postgres_programs import programs_folder
from tablefeed.postgres.session import Database

USER = "postgres"
START_SECONDS = 60

# Stops the server when its standard input closes, which happens however the command ends.
_GUARDED = 'exec 3<&0; "$@" & server=$!; (read _ <&3; kill -INT $server) & wait $server'


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Postgres:
    def __init__(self, folder: Path, settings: Mapping[str, str]) -> None:
        self.folder = folder
        self.port = int(settings.get("port") or free_port())
        loopback_only = {"listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self._settings = {**loopback_only, **settings, "port": self.port}
        self._data, self._log, secret = folder / "data", folder / "server.log", folder / "password"
        made_by = self._data / "PG_VERSION"
        self.programs = programs_folder(int(made_by.read_text()) if made_by.exists() else None)
        self._account: dict[str, Any] = {}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            owner = next(u for name in ("postgres", "nobody") for u in pwd.getpwall() if u.pw_name == name)
            self._account = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        if not made_by.exists():
            secret.touch(0o600)
            secret.write_text(secrets.token_urlsafe(16))
            self._initialise(secret)
        self.url = f"postgresql://{USER}:{secret.read_text()}@127.0.0.1:{self.port}/postgres"
        self._process: subprocess.Popen[bytes] | None = None

    def _initialise(self, secret: Path) -> None:
        for path in (self.folder, secret) if self._account else ():
            os.chown(path, self._account["user"], self._account["group"])
        login = ["-U", USER, f"--pwfile={secret}", "-A", "scram-sha-256"]
        options = [*login, "-E", "UTF8", "--no-locale", "--no-sync"]
        command = [*self._launcher(), str(self.programs / "initdb"), "-D", str(self._data), *options]
        made = subprocess.run(
            command, capture_output=True, text=True, check=False, cwd="/", **self._identity()
        )
        if made.returncode:
            raise UsageError(f"Postgres cannot make its folder in {self.folder}: {made.stderr.strip()}")

    def _launcher(self) -> list[str]:
        """A command prefix that lets the server's user traverse root's folders, such as /root."""
        parents = [*self.folder.parents, *self.programs.parents]
        closed = any(not parent.stat().st_mode & 0o001 for parent in parents)
        if not (self._account and closed and shutil.which("setpriv")):
            return []
        account = [f"--reuid={self._account['user']}", f"--regid={self._account['group']}", "--clear-groups"]
        return ["setpriv", *account, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]

    def _identity(self) -> dict[str, Any]:
        return {} if self._launcher() else self._account

    def start(self) -> None:
        options = [part for name, value in self._settings.items() for part in ("-c", f"{name}={value}")]
        server = [*self._launcher(), str(self.programs / "postgres"), "-D", str(self._data), *options]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["sh", "-c", _GUARDED, "sh", *server],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
                **self._identity(),
            )
        status, give_up = self._data / "postmaster.pid", time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < give_up:
            lines = status.read_text().split("\n") if status.exists() else []
            if lines[3:4] == [str(self.port)] and "ready" in "".join(lines[7:]):
                return
            time.sleep(0.01)
        self.stop()
        raise PassingError(f"The local Postgres did not start: {self._log.read_text()[-1000:]}")

    def stop(self, crash: bool = False) -> None:
        if self._process and self._process.stdin:
            if crash:
                os.kill(int((self._data / "postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
                self._process.wait()
            self._process.stdin.close()
            self._process.wait()
        self._process = None

    def restart(self, crash: bool = False) -> None:
        self.stop(crash)
        self.start()

    @property
    def database(self) -> Database:
        return Database.from_url(self.url)


@contextmanager
def private_postgres(
    folder: Path | None = None, settings: Mapping[str, str] | None = None
) -> Iterator[Postgres]:
    """Runs a server for the block. With no `folder`, its data is deleted when it stops."""
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="postgres-")))
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        lock = stack.enter_context((folder / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another command to finish with the database in {folder}.", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        server = Postgres(folder, settings or {})
        stack.callback(server.stop)
        server.start()
        yield server
