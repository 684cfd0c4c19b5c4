"""The string that one device gives and another pastes: where to call, whom to expect, and a secret for one use."""

import base64
import hmac
import secrets
import zlib
from typing import NamedTuple

from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync import signed

_PREFIX = "tickwell1"


class Invite(NamedTuple):
    inviter: bytes
    secret: bytes
    addresses: list[str]

    @classmethod
    def fresh(cls, inviter: str, addresses: list[str]) -> "Invite":
        return cls(bytes.fromhex(inviter), secrets.token_bytes(16), addresses)

    @classmethod
    def read(cls, text: str) -> "Invite":
        """Letter case, quotes and line breaks are ignored, since mail and chat programs add them."""
        body = "".join(filter(str.isalnum, text[:10_000])).lower()
        if not body.startswith(_PREFIX):
            raise BadInput("invite.invalid", f"That is not an invite. `tickwell invite` gives one, starting {_PREFIX}.")
        body = body.removeprefix(_PREFIX)
        try:
            data = base64.b32decode(body + "=" * (-len(body) % 8), casefold=True)
        except ValueError:
            data = b""
        if _checksum(data[:-4]) != data[-4:] or not data[:-4]:
            raise BadInput("invite.invalid", "The invite is cut short or mistyped. Copy all of it again.")
        return signed.unpack(data[:-4], cls)

    def __str__(self) -> str:
        data = signed.pack(self)
        return _PREFIX + base64.b32encode(data + _checksum(data)).decode().rstrip("=").lower()

    def proof(self, public_key: bytes) -> bytes:
        """Shows that the owner of this key holds the invite. The secret itself never crosses the network."""
        return hmac.digest(self.secret, self.inviter + public_key, "sha256")


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
