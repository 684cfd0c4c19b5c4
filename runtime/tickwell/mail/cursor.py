"""How far a device has read a folder. It stays on the device, and moves in the commit of each mail's event."""

from typing import Any, NamedTuple

from tickwell import limits
from tickwell.mail.session import Session
from tickwell.records.mailboxes import Mailbox
from tickwell_spaces import ids
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

_LOCAL = "mail cursors"


class Cursor(NamedTuple):
    validity: int
    uid: int
    since: int
    """When the newest mail so far was received. It stands in for `uid` if the server numbers the folder afresh."""
    day: int
    """Of the last look."""


class Unread(NamedTuple):
    uids: list[int]
    end: Cursor
    """Where the cursor stands after them."""


def unread(session: Session, folder: str, cursor: Cursor | None, now: float) -> Unread:
    """A folder that is new to this device has none."""
    opened, day = session.open(folder), int(now // 86_400)
    top = max(session.client.search("UID *"), default=0) if opened[b"EXISTS"] else 0
    end = Cursor(opened[b"UIDVALIDITY"], top, cursor.since if cursor else int(now), day)
    if not cursor:
        return Unread([], end)
    first = cursor.uid + 1 if cursor.validity == end.validity else 1
    if cursor.validity == end.validity and day - cursor.day <= limits.mail_catch_up_days:
        uids = session.client.search(f"UID {first}:{top}") if top >= first else []
    else:
        uids = session.received(max(cursor.since, now - limits.mail_catch_up_days * 86_400))
    return Unread(sorted(uid for uid in uids if first <= uid <= top), end._replace(uid=max(top, first - 1)))


def key(mailbox: Mailbox, folder: str) -> str:
    """It outlasts a new password."""
    return ids.derive(mailbox.address, mailbox.host, folder.casefold())


def load(snapshot: Snapshot, key: str) -> Cursor | None:
    return Cursor(*kept) if (kept := _all(snapshot).get(key)) else None


def store(tx: Transaction, key: str, cursor: Cursor) -> None:
    tx.set_local(_LOCAL, _all(tx) | {key: [*cursor]})


def keep_only(tx: Transaction, keys: set[str]) -> None:
    """So that a folder which is watched again has no backlog."""
    tx.set_local(_LOCAL, {key: kept for key, kept in _all(tx).items() if key in keys})


def are_kept(snapshot: Snapshot) -> bool:
    return bool(_all(snapshot))


def _all(snapshot: Snapshot) -> dict[str, Any]:
    return kept if isinstance(kept := snapshot.get_local(_LOCAL), dict) else {}
