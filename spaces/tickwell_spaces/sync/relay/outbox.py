"""Append what the stream lacks, so that each record goes up about once however many devices have it.

A device's new writes go at once. Records that came by a direct link, or that the stream has lost, wait for
this device's turn, by when their writer or a device earlier in line has usually sent them.

This device's batches under one key: what it has sent, and the next page. See `place` for how they are read.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import delta, envelope, messages, roster
from tickwell_spaces.sync.delta import START, Delta, Mark, Vector
from tickwell_spaces.sync.here import Here
from tickwell_spaces.sync.messages import Parting
from tickwell_spaces.sync.relay import place
from tickwell_spaces.sync.relay.beats import Beats
from tickwell_spaces.sync.relay.notes import Ask, Batch, Note, Notice
from tickwell_spaces.sync.relay.reader import Reader
from tickwell_spaces.sync.roster import Roster
from tickwell_spaces.sync.transport import LinkDown
from tickwell_spaces.sync.window import Window
from tickwell_spaces.transaction import Change

_PAGE_BYTES_MAX = 32 << 10  # However fast this link is, a reader's may be slow.
_TURN_S = 0.5
_ASK_AGAIN_S = 5
_YIELD_S = 5  # How long its own writes give way to another device's long transfer.


class Chain(NamedTuple):
    key: envelope.SendingKey
    members: Roster
    era: bytes
    sent: Mark = START
    told: Vector = {}
    is_under_way: bool = False
    """The last batch stopped short of the last row."""
    passed: Mark = START
    assumed: Vector = {}
    """Covers the rows from `sent` to `passed`, which the stream holds already."""

    @classmethod
    def begin(cls, key: DeviceKey, members: Roster, era: bytes) -> "Chain":
        """The sender is a recipient too, so that an old copy of its home can read back what it lost."""
        return cls(envelope.SendingKey(key, frozenset(members.devices.values()), for_sender=True), members, era)

    def resumed(self, snapshot: Snapshot, me: str) -> "Chain | None":
        """After a break, the stream says which batches arrived. It must have been read to its end."""
        followed, mark = place.load(snapshot).chains.get(me), place.mark_of(snapshot, me)
        if followed and followed.key == self.key.kept:
            return Chain(self.key, self.members, self.era, mark, {}, not followed.is_whole, mark)
        return None

    def needs(self, page: Delta) -> bool:
        """A chain's first batch, and the last of a transfer, say something even without records."""
        return bool(page.states) or (page.vector is not None and (self.sent == START or self.is_under_way))

    def passing(self, page: Delta) -> "Chain":
        """Past a page that has no records."""
        return self._replace(passed=page.upto, assumed=delta.joined(self.assumed, page.assumed))

    def sending(self, page: Delta, admissions: list[bytes]) -> "tuple[Chain, Batch]":
        is_first = self.sent == START
        whole = page._replace(after=self.sent, assumed=delta.joined(self.assumed, page.assumed), vector=None)
        news = None if page.vector is None else {w: c for w, c in page.vector.items() if self.told.get(w) != c}
        batch = Batch(admissions if is_first else [], self.era, news, self.key.seal(messages.encode(whole), is_first))
        told = page.vector or self.told
        return Chain(self.key, self.members, self.era, page.upto, told, news is None, page.upto), batch


