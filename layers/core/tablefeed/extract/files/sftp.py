"""A connection to an SFTP server whose host key is pinned."""

import base64
import hashlib
import io
import logging
import posixpath
import re
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import paramiko

from tablefeed.errors import PassingError, RunError, UsageError
from tablefeed.extract.connector import CHUNK_BYTES, Job, Write
from tablefeed.extract.files.connector import FileConnector, address_of
from tablefeed.extract.files.listing import Entry
from tablefeed.extract.retry import Setback
from tablefeed.pipeline.remote.sftp import Sftp

_PUBLIC_KEY = re.compile(r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp[0-9]+)\s+([A-Za-z0-9+/]+=*)")
_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_BLOCK_BYTES = 32_768
_READS_IN_FLIGHT = 64  # as OpenSSH's own client; some servers drop a connection that asks for more

# paramiko prints a traceback for every broken connection, and those are reported here instead.
_LOG = logging.getLogger("tablefeed-ssh")
_LOG.addHandler(logging.NullHandler())
_LOG.propagate = False


def sftp_connector(job: Job, settings: Sftp) -> FileConnector:
    return FileConnector(job, settings, SftpServer(job, settings))


class SftpServer:
    def __init__(self, job: Job, settings: Sftp) -> None:
        references = job.references
        self._clock = job.clock
        self._timeout = settings.timeout.total_seconds()
        self._host, self._port = address_of(job, settings, 22)
        self._user = references.address(settings.user)
        self._password = settings.password and references.credential("password", settings.password)
        self._key = None
        if settings.private_key:
            passphrase = settings.passphrase and references.credential("passphrase", settings.passphrase)
            self._key = _private_key(references.credential("private key", settings.private_key), passphrase)
        self._pins = _pins("\n".join(map(references.address, settings.host_key)))
        self._transport: paramiko.Transport | None = None

    @contextmanager
    def session(self) -> Iterator[None]:
        try:
            with self._clock.interrupting(self.close):
                if self._transport is None:
                    self._connect()
                yield
        except (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError) as error:
            self.close()
            reason = getattr(error, "strerror", None) or str(error) or "no answer"
            raise Setback(f"the connection to {self._host}:{self._port} failed ({reason[:200]!a})") from None

    def entries(self, folder: str) -> dict[str, Entry] | None:
        try:
            listed = self._client.listdir_attr(folder)
        except (FileNotFoundError, PermissionError):
            return None
        found = {
            item.filename: self.stat(posixpath.join(folder, item.filename))
            if stat.S_ISLNK(item.st_mode or 0)
            else _entry(item)
            for item in listed
        }
        return {name: entry for name, entry in found.items() if entry}

    def stat(self, path: str) -> Entry | None:
        try:
            return _entry(self._client.stat(path))
        except (FileNotFoundError, PermissionError):
            return None

    def download(self, path: str, write: Write) -> None:
        try:
            size = (self.stat(path) or Entry(is_folder=False)).size or 0
            with self._client.open(path, "rb") as file:
                # paramiko's prefetch either asks for the whole file at once, or leaves a thread
                # spinning after an error. So reads are sent ahead one window at a time.
                blocks = [(at, min(_BLOCK_BYTES, size - at)) for at in range(0, size, _BLOCK_BYTES)]
                for first in range(0, len(blocks), _READS_IN_FLIGHT):
                    write(b"".join(file.readv(blocks[first : first + _READS_IN_FLIGHT])))
                while chunk := file.read(CHUNK_BYTES):
                    write(chunk)
        except FileNotFoundError:
            raise PassingError(f"{path!a} was removed before it could be fetched. Run again.") from None
        except PermissionError:
            raise RunError(f"{self._user} may not read {path!a}. Ask for access, or narrow path.") from None

    def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            transport.close()

    def _connect(self) -> None:
        timeout = self._clock.limit(self._timeout)
        transport = paramiko.Transport(socket.create_connection((self._host, self._port), timeout))
        self._transport = transport
        transport.set_log_channel(_LOG.name)
        transport.banner_timeout = transport.auth_timeout = transport.channel_timeout = timeout
        # A server has keys of several types but presents only one, so the pinned types are asked for first.
        options = transport.get_security_options()
        kinds = set(self._pins.values())
        offered = options.key_types
        options.key_types = sorted(offered, key=lambda kind: re.sub("rsa-.*", "ssh-rsa", kind) not in kinds)
        transport.start_client(timeout=timeout)
        shown = transport.get_remote_server_key()
        if shown.fingerprint not in self._pins:
            raise RunError(
                f"{self._host} shows the {shown.get_name()} key {shown.fingerprint}, which is not host_key. "
                "No credentials were sent. If the server's owner confirms that key, put it in host_key."
            )
        self._sign_in(transport)
        client = paramiko.SFTPClient.from_transport(transport)
        if not client or not (channel := client.get_channel()):
            raise paramiko.SSHException("no SFTP session")
        channel.settimeout(self._timeout)
        self._client = client

    def _sign_in(self, transport: paramiko.Transport) -> None:
        with suppress(paramiko.AuthenticationException):
            if self._key:
                transport.auth_publickey(self._user, self._key)
        with suppress(paramiko.AuthenticationException):
            if self._password is not None and not transport.is_authenticated():
                transport.auth_password(self._user, self._password)
        if not transport.is_active():
            raise EOFError
        if not transport.is_authenticated():
            raise RunError(
                f"{self._host} refused the user {self._user}. Check user, and password or private_key."
            )


def _entry(attributes: paramiko.SFTPAttributes) -> Entry:
    return Entry(stat.S_ISDIR(attributes.st_mode or 0), attributes.st_size, attributes.st_mtime)


def _pins(text: str) -> dict[str, str]:
    """The kinds of the pinned keys, where known, by fingerprint."""
    pins = dict.fromkeys(_FINGERPRINT.findall(text), "")
    for kind, encoded in _PUBLIC_KEY.findall(text):
        with suppress(ValueError):
            hashed = hashlib.sha256(base64.b64decode(encoded)).digest()
            pins[f"SHA256:{base64.b64encode(hashed).decode().rstrip('=')}"] = kind
    if not pins:
        raise UsageError("host_key takes a line that ssh-keyscan prints, or a SHA256: fingerprint.")
    return pins


def _private_key(text: str, passphrase: str | None) -> paramiko.PKey:
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError, IndexError):
            return kind.from_private_key(io.StringIO(text), passphrase or None)
    raise RunError(
        "private_key cannot be opened. Give the text of an Ed25519, ECDSA or RSA key in OpenSSH's format, "
        "and its passphrase if it has one."
    )
