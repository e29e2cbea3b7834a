"""A connection to an FTP server, over verified TLS unless the pipeline says otherwise."""

import ftplib
import posixpath
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from tablefeed.errors import RunError
from tablefeed.extract.connector import CHUNK_BYTES, Job, Write, untrusted
from tablefeed.extract.files.connector import FileConnector, address_of
from tablefeed.extract.files.listing import Entry
from tablefeed.extract.retry import Setback
from tablefeed.pipeline.remote.ftp import Ftp

_NO_SUCH_COMMAND = ("500", "502", "504")


class _Connection(ftplib.FTP_TLS):
    """Adds implicit TLS, and the reuse of the TLS session that most servers demand for data."""

    data_socket: socket.socket | None = None

    def connect_implicit(self, host: str, port: int, timeout: float) -> None:
        self.host, self.timeout = host, timeout
        unencrypted = socket.create_connection((host, port), timeout)
        self.sock = self.context.wrap_socket(unencrypted, server_hostname=host)
        self.af = self.sock.family
        self.file = self.sock.makefile("r", encoding=self.encoding)
        self.welcome = self.getresp()

    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        data, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        if isinstance(self.sock, ssl.SSLSocket):
            data = self.context.wrap_socket(data, server_hostname=self.host, session=self.sock.session)
        self.data_socket = data
        return data, size

    def interrupt(self) -> None:
        for open_socket in filter(None, (self.data_socket, self.sock)):
            with suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)


def ftp_connector(job: Job, settings: Ftp) -> FileConnector:
    return FileConnector(job, settings, FtpServer(job, settings))


class FtpServer:
    def __init__(self, job: Job, settings: Ftp) -> None:
        self._job = job
        self._settings = settings
        self._host, self._port = address_of(job, settings, 990 if settings.tls == "implicit" else 21)
        self._user = job.references.address(settings.user)
        self._password = job.references.credential("password", settings.password).rstrip("\r\n")
        self._ftp = _Connection(context=job.tls_context(settings.ca_file))

    @contextmanager
    def session(self) -> Iterator[None]:
        try:
            with self._job.clock.interrupting(self._ftp.interrupt):
                if self._ftp.sock is None:
                    self._connect()
                yield
        except ssl.SSLCertVerificationError as error:
            raise untrusted(self._host, error) from None
        except ftplib.error_perm as error:
            raise self._refusal("a command", error, "Check path, and what the user is allowed.") from None
        except ftplib.all_errors as error:
            self.close()
            reason = self._job.masker.shown(str(error)) or "no answer"
            raise Setback(f"the connection to {self._host}:{self._port} failed ({reason})") from None

    def entries(self, folder: str) -> dict[str, Entry] | None:
        try:
            listed = list(self._ftp.mlsd(folder))
        except ftplib.error_perm as error:
            return self._entries_by_name(folder) if str(error).startswith(_NO_SUCH_COMMAND) else None
        found = {name: self._listed(folder, name, facts) for name, facts in listed}
        return {name: entry for name, entry in found.items() if entry}

    def stat(self, path: str) -> Entry | None:
        self._ftp.voidcmd("TYPE I")  # SIZE is refused in text mode
        size, modified = self._ask_about("SIZE", path), self._ask_about("MDTM", path)
        if size is None:
            return None
        return Entry(False, int(size) if size.isdecimal() else None, _time(modified))

    def download(self, path: str, write: Write) -> None:
        self._ftp.retrbinary(f"RETR {path}", write, CHUNK_BYTES)

    def close(self) -> None:
        with suppress(OSError):
            self._ftp.close()

    def _connect(self) -> None:
        ftp, tls = self._ftp, self._settings.tls
        timeout = self._job.clock.limit(self._settings.timeout.total_seconds())
        (ftp.connect_implicit if tls == "implicit" else ftp.connect)(self._host, self._port, timeout)
        try:
            if tls == "explicit":
                ftp.auth()
        except ftplib.error_perm as error:
            raise self._refusal("TLS", error, "To send the password unencrypted, give  tls: none.") from None
        try:
            ftp.login(self._user, self._password, secure=False)
        except ftplib.error_perm as error:
            raise self._refusal(f"the user {self._user}", error, "Check user and password.") from None
        if tls != "none":
            ftp.prot_p()

    def _listed(self, folder: str, name: str, facts: dict[str, str]) -> Entry | None:
        kind = facts.get("type", "").lower()
        if kind in ("cdir", "pdir"):
            return None
        if kind == "dir" or (kind == "file" and {"size", "modify"} <= facts.keys()):
            return Entry(kind == "dir", int(facts.get("size", 0)), _time(facts.get("modify")))
        return self._entry_of(folder, name)

    def _entries_by_name(self, folder: str) -> dict[str, Entry] | None:
        """For servers without MLSD, such as vsftpd. LIST has no standard form, so it is never parsed."""
        home = self._ftp.pwd()
        try:
            self._ftp.cwd(folder)
        except ftplib.error_perm:
            return None
        try:
            names = self._ftp.nlst()
        except ftplib.error_perm:  # how some servers say that the folder is empty
            names = []
        self._ftp.cwd(home)
        return {name: self._entry_of(folder, name) for name in names}

    def _entry_of(self, folder: str, name: str) -> Entry:
        if not name.isprintable():
            return Entry(is_folder=False)
        return self.stat(posixpath.join(folder, name)) or Entry(is_folder=True)

    def _ask_about(self, command: str, path: str) -> str | None:
        """None when there is no such file, and empty when the server lacks the command."""
        try:
            return self._ftp.sendcmd(f"{command} {path}")[4:].strip()
        except ftplib.error_perm as error:
            return "" if str(error).startswith(_NO_SUCH_COMMAND) else None

    def _refusal(self, what: str, error: Exception, advice: str) -> RunError:
        return RunError(f'{self._host} refused {what}: "{self._job.masker.shown(str(error))}". {advice}')


def _time(text: str | None) -> float | None:
    try:
        return datetime.strptime((text or "")[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
