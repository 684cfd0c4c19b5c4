"""Stores what this device knows of each peer between sessions. None of it syncs."""

from typing import NamedTuple, cast

from tickwell_spaces.catalog import DEVICES
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import delta
from tickwell_spaces.sync.delta import Mark
from tickwell_spaces.transaction import Transaction


class StoredPeer(NamedTuple):
    seen_at: float | None = None
    confirmed: Mark | None = None
    address: str | None = None
    """The last address that answered, which may be one that the peer does not know it has."""


def save(tx: Transaction, stored: dict[str, StoredPeer]) -> None:
    """Writes each peer's fields. One that is None stays as it was."""
    for peer, (seen, confirmed, address) in stored.items():
        tx.sql.execute("INSERT OR IGNORE INTO peers (peer) VALUES (?)", (peer,))
        tx.sql.execute(
            """UPDATE peers SET seen_at = coalesce(?, seen_at), confirmed_seq = coalesce(?, confirmed_seq),
               address = coalesce(?, address) WHERE peer = ?""",
            (seen, confirmed and delta.position(tx, confirmed), address, peer),
        )


def seen_at(snapshot: Snapshot) -> dict[str, float]:
    return dict(snapshot.sql.execute("SELECT peer, seen_at FROM peers WHERE seen_at IS NOT NULL"))


def advertised(snapshot: Snapshot, peer: str) -> list[str]:
    record = snapshot.live(DEVICES, peer)
    return cast(list[str], (record and record.fields.get("addresses")) or [])


def addresses(snapshot: Snapshot, peer: str) -> list[str]:
    last = snapshot.sql.execute("SELECT address FROM peers WHERE peer = ? AND address IS NOT NULL", (peer,)).fetchone()
    return list(dict.fromkeys([*(last or ()), *advertised(snapshot, peer)]))


def lag(snapshot: Snapshot, peer: str, confirmed: Mark | None) -> int | None:
    """Returns how many changed records the peer has not confirmed, or None if the two have never been linked."""
    row = snapshot.sql.execute("SELECT confirmed_seq FROM peers WHERE peer = ?", (peer,)).fetchone()
    seq = delta.position(snapshot, confirmed) if confirmed else row and row[0]
    if seq is None:
        return None
    return int(snapshot.sql.execute("SELECT count(*) FROM records WHERE seq > ?", (seq,)).fetchone()[0])
