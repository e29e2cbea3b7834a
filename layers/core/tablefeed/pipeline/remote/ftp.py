"""The `ftp:` section of a source."""

from typing import Literal

from tablefeed.pipeline.remote import Text
from tablefeed.pipeline.remote.files import FileServer


class Ftp(FileServer):
    user: Text = "anonymous"
    """The user's name."""
    password: Text = ""
    """The user's password."""
    tls: Literal["explicit", "implicit", "none"] = "explicit"
    """With none, the password and the files travel unencrypted."""
    ca_file: Text | None = None
    """PEM certificates to trust in place of the system's, beside the pipeline file."""
