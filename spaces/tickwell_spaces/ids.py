"""Makes ids: unguessable ones, and ones that every device derives alike."""

import hashlib
import secrets

import msgpack


def fresh() -> str:
    return secrets.token_hex(16)


def derive(*parts: str | int | float) -> str:
    return hashlib.blake2b(msgpack.packb(parts), digest_size=12, person=b"tickwell/id").hexdigest()


def dated(seconds: float, *parts: str | int | float) -> str:
    """Derives an id that starts with a time, so that records made together lie together on disk."""
    return f"{int(seconds) % 2**32:08x}{derive(*parts)}"
