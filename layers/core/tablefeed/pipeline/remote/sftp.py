"""The `sftp:` section of a source."""

from typing import Self

from pydantic import model_validator

from tablefeed.pipeline.remote import Text, Values
from tablefeed.pipeline.remote.files import FileServer


class Sftp(FileServer):
    password: Text | None = None
    """The user's password."""
    private_key: Text | None = None
    """The text of an Ed25519, ECDSA or RSA private key."""
    passphrase: Text | None = None
    """Unlocks the private key."""
    host_key: Values
    """The server's public key as ssh-keyscan prints it, or its SHA256: fingerprint. A list allows several."""

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if self.password is None and self.private_key is None:
            raise ValueError("give password or private_key")
        return self
