"""Sync with one peer over one link, in both directions.

Each side asks once, and the other then pushes deltas as it writes, with a beat every two seconds. There is one repair,
whatever went wrong: a side that has been out of step for a while asks again.
"""

import asyncio
import contextlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from tickwell_spaces.clock import Clock
from tickwell_spaces.errors import BadInput, Damaged, DiskFull, Refusal
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.store import Store
from tickwell_spaces.sync import delta, envelope, messages, roster, signed
from tickwell_spaces.sync.delta import START, Delta, Vector
from tickwell_spaces.sync.messages import Ask, Beat, Message, Parting
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.sync.roster import Roster
from tickwell_spaces.sync.transport import Link, LinkDown
from tickwell_spaces.transaction import Change, Transaction

_BEAT_S = 2
_ASK_AGAIN_S = 5
_SILENCE_S = 20


@dataclass
class Here:
    """This device, as each part of sync sees it."""

    store: Store
    key: DeviceKey
    clock: Clock
    presence: Presence
    roster: Roster
    """As of a moment ago. Whatever sends or takes records reads the roster together with them."""


class Session:
    def __init__(self, here: Here, link: Link, peer: str, on_progress: Callable[[], None]) -> None:
        self.link, self.peer, self.began = link, peer, here.clock.monotonic()
        self.caught_up = False
        """This device has all that the peer had when the session began."""
        self.confirmed: delta.Mark | None = None
        """How far the peer says that it has this device's rows."""
        self.problem: str | None = None
        self.clock_offset_s: float | None = None
        """How far the peer's clock is ahead of this one, less the time that its last beat took to arrive."""
        self._here, self._on_progress = here, on_progress
        self._opener = envelope.Opener(here.key, peer)
        self._id, self._number = secrets.token_bytes(16), 0
        self._wake, self._ended = asyncio.Event(), asyncio.Event()
        # Receiving
        self._received, self._last_beat = START, 0
        self._must_ask = True
        self._heard_at = self._in_step_at = self.began
        # Sending
        self._ask: Ask | None = None
        self._theirs: Vector = {}
        self._told: Vector = {}
        self._sent, self._key_sent = START, object()
        self._urgent = self._unsent = self._drained = self._confirming = False
        self._stuck: str | None = None
        self._beat_at = self.began

    def seek_confirmation(self) -> None:
        """Have `confirmed` brought up to date now, rather than at the peer's next beat."""
        self._confirming = self._urgent = True
        self._wake.set()

    async def run(self) -> None:
        """Until the link fails, the peer is removed, or `end` is called."""
        tasks = [asyncio.create_task(loop()) for loop in (self._receive, self._send, self._watch)]
        try:
            with self._here.store.listening(self._note):
                for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                    with contextlib.suppress(LinkDown):
                        task.result()
        except Refusal as refusal:
            self.problem = refusal.message
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def end(self) -> None:
        self._ended.set()

    def _note(self, changes: list[Change]) -> None:
        """What the peer already has, such as its own writes, can wait for the next beat."""
        self._unsent = True
        if any(change.counter > self._theirs.get(change.writer, 0) for change in changes):
            self._urgent = True
            self._wake.set()

    async def _watch(self) -> None:
        clock = self._here.clock
        while not self._ended.is_set() and clock.monotonic() - self._heard_at < _SILENCE_S:
            if clock.monotonic() - self._in_step_at > _ASK_AGAIN_S:
                self._must_ask, self._in_step_at = True, clock.monotonic()
                self._wake.set()
            await clock.wait(self._ended, _BEAT_S)

    async def _receive(self) -> None:
        while True:
            frame = await self.link.receive()
            try:
                if len(frame) > self._here.store.layout.bounds.sync_frame_bytes_max:
                    raise signed.refused("it is too large")
                await self._take(messages.decode(self._opener.open(frame)))
            except BadInput as refusal:
                self.problem = refusal.message
            except DiskFull as refusal:  # A new link would fare no better. It is out of step now, and will ask again.
                self.problem, self.caught_up = refusal.message, False

    async def _take(self, message: Message) -> None:
        match message:
            case Ask() if not self._ask or self._ask.session != message.session or self._ask.number < message.number:
                self._ask, self._sent, self._told = message, message.mark, {}
                self._theirs = message.vector | {message.writer: 2**63}
                self._urgent, self._drained = True, False
                self._wake.set()
            case Delta() if await self._here.store.write(lambda tx: self._apply(tx, message)):
                self._received = message.upto
                if message.upto != message.after:
                    self._hear({}, in_step=True)
            case Beat() if message.session == self._id and message.number > self._last_beat:
                self._last_beat, self.confirmed = message.number, message.received
                self.clock_offset_s = message.wall - self._here.clock.now()
                self._hear(message.heard, in_step := message.sent == self._received)
                if in_step and message.drained and not self.caught_up:
                    self.caught_up, self._beat_at = True, 0
                    self._wake.set()
                self._on_progress()
            case Parting():
                statements = [roster.read(frame) for frame in message.statements]
                await self._here.store.write(lambda tx: roster.add(tx, statements if self._is_member(tx) else ()))

    def _apply(self, tx: Transaction, received: Delta) -> bool:
        if not self._is_member(tx):
            return False
        # Before the commit, so that `_note` does not take these records for news.
        self._theirs = delta.joined(self._theirs, received.vector or {})
        return delta.apply(tx, self.peer, received)

    def _is_member(self, snapshot: Snapshot) -> bool:
        return roster.load(snapshot).devices.keys() >= {self.peer, self._here.key.peer_id}

    def _hear(self, hearsay: dict[str, float], in_step: bool) -> None:
        self._heard_at = self._here.clock.monotonic()
        self._here.presence.hear(self.peer, {p: age for p, age in hearsay.items() if p in self._here.roster.devices})
        if in_step:
            self._in_step_at, self.problem = self._heard_at, self._stuck

    async def _send(self) -> None:
        clock = self._here.clock
        while True:
            self._wake.clear()
            if self._must_ask:
                await self._send_ask()
            beat_due = clock.monotonic() >= self._beat_at
            if (self._urgent or (self._unsent and beat_due)) and not await self._push():
                return
            if self._confirming and self._drained and not self._urgent:
                self._confirming = False
                await self._send_ask()  # It is answered with a beat, after what was sent before it.
            if self._ask and clock.monotonic() >= self._beat_at:
                self._beat_at = clock.monotonic() + _BEAT_S
                state = (self._sent, self._drained, self._received, self._here.presence.hearsay(), clock.now())
                await self._say(Beat(self._ask.session, self._next_number(), *state), self._here.roster)
            if not self._urgent:
                await clock.wait(self._wake, self._beat_at - clock.monotonic() if self._ask else _BEAT_S)

    async def _send_ask(self) -> None:
        self._must_ask = False
        store = self._here.store
        # As a write, to queue behind any delta that is being applied.
        self._received, held = await store.write(lambda tx: (delta.mark_of(tx, self.peer), delta.vector(tx)))
        await self._say(Ask(self._id, self._next_number(), self._received, held, store.writer_id), self._here.roster)

    async def _push(self) -> bool:
        """Send one page. False if there is no longer a peer to send it to."""
        ask, after, theirs = self._ask, self._sent, self._theirs
        self._urgent = self._unsent = False

        def read(snapshot: Snapshot) -> tuple[Roster, bool, Delta | None]:
            return roster.load(snapshot), self._is_member(snapshot), ask and delta.read(snapshot, after, theirs)

        try:
            members, is_member, page = await self._here.store.read(read)
        except Damaged as refusal:  # Nothing past the damage can be sent, by this link or a new one.
            self.problem = self._stuck = refusal.message
            self._drained = False
            return True
        self._stuck = None
        if not is_member:
            if notice := members.notice(self.peer):
                key = envelope.SendingKey(self._here.key, frozenset([members.credentials(self.peer)[-1].public_key]))
                await self.link.send(key.seal(messages.encode(Parting([statement.frame for statement in notice]))))
            return False
        if page and ask is self._ask:
            self._sent = page.upto
            if page.vector is None:
                self._urgent = True
            else:
                news = {writer: counter for writer, counter in page.vector.items() if self._told.get(writer) != counter}
                self._told, page = page.vector, page._replace(vector=news)
                if not self._drained:
                    self._drained, self._beat_at = True, 0
            if page.upto != page.after or page.vector:
                await self._say(page, members)
        return True

    async def _say(self, message: Message, members: Roster) -> None:
        key = envelope.sending_key(self._here.key, members.devices)
        with_key, self._key_sent = key is not self._key_sent or not isinstance(message, Delta), key
        await self.link.send(key.seal(messages.encode(message), with_key))

    def _next_number(self) -> int:
        self._number += 1
        return self._number
