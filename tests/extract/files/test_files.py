import os
import random
import traceback
from dataclasses import asdict

import paramiko
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tablefeed.errors import PassingError, RunError, UsageError
from tablefeed.extract.clock import Clock
from tablefeed.local.sftp_server import Folder, sftp_server
from tests.extract.files.ftp_server import PASSWORD, ftp_server

QUICK = {"settle": "0 seconds", "path": "*.csv"}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


def put(path, content=b"a\n1\n", age=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (1_700_000_000 - age,) * 2)


@pytest.fixture(params=["sftp", "ftp", "ftps", "implicit ftps", "ftp without MLSD"])
def source(request, feed, root, certificate):
    """Writes a pipeline for a running server, given further keys of its section."""
    kind = request.param
    if kind == "sftp":
        key, server = "sftp", sftp_server(root, PASSWORD)
    else:
        lacks = ["MLSD"] if "MLSD" in kind else []
        key, server = "ftp", ftp_server(root, "ftps" in kind and certificate, "implicit" in kind, lacks)
    with server as account:
        section = asdict(account) if kind == "sftp" else account
        yield lambda defaults=None, **more: feed.write(defaults=defaults, **{key: section | QUICK | more})


def test_only_new_and_changed_files_are_taken_oldest_first(source, root):
    large = random.Random(1).randbytes(2_500_000)
    put(root / "a.csv", large)
    put(root / "b é.csv", b"", age=60)
    feed = source().run()
    assert (feed.names, feed.contents, feed.batch.partial) == (["b é.csv", "a.csv"], [b"", large], [])
    assert (feed.run().names, feed.batch.partial) == ([], ["things"])
    put(root / "b é.csv", b"changed")
    assert (feed.run().contents, feed.batch.partial) == ([b"changed"], ["things"])
    assert (source(take="all").run().names, feed.batch.partial) == (["a.csv", "b é.csv"], [])


def test_a_pattern_spans_folders_and_leaves_out_temporary_names(source, root):
    for name in ("in/1/a.csv", "in/2/b.csv", "in/2/.c.csv", "in/2/d.csv.filepart", "in/2/sub/e.csv", "in/f"):
        put(root / name)
    assert source(path="/in/*/*").run().names == ["1/a.csv", "2/b.csv"]


def test_a_file_that_grows_is_left_for_the_next_run(source, root, monkeypatch):
    put(root / "done.csv")
    put(root / "growing.csv")
    monkeypatch.setattr(Clock, "sleep", lambda clock, seconds: put(root / "growing.csv", b"a\n1\n2\n"))
    feed = source(settle="10 seconds").run()
    assert (feed.names, feed.batch.partial) == (["done.csv"], ["things"])
    assert "growing.csv may still be being written" in feed.notes
    assert feed.run().contents == [b"a\n1\n2\n"]


def test_mistakes_are_named_and_hold_no_password(source, root):
    for settings, message in [
        ({"password": "planted-wrong"}, "refused the user feed"),
        ({"path": "orders.csv"}, "no file orders.csv"),
        ({"path": "gone/*.csv"}, "no folder gone"),
    ]:
        with pytest.raises(RunError, match=message) as raised:
            source(**settings).run()
        assert "planted" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("source", ["sftp"], indirect=True)
class TestWhateverTheProtocol:
    def test_a_fresh_file_is_watched_for_the_rest_of_settle(self, source, root, monkeypatch):
        (root / "a.csv").write_text("a\n")
        waits = []
        monkeypatch.setattr(Clock, "sleep", lambda clock, seconds: waits.append(seconds))
        assert source(settle="100 seconds").run(seconds=60).names == []
        assert source(settle="100 seconds").run().names == ["a.csv"]
        assert 50 < waits[-1] <= 100

    def test_a_marker_must_be_as_new_as_its_file(self, source, root):
        for name, age in {"a": 5, "a.done": 0, "b": 5, "b.done": 9, "c": 5}.items():
            put(root / name, age=age)
        assert source(path="*", marker=".done").run().names == ["a"]

    def test_a_file_that_returns_unchanged_is_not_taken_twice(self, source, root):
        put(root / "a.csv")
        feed = source().run()
        (root / "a.csv").unlink()
        assert "no file matches" in feed.run().notes
        put(root / "a.csv")
        assert feed.run().names == []

    def test_a_variable_is_a_plain_piece_of_a_name(self, source, root):
        put(root / "a.csv")
        put(root / "*.csv")
        feed = source(defaults={"v": "a"}, path="${var:v}.csv")
        assert feed.run(v="*").names == ["*.csv"]
        with pytest.raises(UsageError, match="part of a file's name"):
            feed.run(v="../a")


