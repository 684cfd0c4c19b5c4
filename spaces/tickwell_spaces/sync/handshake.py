"""Introduces a device to a listener that does not know it yet: one signed hello, and one sealed answer.

A new device's hello proves that it holds an invite. Any other device sends one before each session, with the admissions
that lead to it. So a device that joined, or was restored, while the listener was off still gets in; and a removed one
learns that it is out.
"""

import asyncio
import base64
import hmac
import re
import secrets
import zlib
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, TypeAlias

from pydantic import Field

from tickwell_spaces.catalog import DEVICES
from tickwell_spaces.errors import BadInput, Denied, Refusal
from tickwell_spaces.keys import DeviceKey, peer_id
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import delta, envelope, messages, roster
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.messages import HandshakeResult, Message, RemovalProof, Welcome
from tickwell_spaces.sync.roster import Roster
from tickwell_spaces.sync.timers import SILENCE_S
from tickwell_spaces.sync.transport import Link, LinkDown, Transport
from tickwell_spaces.sync.window import FIRST_BYTES
from tickwell_spaces.transaction import Transaction

_PAIRING_TIMEOUT_S = 20  # For a stranger's hello, or a welcome, which holds a page.
_HELLO_BYTES_MAX = 32 << 10

Trust: TypeAlias = Callable[[str, bytes], None]
"""Pins a peer's credential, as `Transport.trust` does."""

_PREFIX = "tickwell1"
_BODY = re.compile(_PREFIX + "([a-z2-7]*)")


