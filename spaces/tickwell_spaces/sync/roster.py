"""Decides who belongs: a pure function of a growing set of signed statements, so devices that hold the same set agree.

The founder admits itself, and any admitted key may admit or revoke another. A revocation lists the invitees of its
subject that the revoker knew; any other is out too, so a stolen device cannot leave an accomplice behind. Every
revocation by an admitted key counts, even one by a key that is itself revoked: two devices that revoke each other are
both out, which may cost a device but never leaks.

Statements are records that never change, so they sync in order, ahead of whatever was written after them.
"""

import base64
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Field

from tickwell_spaces import ids
from tickwell_spaces.errors import BadInput
from tickwell_spaces.keys import DeviceKey, peer_id
from tickwell_spaces.record import ACCOUNT, Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import envelope
from tickwell_spaces.transaction import Transaction

STATEMENTS = Dataset(ACCOUNT, "", "roster")

Kind: TypeAlias = Literal["device", "recovery", "revoke"]
"""What a statement does: it admits a device, admits a recovery key, or revokes either.

A recovery key can admit a restored device. It is sent nothing, and cannot connect.
"""

_FOUNDER, _ALL = "founder", "*"


class _Payload(NamedTuple):
    kind: Kind
    public_key: Annotated[bytes, Field(min_length=32, max_length=32)]
    known: list[str]
    successor: str


class Statement(NamedTuple):
    frame: bytes
    signer: str
    subject: str
    kind: Kind
    public_key: bytes
    known: frozenset[str]
    successor: str

    @property
    def record(self) -> Record:
        """The statement as a record, which is the same on every device."""
        text = base64.b64encode(self.frame).decode()
        return Record(ids.derive(text)).edited({"statement": text}, "0")


def read(frame: bytes) -> Statement:
    verified = envelope.verify(frame, "roster")
    kind, public_key, known, successor = envelope.unpack(verified.payload, _Payload)
    envelope.recipient(public_key)  # Otherwise one bad admission would keep every message from being sealed.
    return Statement(frame, verified.signer, peer_id(public_key), kind, public_key, frozenset(known), successor)


def admission(by: DeviceKey, public_key: bytes, kind: Kind = "device") -> Statement:
    return read(envelope.sign(by, "roster", envelope.pack(_Payload(kind, public_key, [], ""))))


class Roster:
    def __init__(self, founder: str | None, statements: Iterable[Statement]) -> None:
        """A device that has never paired has no founder, and an empty roster."""
        self.founder, self.statements = founder, sorted(set(statements), key=lambda statement: statement.frame)
        self._admitted = self._reachable(lambda _: True)
        self._revocations = [s for s in self.statements if s.kind == "revoke" and s.signer in self._admitted]
        self._valid = self._reachable(lambda admission: not self._voiding(admission))
        revoked = {revocation.subject for revocation in self._revocations}
        current = [s for peer, s in sorted(self._valid.items()) if peer not in revoked]
        self.devices = {s.subject: s.public_key for s in current if s.kind == "device"}
        self.recovery_keys = {s.subject: s.public_key for s in current if s.kind == "recovery"}

    def revocation(self, by: DeviceKey, peer: str, successor: str, spare_invitees: bool = False) -> Statement:
        known = [_ALL] if spare_invitees else sorted(each for each, s in self._valid.items() if s.signer == peer)
        payload = _Payload("revoke", self._admitted[peer].public_key, known, successor)
        return read(envelope.sign(by, "roster", envelope.pack(payload)))

    def removal(self, peer: str) -> Statement | None:
        """Returns the revocation that put this key out, if it is out."""
        if peer in self.devices or peer in self.recovery_keys or peer not in self._admitted:
            return None
        own = [revocation for revocation in self._revocations if revocation.subject == peer]
        return (
            own or [revocation for admission in self.admission_chain(peer) for revocation in self._voiding(admission)]
        )[0]

    def heir(self, peer: str) -> str | None:
        """Returns the device itself or, if it was removed, the one that has its duties now. None for a stranger."""
        passed = set()
        while removal := self.removal(peer):
            if peer in passed or removal.successor not in self._admitted:
                return next(iter(self.devices), None)
            passed.add(peer)
            peer = removal.successor
        return peer if peer in self.devices else None

    def admission_chain(self, peer: str) -> list[Statement]:
        """Returns the admissions that lead from the founder to this key."""
        chain = self._valid if peer in self._valid else self._admitted
        found = [chain[peer]]
        while found[0].subject != self.founder:
            found.insert(0, chain[found[0].signer])
        return found

    def removal_proof(self, peer: str) -> list[Statement]:
        """Returns the statements that prove to a removed device that it is out, and tell it little else."""
        removal = self.removal(peer)
        return [*self.admission_chain(removal.signer), removal] if removal else []

    def _voiding(self, admission: Statement) -> list[Statement]:
        """Returns the revocations that void an admission: those of its signer that did not list its subject."""
        return [
            r
            for r in self._revocations
            if r.subject == admission.signer and r.known.isdisjoint((admission.subject, _ALL))
        ]

    def _reachable(self, allowed: Callable[[Statement], bool]) -> dict[str, Statement]:
        """Returns the admission of each key that a chain of allowed ones leads to."""
        admissions = [statement for statement in self.statements if statement.kind != "revoke"]
        queue = [s for s in admissions if s.signer == s.subject == self.founder][:1]
        reached = {s.subject: s for s in queue}
        for inviter in queue:
            for s in admissions:
                if s.signer == inviter.subject and s.subject not in reached and allowed(s):
                    reached[s.subject] = s
                    queue.append(s)
        return reached


def load(snapshot: Snapshot) -> Roster:
    return snapshot.of_account(_load)


def begin(tx: Transaction, founder: str, statements: Iterable[Statement]) -> None:
    """Stores the founder and these statements.

    The founder is pinned on each device, so no statement can name another.
    """
    tx.set_local(_FOUNDER, founder)
    add(tx, statements)


def ensure_founded(tx: Transaction, key: DeviceKey) -> Roster:
    if not load(tx).founder:
        begin(tx, key.peer_id, [admission(key, key.public)])
    return load(tx)


def add(tx: Transaction, statements: Iterable[Statement]) -> None:
    for record in (statement.record for statement in statements):
        if not tx.get(STATEMENTS, record.id):
            tx.put(STATEMENTS, record)


def is_statement(record: Record) -> bool:
    """Returns whether a record is a statement.

    Nothing else may enter the dataset: a tombstone would undo a revocation.
    """
    try:
        return _statement(record).record == record
    except (BadInput, ValueError):
        return False


def _statement(record: Record) -> Statement:
    return _read_stored(base64.b64decode(str(record.fields.get("statement"))))


def _load(snapshot: Snapshot) -> Roster:
    founder = snapshot.get_local(_FOUNDER)
    return _roster(str(founder) if founder else None, tuple(map(_statement, snapshot.scan(STATEMENTS))))


_read_stored = lru_cache(maxsize=4_096)(read)  # `read` itself is not cached, since strangers can reach it.
_roster = lru_cache(maxsize=8)(Roster)
