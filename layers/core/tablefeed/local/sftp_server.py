"""A small, read-only SFTP server on loopback, for the demo and the tests."""

import logging
import os
import secrets
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import paramiko
from paramiko.common import AUTH_FAILED, AUTH_SUCCESSFUL, OPEN_SUCCEEDED
from paramiko.sftp import SFTP_NO_SUCH_FILE, SFTP_PERMISSION_DENIED

_LOG = logging.getLogger("tablefeed-sftp-server")
_LOG.addHandler(logging.NullHandler())
_LOG.propagate = False


@dataclass(frozen=True)
class SftpAccount:
    """The values of a pipeline's `sftp:` section."""

    host: str
    port: int
    user: str
    password: str
    host_key: str


class _Login(paramiko.ServerInterface):
    def __init__(self, account: SftpAccount, user_key: paramiko.PKey | None) -> None:
        self._account = account
        self._user_key = user_key

    def get_allowed_auths(self, username: str) -> str:
        return "publickey,password"

    def check_auth_password(self, username: str, password: str) -> int:
        return self._admit(username, password == self._account.password)

    def check_auth_publickey(self, username: str, key: paramiko.PKey) -> int:
        return self._admit(username, key == self._user_key)

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED

    def _admit(self, user: str, is_proven: bool) -> int:
        return AUTH_SUCCESSFUL if is_proven and user == self._account.user else AUTH_FAILED


class _Handle(paramiko.SFTPHandle):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.readfile = path.open("rb")

    def stat(self) -> paramiko.SFTPAttributes:
        return paramiko.SFTPAttributes.from_stat(os.fstat(self.readfile.fileno()))


class Folder(paramiko.SFTPServerInterface):
    def __init__(self, server: paramiko.ServerInterface, root: Path) -> None:
        super().__init__(server)
        self._root = root

    def list_folder(self, path: str) -> list[paramiko.SFTPAttributes] | int:
        try:
            files = list(self._local(path).iterdir())
            return [paramiko.SFTPAttributes.from_stat(file.lstat(), file.name) for file in files]
        except OSError:
            return SFTP_NO_SUCH_FILE

    def stat(self, path: str) -> paramiko.SFTPAttributes | int:
        try:
            return paramiko.SFTPAttributes.from_stat(self._local(path).stat())
        except OSError:
            return SFTP_NO_SUCH_FILE

    def open(self, path: str, flags: int, attr: paramiko.SFTPAttributes) -> paramiko.SFTPHandle | int:
        if flags & (os.O_WRONLY | os.O_RDWR):
            return SFTP_PERMISSION_DENIED
        try:
            return _Handle(self._local(path))
        except OSError:
            return SFTP_NO_SUCH_FILE

    def _local(self, path: str) -> Path:
        local = (self._root / path.lstrip("/")).resolve()
        if not local.is_relative_to(self._root):
            raise FileNotFoundError(path)
        return local


@contextmanager
def sftp_server(
    folder: Path,
    password: str | None = None,
    user_key: paramiko.PKey | None = None,
    files: type[Folder] = Folder,
) -> Iterator[SftpAccount]:
    """Serves `folder` as / on a free port, with a new host key, to one user."""
    host_key = paramiko.ECDSAKey.generate()
    transports: list[paramiko.Transport] = []

    class Session(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            transports.append(transport := paramiko.Transport(self.request))
            transport.set_log_channel(_LOG.name)
            transport.add_server_key(host_key)
            transport.set_subsystem_handler("sftp", paramiko.SFTPServer, files, folder.resolve())
            with suppress(paramiko.SSHException, EOFError, OSError):
                transport.start_server(server=_Login(account, user_key))
                transport.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        public_key = f"{host_key.get_name()} {host_key.get_base64()}"
        port = server.server_address[1]
        account = SftpAccount("127.0.0.1", port, "feed", password or secrets.token_urlsafe(), public_key)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield account
        finally:
            server.shutdown()
            for transport in transports:
                transport.close()
