"""A reply's body: inflated no further than the limit, and read as text. No I/O."""

import codecs
import contextlib
import re
import zlib

from tickwell import limits
from tickwell_spaces.errors import Refusal, TooLarge

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_CHARSET = re.compile(r'charset="?([\w-]{1,40})', re.ASCII | re.IGNORECASE)
# Python's other codecs are no character sets, and some take quadratic time.
_CODECS = ("utf-16", "iso8859", "cp", "koi8", "shift_jis", "euc", "gb", "big5")


class Body:
    def __init__(self, encoding: str, bytes_max: int | None = None) -> None:
        self._bytes_max = bytes_max or limits.http_reply_bytes_max
        self._encoding, self._inflater = encoding.strip().lower(), zlib.decompressobj(_GZIP_OR_ZLIB)
        self._data, self._received = bytearray(), 0

    def add(self, piece: bytes) -> None:
        self._received += len(piece)
        if self._encoding in ("", "identity"):
            self._data += piece
        elif self._encoding in ("gzip", "x-gzip", "deflate"):
            self._inflate(piece)
        else:
            raise _unreadable("is compressed in a way that was not asked for")
        if max(self._received, len(self._data)) > self._bytes_max:
            raise too_large()

    def whole(self) -> bytes:
        if self._received and self._encoding not in ("", "identity") and not self._inflater.eof:
            raise _unreadable("breaks off")
        return bytes(self._data)

    def _inflate(self, piece: bytes) -> None:
        while piece and (room := self._bytes_max + 1 - len(self._data)):
            if self._inflater.eof:  # gzip may come as several members.
                self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                self._data += self._inflater.decompress(piece, room)
            except zlib.error:
                raise _unreadable("is not the compressed data that it claims to be") from None
            piece = self._inflater.unused_data


def text(data: bytes, content_type: str) -> str:
    with contextlib.suppress(LookupError):
        if (found := _CHARSET.search(content_type)) and (codec := codecs.lookup(found[1]).name).startswith(_CODECS):
            return data.decode(codec, errors="replace")
    return data.decode("utf-8-sig", errors="replace")


def too_large() -> TooLarge:
    message = f"The reply is too large to keep: the limit is {limits.http_reply_bytes_max >> 20} MiB of text."
    return TooLarge("http.too_large", f"{message} Ask for less at once.")


def _unreadable(cause: str) -> Refusal:
    return Refusal("http.bad_reply", f"The reply's body {cause}. Check the server.")