class Outbox:
    def __init__(
        self,
        here: Here,
        reader: Reader,
        beats: Beats,
        append: Callable[[Note], Awaitable[int]],
        on_progress: Callable[[], None],
    ) -> None:
        self._here, self._reader, self._beats, self._append, self._on_progress = (
            here,
            reader,
            beats,
            append,
            on_progress,
        )
        self._chain: Chain | None = None
        self._members, self._window = here.roster, Window()
        self._changed, self._urgent = asyncio.Event(), asyncio.Event()
        self._asked_at, self._appended, self._resting = -math.inf, 0, False
        self._sent_once = 0
        """Its own writes up to this row have been in a stream, so others may have them too."""
        self._wrote_at = math.inf
        """When the oldest of its own writes that have yet to go was made."""
        self._held: tuple[object, float] | None = None
        """The first record that is being held back, and since when."""

    @property
    def flushed(self) -> bool:
        """This device's own writes are in the stream."""
        return self._resting and not self._urgent.is_set()

    def note(self, changes: list[Change]) -> None:
        self._changed.set()
        if any(change.writer == self._here.store.writer_id for change in changes):
            self._wrote_at = min(self._wrote_at, self._here.clock.monotonic())
            self._urgent.set()

    def hurry(self) -> None:
        self._changed.set()
        self._urgent.set()

    def unsent(self, snapshot: Snapshot) -> int:
        """How many records the stream lacks."""
        if not self._has_readers(roster.load(snapshot)):
            return 0
        holds, after = (
            place.load(snapshot).holds,
            delta.position(snapshot, chain.passed if (chain := self._chain) else START),
        )
        rows = snapshot.sql.execute("SELECT writer, counter FROM records WHERE seq > ?", (after,))
        return sum(counter > holds.get(writer, 0) for writer, counter in rows)

    async def run(self) -> None:
        here, self._held = self._here, None
        try:
            await self._reader.drained.wait()
            if chain := self._chain:
                self._chain = await here.store.read(lambda snapshot: chain.resumed(snapshot, here.key.peer_id))
            while True:
                self._changed.clear()
                self._urgent.clear()
                self._resting = False
                pause_s = min(await self._ask(), await self._step())
                if self._resting and pause_s == math.inf:
                    await self._changed.wait()
                if pause_s:
                    await here.clock.wait(self._urgent, min(pause_s, _TURN_S))
        finally:
            self._resting, self._beats.published = False, None

    async def _ask(self) -> float:
        """If this device has lost the thread. Gives how soon to look again."""
        here, reader = self._here, self._reader
        if not reader.place.lost or not self._has_readers(members := await here.store.read(roster.load)):
            return math.inf
        if here.clock.monotonic() < self._asked_at + _ASK_AGAIN_S:
            return _TURN_S
        seq = await self._append(Ask(self._admissions(members), await here.store.read(delta.vector)))
        self._asked_at = here.clock.monotonic()
        await reader.reach(seq)
        return 0

    async def _step(self) -> float:
        """Send one page, if it is time. Gives how soon to look again."""
        size_max = min(self._window.page_bytes(self._here.clock.monotonic()), _PAGE_BYTES_MAX)
        members, self._chain, page = await self._here.store.read(partial(self._draft, size_max))
        await self._tell_removed(members)
        if (chain := self._chain) and page:
            if not chain.needs(page):
                self._chain = chain.passing(page)
            elif pause_s := self._patience(chain, page):
                self._resting = self._wrote_at == math.inf and chain.sent != START
                return pause_s
            else:
                chain, batch = chain.sending(page, self._admissions(members))
                self._appended, self._chain = await self._append_measured(batch), chain
                self._sent_once = max(self._sent_once, page.upto.seq)
            if page.vector is None:
                return 0
            self._beats.report(max(self._appended, self._reader.place.seq))
        self._resting, self._held = True, None
        self._wrote_at = self._here.clock.monotonic() if self._urgent.is_set() else math.inf
        self._on_progress()
        return math.inf

    async def _append_measured(self, batch: Batch) -> int:
        """Its pages are as large as the link carries in a few seconds, since beats wait behind each."""
        self._window.note_sent(batch, len(batch.sealed), self._here.clock.monotonic())
        try:
            seq = await self._append(batch)
        except LinkDown:
            self._window = Window()
            raise
        self._window.confirm(batch, self._here.clock.monotonic())
        return seq

    def _draft(self, size_max: int, snapshot: Snapshot) -> tuple[Roster, Chain | None, Delta | None]:
        """The roster is read with the records, so nothing written after a revocation goes under an older key."""
        members, now, chain = roster.load(snapshot), place.load(snapshot), self._chain
        if not self._has_readers(members):
            return members, None, None
        if not chain or (chain.members.devices, chain.era) != (members.devices, now.era):
            chain = Chain.begin(self._here.key, members, now.era)
        return members, chain, delta.read(snapshot, chain.passed, now.holds, size_max)

    def _patience(self, chain: Chain, page: Delta) -> float:
        me, now = self._here.key.peer_id, self._here.clock.monotonic()
        writer = self._here.store.writer_id
        shared = [state[2:4] for state in page.states if state[2] != writer or state[3] <= self._sent_once]
        if not shared:
            return 0
        has_own, is_first = len(shared) < len(page.states), chain.sent == START
        is_under_way = chain.is_under_way
        if not self._held or not (is_under_way or self._held[0] == shared[0]):
            self._held = shared[0], now
        waited_s = now - self._held[1]
        # What another is in the middle of sending would be sent again, since only its last page says what it covers.
        if any(rival < me or not is_under_way for rival in self._reader.transferring()):
            return 0 if self._wrote_at < now - _YIELD_S else _TURN_S
        if is_under_way or (has_own and not is_first):
            return 0
        # Some have heard the asker's first beat and some have not, so they would count it differently.
        ahead = {peer for peer in self._beats.live() if peer < me} - ({self._reader.place.asker} if is_first else set())
        turn = len(ahead) + (not is_first)
        return max(turn * _TURN_S - waited_s, 0)

    async def _tell_removed(self, members: Roster) -> None:
        """The revoker tells a device at once. Any member tells one that asks."""
        key, removed = self._here.key, self._reader.removed
        for peer in sorted(self._members.devices.keys() - members.devices.keys()):
            if (removal := members.removal(peer)) and removal.signer == key.peer_id:
                removed[self._members.devices[peer]] = members.notice(peer)
        self._members = members
        while removed and key.peer_id in members.devices:
            public_key, statements = next(iter(removed.items()))
            parting = messages.encode(Parting([statement.frame for statement in statements]))
            sealed = envelope.SendingKey(key, frozenset([public_key])).seal(parting)
            await self._append(Notice(self._admissions(members), sealed))
            del removed[public_key]

    def _has_readers(self, members: Roster) -> bool:
        """A removed device counts, since it is by failing to read that it comes to ask."""
        ever = {statement.subject for statement in members.statements if statement.kind == "device"}
        return self._here.key.peer_id in members.devices and len(ever) > 1

    def _admissions(self, members: Roster) -> list[bytes]:
        return [statement.frame for statement in members.credentials(self._here.key.peer_id)]
