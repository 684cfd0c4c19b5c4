"""How far a device has read a folder. It is not stored, so a device that starts has no backlog."""

from typing import NamedTuple

from tickwell import limits
from tickwell.features.mail.mailboxes import Mailbox
from tickwell.features.mail.session import Session
from tickwell_spaces import ids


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


def unseen(since: float) -> Cursor:
    """For a folder that could not be reached when watching began."""
    return Cursor(0, 0, int(since), int(since // 86_400))


def key(mailbox: Mailbox, folder: str) -> str:
    """It outlasts a new password."""
    return ids.derive(mailbox.address, mailbox.host, folder.casefold())
