"""Remembers which records a subscriber was shown, and in what state, in 16 bytes for each.

A dict of the same would take eight times as much, for every subscription to a large dataset.
"""

import struct
from collections import defaultdict

_ENTRY = struct.Struct("qq")  # The hashes of a record's id and of its JSON.
_HASH = struct.Struct("q")
_BUCKETS = 256


class Fingerprints:
    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self.size_bytes = 0

    def add(self, record_id: str, doc: str) -> None:
        """The id must not be here already."""
        self._buckets[hash(record_id) % _BUCKETS] += _ENTRY.pack(hash(record_id), hash(doc))
        self.size_bytes += _ENTRY.size

    def pop(self, record_id: str) -> int | None:
        """Forgets a record. Gives the hash of its JSON, or None if it was not here."""
        bucket = self._buckets[hash(record_id) % _BUCKETS]
        if (at := bucket.find(_HASH.pack(hash(record_id)))) < 0:
            return None
        shown: int = _ENTRY.unpack_from(bucket, at)[1]
        del bucket[at : at + _ENTRY.size]
        self.size_bytes -= _ENTRY.size
        return shown
