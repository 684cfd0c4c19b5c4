"""What a device has made of the stream so far. It changes in the same transaction as the records.

A sender's batches form a *chain*, under one key. The first starts from the sender's first row, leaves out what the
stream holds, and says what it left out; each later one fits only on the one before. So a reader applies a batch only
where nothing is missing beneath it, whatever the relay did.

There is one repair. A reader that finds a gap, or a batch that it cannot open or fit, appends an Ask. That begins an
*era*: everybody takes the stream to hold no more than the asker does, and begins a new chain.
"""

import hashlib
from typing import NamedTuple

from tickwell_spaces.errors import BadInput
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import delta, envelope, handshake, messages, roster
from tickwell_spaces.sync.delta import START, Delta, Mark, Vector
from tickwell_spaces.sync.envelope import pack, unpack
from tickwell_spaces.sync.messages import Message, Parting
from tickwell_spaces.sync.relay.notes import Ask, Batch, Notice, Said
from tickwell_spaces.sync.relay.server import Entry
from tickwell_spaces.transaction import Transaction

GAP = ""


class Followed(NamedTuple):
    key: bytes
    era: bytes
    is_whole: bool
    """Its last batch reached the sender's last row."""


class Place(NamedTuple):
    seq: int = 0
    digest: bytes = b""
    """Of the entry with that number. A stream that was wiped or rolled back has another there, or none."""
    holds: Vector = {}
    """What a device has if it has followed the stream this far."""
    era: bytes = b""
    asker: str = ""
    """Who began the era."""
    chains: dict[str, Followed] = {}
    lost: frozenset[str] = frozenset()
    """The senders whose chains broke since this device last asked, and GAP if it missed entries."""

    def follows(self, sender: str) -> bool:
        chain = self.chains.get(sender)
        return chain is not None and chain.era == self.era and chain.is_whole and not self.lost


def load(snapshot: Snapshot) -> Place:
    row = snapshot.sql.execute("SELECT place FROM relay").fetchone()
    return unpack(row[0], Place) if row else Place()


def save(tx: Transaction, place: Place) -> Place:
    tx.sql.execute("INSERT OR REPLACE INTO relay VALUES (0, ?)", (pack((*place[:-1], sorted(place.lost))),))
    return place


def mark_of(snapshot: Snapshot, sender: str) -> Mark:
    """Apart from the mark of a direct link, which moves at its own pace."""
    return delta.mark_of(snapshot, _path(sender))


def digest(entry: Entry) -> bytes:
    return hashlib.blake2b(entry.data, digest_size=8).digest()


def take(tx: Transaction, key: DeviceKey, entry: Entry, said: Said | None, is_torn: bool) -> Place:
    """Move on to this entry. `said` is the note that it completes."""
    place = load(tx)
    if is_torn or entry.seq != place.seq + 1:
        place = place._replace(lost=place.lost | {GAP})
    place = place._replace(seq=entry.seq, digest=digest(entry))
    if not said or not isinstance(note := said.note, Batch | Ask | Notice):
        return save(tx, place)
    if note.admissions:
        handshake.recognise(tx, key.peer_id, said.sender, note.admissions)
    is_member = roster.load(tx).devices.keys() >= {said.sender, key.peer_id}
    match note:
        case Ask():
            # Whoever asks, since readers may differ on who belongs, and must not on the era.
            place = place._replace(era=place.digest, asker=said.sender)
            if said.sender == key.peer_id:
                is_true = delta.covers(delta.vector(tx), note.vector)  # Not if this home is an old copy.
                place = place._replace(lost=frozenset() if is_true else frozenset([GAP]))
            if is_member:
                place = place._replace(holds={w: min(c, place.holds.get(w, 0)) for w, c in note.vector.items()})
        case Batch() if is_member:
            place = _take_batch(tx, key, place, said.sender, note)
        case Notice() if is_member:
            if isinstance(parting := _open(envelope.Opener(key, said.sender), note.sealed), Parting):
                handshake.take_parting(tx, said.sender, parting)
    return save(tx, place)


def _take_batch(tx: Transaction, key: DeviceKey, place: Place, sender: str, batch: Batch) -> Place:
    chains = dict(place.chains)
    opener = envelope.Opener(key, sender, before.key if (before := chains.pop(sender, None)) else b"")
    if batch.vector and (batch.era == place.era or GAP in place.lost):  # The asker may not follow an older chain.
        place = place._replace(holds=delta.joined(place.holds, batch.vector))
    page = _open(opener, batch.sealed)
    if isinstance(page, Delta) and _apply(tx, sender, page._replace(vector=batch.vector)):
        chains[sender] = Followed(opener.kept, batch.era, batch.vector is not None)
        return place._replace(chains=chains, lost=place.lost - {sender})
    has_yet_to_hear = place.asker == key.peer_id and batch.era != place.era
    return place._replace(chains=chains, lost=place.lost if has_yet_to_hear else place.lost | {sender})


def _apply(tx: Transaction, sender: str, page: Delta) -> bool:
    if page.after == START:
        page = page._replace(after=mark_of(tx, sender))
    if page.upto.writer == tx.writer_id:  # This process sent it. One that an earlier life sent may hold what was lost.
        page = page._replace(assumed={}, states=[])
    return delta.apply(tx, _path(sender), page)


def _open(opener: envelope.Opener, sealed: bytes) -> Message | None:
    try:
        return messages.decode(opener.open(sealed))
    except BadInput:
        return None


def _path(sender: str) -> str:
    return f"{sender} by relay"
