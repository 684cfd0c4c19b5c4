"""The backup file.

    header     MAGIC, a version byte, then a frame of sealed boxes, a frame that starts the stream, and a CRC-32
    messages   frames of libsodium's secretstream: the manifest, the database in pieces, and an empty final one

A frame is four bytes of length, then the bytes. Each box holds the stream's key for one recovery key, unnamed. The
first message authenticates the header; the CRC only tells a damaged box from a wrong phrase.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import nacl.exceptions
from nacl import bindings as sodium

from tickwell_spaces.errors import BadInput, Denied
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.sync import envelope

MAGIC, VERSION = b"tickwell backup\n", 1

_PIECE_BYTES = 256 << 10
_FRAME_BYTES_MAX = _PIECE_BYTES + sodium.crypto_secretstream_xchacha20poly1305_ABYTES
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


class Manifest(NamedTuple):
    device: str
    made_at: float
    copy_secret: bytes
    """The secret that encrypts the database which follows, as a device key would. It was made for this one file."""


def write(recipients: Iterable[bytes], manifest: Manifest, database: IO[bytes]) -> Iterator[bytes]:
    """Yields the backup file, piece by piece. It closes `database`."""
    secret = sodium.crypto_secretstream_xchacha20poly1305_keygen()
    state = sodium.crypto_secretstream_xchacha20poly1305_state()
    boxes = envelope.pack(sorted(envelope.seal_to(public_key, secret) for public_key in recipients))
    header = _header(boxes, sodium.crypto_secretstream_xchacha20poly1305_init_push(state, secret))
    push = sodium.crypto_secretstream_xchacha20poly1305_push
    with database:
        yield header + _checksum(header) + _frame(push(state, envelope.pack(manifest), header))
        while piece := database.read(_PIECE_BYTES):
            yield _frame(push(state, piece))
    yield _frame(push(state, b"", tag=_FINAL))


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        """Checks the header, which needs no phrase."""
        self._file = file
        if file.read(len(MAGIC)) != MAGIC:
            raise BadInput("backup.invalid", "That file is not a backup. Give one that `tickwell backup` wrote.")
        if (version := self._exactly(1)[0]) > VERSION:
            raise newer()
        self._boxes, self._start = self._frame(), self._frame()
        self._header = _header(self._boxes, self._start)
        if version != VERSION or self._exactly(4) != _checksum(self._header):
            raise _damaged()

    def extract(self, recovery: DeviceKey, database: IO[bytes]) -> Manifest:
        """Decrypts the backup into `database`, and returns its manifest.

        Nothing written to `database` is to be used unless this returns.
        """
        opened = (envelope.unseal(recovery, box) for box in envelope.unpack(self._boxes, list[bytes]))
        if not (secret := next(filter(None, opened), None)):
            message = "That phrase does not open this backup. Use the one that was in force when the backup was made."
            raise Denied("backup.wrong_phrase", message)
        state = sodium.crypto_secretstream_xchacha20poly1305_state()
        pull = sodium.crypto_secretstream_xchacha20poly1305_pull
        try:
            sodium.crypto_secretstream_xchacha20poly1305_init_pull(state, self._start, secret)
            manifest, tag = pull(state, self._frame(), self._header)
            while tag != _FINAL:
                piece, tag = pull(state, self._frame())
                database.write(piece)
        except nacl.exceptions.CryptoError:
            raise _damaged() from None
        if self._file.read(1):
            raise _damaged()
        return envelope.unpack(manifest, Manifest)

    def _frame(self) -> bytes:
        if (length := int.from_bytes(self._exactly(4))) > _FRAME_BYTES_MAX:
            raise _damaged()
        return self._exactly(length)

    def _exactly(self, length: int) -> bytes:
        if len(data := self._file.read(length)) != length:
            raise _damaged()
        return data


def newer() -> BadInput:
    return BadInput("backup.newer_version", "A newer tickwell made this backup. Upgrade tickwell, and restore again.")


def _damaged() -> BadInput:
    return BadInput("backup.damaged", "The backup is damaged or cut short. Copy it again, or use another one.")


def _header(boxes: bytes, start: bytes) -> bytes:
    return MAGIC + bytes([VERSION]) + _frame(boxes) + _frame(start)


def _frame(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
