"""The `http:`, `sftp:` and `ftp:` sections of a source."""

from tablefeed.pipeline.settings import Section


class Http(Section):
    url: str


class Sftp(Section):
    host: str


class Ftp(Section):
    host: str