def test_hostile_names_are_left_out(feed, root):
    class Hostile(Folder):
        def list_folder(self, path):
            names = ["good.csv", "in/../../up.csv", "a\r\nDELE b.csv", "\x1b[2J.csv"]
            return [paramiko.SFTPAttributes.from_stat((root / "good.csv").stat(), name) for name in names]

    put(root / "good.csv")
    with sftp_server(root, files=Hostile) as account:
        assert feed.write(sftp=asdict(account) | QUICK).run().names == ["good.csv"]
    assert len(feed.batch.notes) == 3
    assert all(note.isprintable() for note in feed.batch.notes)


def test_a_file_that_the_server_removes_once_read_is_kept(feed, root):
    class Mailbox(Folder):
        def open(self, path, flags, attr):
            handle = super().open(path, flags, attr)
            (root / "a.csv").unlink()
            return handle

    put(root / "a.csv")
    with sftp_server(root, files=Mailbox) as account:
        assert feed.write(sftp=asdict(account) | QUICK).run().contents == [b"a\n1\n"]


def test_the_host_key_is_pinned(feed, root, monkeypatch):
    put(root / "a.csv")
    other = paramiko.ECDSAKey.generate().fingerprint
    with sftp_server(root) as account:
        monkeypatch.setenv("SFTP_PORT", str(account.port))
        section = asdict(account) | QUICK | {"port": "${env:SFTP_PORT}"}
        with pytest.raises(RunError, match="not host_key") as raised:
            feed.write(sftp=section | {"host_key": other}).run()
        shown = next(word for word in str(raised.value).split() if word.startswith("SHA256:"))
        assert feed.write(sftp=section | {"host_key": [other, shown]}).run().names == ["a.csv"]


@pytest.mark.parametrize(
    "generate",
    [
        ed25519.Ed25519PrivateKey.generate,
        lambda: ec.generate_private_key(ec.SECP256R1()),
        lambda: rsa.generate_private_key(65537, 2048),
    ],
    ids=["ed25519", "ecdsa", "rsa"],
)
def test_a_private_key_signs_in(feed, root, generate):
    put(root / "a.csv")
    openssh = serialization.PrivateFormat.OpenSSH
    locked = openssh.encryption_builder().kdf_rounds(1).build(b"phrase")
    text = generate().private_bytes(serialization.Encoding.PEM, openssh, locked)
    (feed.folder / "key").write_bytes(text)
    feed.secrets["secret:key"] = text.decode()
    with sftp_server(root, user_key=paramiko.PKey.from_path(feed.folder / "key", b"phrase")) as account:
        section = asdict(account) | QUICK | {"private_key": "${secret:key}", "passphrase": "phrase"}
        del section["password"]
        assert feed.write(sftp=section).run().names == ["a.csv"]
        with pytest.raises(RunError, match="private_key cannot be opened"):
            feed.write(sftp=section | {"passphrase": "wrong"}).run()


def test_ftp_insists_on_trusted_tls(feed, root, certificate):
    with ftp_server(root) as section, pytest.raises(RunError, match="refused TLS"):
        feed.write(ftp={key: value for key, value in section.items() if key != "tls"} | QUICK).run()
    with ftp_server(root, certificate) as section, pytest.raises(RunError, match="not trusted"):
        feed.write(ftp={key: value for key, value in section.items() if key != "ca_file"} | QUICK).run()


def test_a_dropped_connection_is_made_again(feed, root):
    put(root / "a.csv")
    drops = iter([True, True])
    with ftp_server(root, on_download=lambda handler: next(drops, False) and handler.close()) as section:
        with pytest.raises(PassingError, match=r"connection to 127\.0\.0\.1"):
            feed.write(ftp=section | QUICK | {"retries": 0}).run()
        assert feed.write(ftp=section | QUICK).run().contents == [b"a\n1\n"]


def test_a_file_that_changes_in_transit_is_left(feed, root):
    put(root / "a.csv")
    with ftp_server(root, on_download=lambda handler: put(root / "a.csv", b"a\n1\n2\n")) as section:
        assert feed.write(ftp=section | QUICK).run().names == []
        assert feed.run().contents == [b"a\n1\n2\n"]


def test_content_decides_when_the_server_gives_no_times(feed, root):
    put(root / "a.csv", b"1")
    with ftp_server(root, lacks=["MLSD", "MDTM"]) as section:
        assert feed.write(ftp=section | QUICK).run().contents == [b"1"]
        assert feed.run().contents == []
        put(root / "a.csv", b"2")
        assert feed.run().contents == [b"2"]


def test_the_deadline_leaves_the_other_files_for_the_next_run(feed, root):
    put(root / "a.csv", age=9)
    put(root / "b.csv")
    failures = iter([False, True])

    class Busy(Folder):
        def open(self, path, flags, attr):
            return paramiko.sftp.SFTP_FAILURE if next(failures, False) else super().open(path, flags, attr)

    with sftp_server(root, files=Busy) as account:
        feed.write(sftp=asdict(account) | QUICK | {"backoff": "1 minute"})
        assert (feed.run(seconds=10).names, feed.batch.partial) == (["a.csv"], ["things"])
        assert feed.run().names == ["b.csv"]
