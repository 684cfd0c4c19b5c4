"""The account's mailboxes.

Each is one hidden field of a record in the account's space, which no caller can name. Being one field, edits on two
devices cannot merge into one's password with the other's host.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, TypeAlias

from tickwell.records import stored
from tickwell_spaces import ids
from tickwell_spaces.errors import NotFound, excerpt
from tickwell_spaces.record import ACCOUNT, HIDDEN, Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

Tls: TypeAlias = Literal["implicit", "starttls", "none"]

DATASET = Dataset(ACCOUNT, "", "mailboxes")
_SETTING, _RENEWED = f"{HIDDEN}setting", f"{HIDDEN}renewed"


@dataclass(frozen=True)
class Mailbox:
    address: str
    edition: str
    """New each time that it is added."""
    host: str
    port: int
    tls: Tls
    user: str
    folders: list[str]
    devices: list[str]
    """Those that watch it."""
    categories: bool = False
    claim_as: str | None = None
    ca: str | None = None
    """Certificates to trust beside the system's, as PEM."""
    client_id: str | None = None
    """Set, with `authority` and `tokens`, for Microsoft's sign-in."""
    authority: str | None = None
    password: str | None = field(default=None, repr=False)
    tokens: str | None = field(default=None, repr=False, compare=False)
    """MSAL's cache."""


def load(snapshot: Snapshot) -> list[Mailbox]:
    return snapshot.of_account(_read)


def addresses(snapshot: Snapshot) -> list[str]:
    """In lower case."""
    return [mailbox.address for mailbox in load(snapshot)]


def get(snapshot: Snapshot, address: str) -> Mailbox | None:
    return next((mailbox for mailbox in load(snapshot) if mailbox.address == address.strip().lower()), None)


def find(snapshot: Snapshot, address: str) -> Mailbox:
    if found := get(snapshot, address):
        return found
    _require_known(snapshot, address.strip().lower())
    raise NotFound("mail.no_mailbox", f"There is no mailbox {excerpt(address)}. `tickwell mailbox` shows them.")


def implied_grants(given: set[str]) -> set[str]:
    """What a rule on mail needs beside these. A grant for one mailbox is not widened to all."""
    return set() if any(grant.startswith("mail:") for grant in given) else {"mail"}


def store(tx: Transaction, mailbox: Mailbox) -> None:
    _require_known(tx, mailbox.address)
    tx.set(DATASET, _id(mailbox.address), {_SETTING: asdict(mailbox), _RENEWED: None})


def renew(tx: Transaction, mailbox: Mailbox, tokens: str) -> None:
    """In a field apart, so that a renewal cannot undo another device's edit or removal."""
    if get(tx, mailbox.address) == mailbox:
        tx.set(DATASET, _id(mailbox.address), {_RENEWED: {mailbox.edition: tokens}})


def remove(tx: Transaction, mailbox: Mailbox) -> None:
    tx.set(DATASET, _id(mailbox.address), {_SETTING: None, _RENEWED: None})  # A tombstone would burn the id.


def _id(address: str) -> str:
    return ids.derive("mailbox", address)


def _require_known(snapshot: Snapshot, address: str) -> None:
    record = snapshot.get(DATASET, _id(address))
    stored.require_known(Mailbox, record and record.fields.get(_SETTING), "That mailbox")


def _read(snapshot: Snapshot) -> list[Mailbox]:
    found = []
    for record in snapshot.scan(DATASET):
        fields: Any = record.fields
        if kept := stored.read(Mailbox, fields.get(_SETTING)):
            found.append(replace(kept, tokens=(fields.get(_RENEWED) or {}).get(kept.edition, kept.tokens)))
    return sorted(found, key=lambda mailbox: mailbox.address)
