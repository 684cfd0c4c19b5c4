"""The string that one device gives and another pastes: where to call, whom to expect, and a secret for one use."""

import base64
import hmac
import re
import secrets
import zlib
from typing import NamedTuple

from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync import signed

_PREFIX = "tickwell1"
_BODY = re.compile(_PREFIX + "([a-z2-7]*)")


class Invite(NamedTuple):
    inviter: bytes
    secret: bytes
    addresses: list[str]
    relay: list[str] = []
    """The URLs of the inviter's relay, if it has one. They hold no credentials."""
    door: bytes = b""
    """Where on the relay it takes knocks."""

    @classmethod
    def fresh(cls, inviter: str, addresses: list[str]) -> "Invite":
        return cls(bytes.fromhex(inviter), secrets.token_bytes(16), addresses)

    @classmethod
    def read(cls, text: str) -> "Invite":
        """Letter case, quotes, line breaks and words around it are ignored, since people paste those too."""
        found = _BODY.search("".join(filter(str.isalnum, text[:10_000])).lower())
        if not found:
            raise BadInput("invite.invalid", f"That is not an invite. `tickwell invite` gives one, starting {_PREFIX}.")
        data = base64.b32decode(found[1] + "a" * (-len(found[1]) % 8), casefold=True)[: len(found[1]) * 5 // 8]
        for end in range(1, len(data)):
            if _checksum(data[:end]) == data[end : end + 4]:
                return signed.unpack(data[:end], cls)
        raise BadInput("invite.invalid", "The invite is cut short or mistyped. Copy all of it again.")

    def __str__(self) -> str:
        data = signed.pack(self)
        return _PREFIX + base64.b32encode(data + _checksum(data)).decode().rstrip("=").lower()

    def proof(self, public_key: bytes) -> bytes:
        """Shows that the owner of this key holds the invite. The secret itself never crosses the network."""
        return hmac.digest(self.secret, self.inviter + public_key, "sha256")


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
