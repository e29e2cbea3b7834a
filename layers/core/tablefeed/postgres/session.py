"""Connects to Postgres, and sorts its errors into those worth retrying and those that are final."""

import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from tablefeed.errors import PassingError, RunError, UsageError

CONNECT_SECONDS = 10
SSL_MODES = ("disable", "prefer", "require", "verify-ca", "verify-full")

FOREIGN_KEY_VIOLATION = "23503"

# SQLSTATEs for connection trouble, conflicts, low resources, shutdowns, lock timeouts and read-only failover.
_RETRYABLE = ("08", "40", "53", "57", "58", "55P03", "55006", "25006", "25P03")
_RESET_ON_CLOSE, _CLOSE_IN_ORDER = struct.pack("ii", 1, 0), struct.pack("ii", 0, 0)


class Refusal(RunError):
    """Postgres refused a statement."""

    def __init__(self, report: dict[str, str]) -> None:
        self.state = report.get("C", "")
        self.context = report.get("W", "")
        self.summary = report.get("M", "")[:1000]
        self.row: int | None = None  # the refused row's number, once a search has found it
        detail = f" {report['D'][:1000]}" if "D" in report else ""
        super().__init__(f"Postgres refused: {self.summary}.{detail}")


@dataclass(frozen=True)
class Database:
    host: str
    port: int
    user: str
    name: str
    password: str | None = field(default=None, repr=False)
    sslmode: str = "verify-full"
    ca_file: str | None = None

    @classmethod
    def from_url(cls, url: str) -> "Database":
        example = "The database URL must look like postgresql://USER:PASSWORD@HOST:5432/NAME, with any of "
        example += "/ ? # [ ] in the password percent-encoded."
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            port = parts.port or int(options.get("port", 5432))
        except ValueError:
            raise UsageError(example) from None
        is_postgres = parts.scheme.partition("+")[0] in ("postgres", "postgresql")
        if not is_postgres or "@" in parts.path + parts.fragment:
            raise UsageError(example)
        written_host = parts.netloc.rpartition("@")[2].partition(":")[0]
        host = unquote(written_host if "%" in written_host else parts.hostname or "")
        host = host or options.get("host", "localhost")
        user = unquote(parts.username or "") or options.get("user") or os.environ.get("PGUSER", "postgres")
        sslmode = options.get("sslmode", "disable" if _is_this_machine(host) else "verify-full")
        if sslmode not in SSL_MODES:
            raise UsageError(f"sslmode in the database URL must be one of {', '.join(SSL_MODES)}.")
        password = unquote(parts.password or "") or options.get("password") or os.environ.get("PGPASSWORD")
        name = unquote(parts.path[1:]) or user
        return cls(host, port, user, name, password, sslmode, options.get("sslrootcert"))

    @contextmanager
    def connect(self) -> Iterator["Session"]:
        """Opens a new connection each time. None is reused, as only closing is sure to end a failed COPY."""
        import pg8000.native

        try:
            link = self._open_socket()
        except OSError as error:
            raise self._unreachable(error) from None
        with link:
            try:
                connection = pg8000.native.Connection(
                    self.user,
                    host=self.host,
                    sock=link,
                    database=self.name,
                    password=self.password or "",
                    ssl_context=self._tls(),
                    application_name="tablefeed",
                    startup_params={"client_encoding": "UTF8"},
                )
            except (pg8000.Error, OSError) as error:
                raise self._unreachable(error) from None
            wire = connection._usock  # TLS has replaced `link`
            wire.settimeout(None)  # the timeout was only for logging in
            # A busy server does not read a Terminate message, and a normal close waits behind unsent rows.
            # Only a TCP reset frees its locks at once, so make that the default, even if we are killed.
            wire.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            session = Session(connection)
            try:
                yield session
            finally:
                with suppress(pg8000.Error, OSError), wire, connection._sock:
                    wire.settimeout(0)
                    if not session.is_busy:
                        wire.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _CLOSE_IN_ORDER)
                        connection.close()

    def _open_socket(self) -> socket.socket:
        if self.host.startswith("/"):
            link = socket.socket(socket.AF_UNIX)
            link.connect(f"{self.host}/.s.PGSQL.{self.port}")
            return link
        link = socket.create_connection((self.host, self.port), CONNECT_SECONDS)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else COPY's last message waits 40 ms
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if sys.platform == "linux":  # notice a vanished server in two minutes, not two hours
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
        return link

    def _tls(self) -> Any:
        """pg8000 checks no certificate unless it is handed a context."""
        if self.sslmode in ("disable", "prefer"):
            return False if self.sslmode == "disable" else None
        if self.sslmode == "require" and not self.ca_file:
            return True
        import ssl

        context = ssl.create_default_context(cafile=None if self.ca_file == "system" else self.ca_file)
        context.check_hostname = self.sslmode == "verify-full"
        # Python 3.13's strict mode refuses CAs that libpq accepts, such as RDS's older roots.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def _unreachable(self, error: Exception) -> PassingError:
        report = error.args[0] if error.args else None
        cause = report.get("M") if isinstance(report, dict) else str(error)
        advice = ""
        if "SSL" in str(cause):
            advice = " Name its authority's certificate with sslrootcert, or set sslmode, in the URL."
        return PassingError(
            f"Cannot connect to database {self.name} at {self.host}:{self.port}: {cause}.{advice}"
        )


def _is_this_machine(host: str) -> bool:
    try:
        return host == "localhost" or host.startswith("/") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Session:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self.is_busy = False  # a statement was begun, and its answer has not been read

    def run(self, sql: str, **parameters: object) -> list[list[Any]]:
        import pg8000

        self.is_busy = True
        try:
            rows: list[list[Any]] = self._connection.run(sql, **parameters) or []
        except (pg8000.Error, OSError) as error:
            raise self._failure(error) from error
        self.is_busy = False
        return rows

    def value(self, sql: str, **parameters: object) -> Any:
        rows = self.run(sql, **parameters)
        return rows[0][0] if rows else None

    def count(self, sql: str, stream: Iterable[bytes] | None = None) -> int:
        """Runs a statement, and returns how many rows it wrote."""
        self.run(sql, stream=stream)
        return int(self._connection.row_count)

    def _failure(self, error: Exception) -> PassingError | Refusal:
        report = error.args[0] if error.args else None
        if not isinstance(report, dict):
            return PassingError("The connection to the database was lost.")
        if report.get("C") == "55P03":
            return PassingError(
                "Another session held a lock on a destination table for too long. Try again when it ends."
            )
        if report.get("C", "").startswith(_RETRYABLE):
            return PassingError(f"Postgres could not go on: {report.get('M')}.")
        self.is_busy = False
        return Refusal(report)


def advisory(function: str, name: str) -> str:
    """A call of one of Postgres's advisory lock functions. `name` is SQL for the lock's name."""
    return f"select {function}(hashtextextended({name}, 0))"