class Invite(NamedTuple):
    """The string that one device gives and another pastes: where to call, whom to expect, and a secret for one use."""

    inviter: bytes
    secret: bytes
    addresses: list[str]
    relay: list[str] = []
    """The URLs of the inviter's relay, if it has one. They hold no credentials."""
    pairing_subject: bytes = b""
    """The subject on the relay where the inviter listens for a hello."""

    @classmethod
    def fresh(cls, inviter: str, addresses: list[str]) -> "Invite":
        return cls(bytes.fromhex(inviter), secrets.token_bytes(16), addresses)

    @classmethod
    def read(cls, text: str) -> "Invite":
        """Parses an invite.

        Letter case, quotes, line breaks and words around it are ignored, since people paste those too.
        """
        found = _BODY.search("".join(filter(str.isalnum, text[:10_000])).lower())
        if not found:
            raise BadInput("invite.invalid", f"That is not an invite. `tickwell invite` gives one, starting {_PREFIX}.")
        data = base64.b32decode(found[1] + "a" * (-len(found[1]) % 8), casefold=True)[: len(found[1]) * 5 // 8]
        for end in range(1, len(data)):
            if _checksum(data[:end]) == data[end : end + 4]:
                return envelope.unpack(data[:end], cls)
        raise BadInput("invite.invalid", "The invite is cut short or mistyped. Copy all of it again.")

    def __str__(self) -> str:
        data = envelope.pack(self)
        return _PREFIX + base64.b32encode(data + _checksum(data)).decode().rstrip("=").lower()

    def proof(self, public_key: bytes) -> bytes:
        """Returns proof that the owner of this key holds the invite. The secret itself never crosses the network."""
        return hmac.digest(self.secret, self.inviter + public_key, "sha256")


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


class Hello(NamedTuple):
    listener: str
    credential: bytes
    admissions: list[bytes]
    invite_proof: bytes = b""
    name: Annotated[str, Field(max_length=256)] = ""


async def send_hello(
    transport: Transport, key: DeviceKey, addresses: Sequence[str], hello: Hello
) -> tuple[Message, str]:
    """Dials the listener, and returns its answer with the address that gave it. Raises Denied if it refuses."""
    link = await transport.dial(hello.listener, addresses, as_stranger=True)
    return await send_hello_on(link, key, hello), link.address or addresses[0]


async def send_hello_on(link: Link, key: DeviceKey, hello: Hello) -> Message:
    try:
        await link.send(envelope.sign(key, "knock", envelope.pack(hello)))  # Released devices expect this label.
        frame = await _receive(link, _PAIRING_TIMEOUT_S if hello.invite_proof else SILENCE_S)
        if len(frame) == 1 and frame[0] < envelope.VERSION:
            raise BadInput("sync.older_version", "The other device runs an older tickwell. Upgrade it.")
        answer = messages.decode(envelope.Opener(key, hello.listener).open(frame))
    finally:
        await link.close()
    if isinstance(answer, HandshakeResult) and answer.code:
        raise Denied(answer.code, answer.message)
    return answer


def apply_welcome(tx: Transaction, inviter: str, welcome: Welcome) -> None:
    roster.begin(tx, welcome.founder, map(roster.read, welcome.statements))
    delta.apply(tx, inviter, welcome.first_page)


def apply_removal_proof(tx: Transaction, sender: str, proof: RemovalProof) -> None:
    """Adds the proof to the roster, unless its sender was itself revoked while it held back its answer."""
    if sender in roster.load(tx).devices:
        roster.add(tx, map(roster.read, proof.statements))


def roster_with(members: Roster, me: str, admissions: list[bytes]) -> Roster:
    """Returns the roster as it would be with these admissions."""
    shown = [statement for statement in map(roster.read, admissions) if statement.kind != "revoke"]
    # A copy of the founder's home from before it paired has no roster, but knows its own signature.
    return Roster(members.founder or me, [*members.statements, *shown])


def add_if_admitted(tx: Transaction, me: str, caller: str, admissions: list[bytes]) -> None:
    """Adds a device that this one has not heard of, if the admissions lead to it."""
    if caller not in (known := roster.load(tx)).devices:
        extended = roster_with(known, me, admissions)
        if extended.devices.keys() >= {caller, me}:
            roster.begin(tx, extended.founder or "", extended.admission_chain(caller))


class HandshakeServer:
    """Answers each hello. Invites live in memory, so a restart withdraws them."""

    def __init__(self, context: SyncContext) -> None:
        self._context = context
        self._invites: dict[bytes, tuple[Invite, float, float]] = {}
        self._admitting = asyncio.Lock()

    @property
    def open_invites(self) -> list[Invite]:
        now, monotonic = self._context.clock.now(), self._context.clock.monotonic()
        self._invites = {key: held for key, held in self._invites.items() if now < held[1] and monotonic < held[2]}
        return [invite for invite, _, _ in self._invites.values()]

    def invite(self, addresses: list[str]) -> tuple[Invite, float]:
        """Returns a new invite, and the time that it expires."""
        clock, seconds = self._context.clock, self._context.store.layout.bounds.invite_seconds
        invite, expires_at = Invite.fresh(self._context.key.peer_id, addresses), clock.now() + seconds
        self._invites[invite.secret] = (invite, expires_at, clock.monotonic() + seconds)
        return invite, expires_at

    async def answer(self, link: Link, trust: Trust) -> None:
        frame = await _receive(link, _PAIRING_TIMEOUT_S)
        try:
            public_key, payload = envelope.verify(frame[:_HELLO_BYTES_MAX], "knock")
            envelope.recipient(public_key)
            hello = envelope.unpack(payload, Hello)
        except BadInput:
            await link.send(bytes([envelope.VERSION]))
            return
        try:
            if hello.listener != self._context.key.peer_id:
                raise envelope.refused("it is for another device")
            answer = await (self._admit if hello.invite_proof else self._answer_member)(public_key, hello, trust)
        except Refusal as refusal:
            answer = HandshakeResult(refusal.code, refusal.message)
        await link.send(envelope.SendingKey(self._context.key, frozenset([public_key])).seal(messages.encode(answer)))

    async def _admit(self, public_key: bytes, hello: Hello, trust: Trust) -> Message:
        """Admits a device that holds an invite, and returns its welcome.

        The invite stays open until the welcome is ready, so a refusal does not spend it, and the listener stays up.
        """
        key, joiner = self._context.key, peer_id(public_key)

        def work(tx: Transaction) -> None:
            require_room(tx, key)
            roster.add(tx, [roster.admission(key, public_key)])
            if joiner not in roster.load(tx).devices:
                raise Denied("device.removed", "This device was removed from the account. Join from an empty home.")
            tx.set(DEVICES, joiner, {"name": hello.name})

        async with self._admitting:
            invite = self._find_invite(public_key, hello.invite_proof)
            trust(joiner, hello.credential)
            await self._context.store.write(work)
            try:
                return await self._context.store.read(_welcome)
            finally:
                self._invites.pop(invite.secret, None)

    def _find_invite(self, public_key: bytes, proof: bytes) -> Invite:
        for invite in self.open_invites:
            if hmac.compare_digest(invite.proof(public_key), proof):
                return invite
        raise Denied("invite.spent", "That invite has been used, or has expired. Run `tickwell invite` again.")

    async def _answer_member(self, public_key: bytes, hello: Hello, trust: Trust) -> Message:
        caller, known = peer_id(public_key), await self._context.store.read(roster.load)
        me = self._context.key.peer_id
        extended = roster_with(known, me, hello.admissions)
        if removal_proof := extended.removal_proof(caller):
            return RemovalProof([statement.frame for statement in removal_proof])
        if not extended.devices.keys() >= {caller, me}:
            raise Denied("sync.stranger", "That device no longer shares an account with this one.")
        trust(caller, hello.credential)
        if caller not in known.devices:
            await self._context.store.write(lambda tx: add_if_admitted(tx, me, caller, hello.admissions))
        return HandshakeResult()


def _welcome(snapshot: Snapshot) -> Welcome:
    members, first_page = roster.load(snapshot), delta.read(snapshot, delta.START, {}, FIRST_BYTES)
    return Welcome(members.founder or "", [s.frame for s in members.statements], first_page, snapshot.count())


def require_room(tx: Transaction, key: DeviceKey) -> None:
    """Raises a refusal unless this device can admit one more."""
    members, devices_max = roster.ensure_founded(tx, key), tx.layout.bounds.devices_max
    if key.peer_id not in members.devices:
        raise Denied("device.removed", "This device was removed from its account. Join again from an empty home.")
    if len(members.devices) >= devices_max:
        raise BadInput("device.too_many", f"An account holds {devices_max} devices at most. Revoke one first.")


async def _receive(link: Link, seconds: float) -> bytes:
    try:
        async with asyncio.timeout(seconds):
            return await link.receive()
    except TimeoutError:
        raise LinkDown("The other device did not answer.") from None
