"""Read the stream into the store, from this device's place in it."""

import asyncio
import math
from collections.abc import Callable
from functools import partial

from tickwell_spaces.errors import BadInput
from tickwell_spaces.logs import log
from tickwell_spaces.sync import handshake, roster
from tickwell_spaces.sync.catch_up import RELAY
from tickwell_spaces.sync.here import Here
from tickwell_spaces.sync.relay import notes, place
from tickwell_spaces.sync.relay.notes import Ask, Batch, Said, Torn, Wrapping
from tickwell_spaces.sync.relay.place import Place
from tickwell_spaces.sync.relay.server import Entry, Server
from tickwell_spaces.sync.roster import Statement
from tickwell_spaces.sync.transport import LinkDown

_TRANSFER_PAUSE_S = 3  # A sender that stops for longer between two pages may have gone.
_ECHO_S = 10


class Reader:
    def __init__(
        self, here: Here, server: Server, stream: str, wrapping: Wrapping, on_progress: Callable[[bool], None]
    ) -> None:
        """`on_progress` is told whether this device now has something to say."""
        self.place, self.pending = Place(), 0
        self.drained = asyncio.Event()
        """It has been at the stream's end since it last connected."""
        self.problem: str | None = None
        """Why the last note was refused."""
        self.removed: dict[bytes, list[Statement]] = {}
        """By public key: the proof owed to each removed device that has asked."""
        self._here, self._server, self._stream, self._wrapping = here, server, stream, wrapping
        self._on_progress, self._moved = on_progress, asyncio.Event()
        self._transferring: dict[str, float] = {}

    def transferring(self) -> list[str]:
        """The other devices that are in the middle of sending more than a page."""
        # On a slow link the next page may be long in coming, though the stream has it.
        since = -math.inf if self.pending else self._here.clock.monotonic() - _TRANSFER_PAUSE_S
        return [peer for peer, at in self._transferring.items() if at > since and peer != self._here.key.peer_id]

    async def reach(self, seq: int) -> None:
        try:
            async with asyncio.timeout(_ECHO_S):
                while self.place.seq < seq:
                    self._moved.clear()
                    await self._moved.wait()
        except TimeoutError:
            raise LinkDown("The relay does not give back what it was given.") from None

    async def run(self) -> None:
        """Returns if it must start again from the stream's beginning."""
        store = self._here.store
        try:
            self.place = await store.write(place.load)  # As a write, to queue behind any that are left over.
            await self._follow()
            log.warning("The relay's stream was wiped or rolled back. The devices will refill it.")
            self.drained.clear()
            self.place = await store.write(lambda tx: place.save(tx, Place()))
        finally:
            self.drained.clear()

    async def _follow(self) -> None:
        """Returns if the stream is not the one that was read before."""
        first, last = await self._server.ensure(self._stream, self._here.store.layout.bounds.relay_kept_seconds)
        if last < self.place.seq:
            return
        if self.place.seq < first - 1:
            await self._take([Entry(first - 1, b"")], is_expired=True)
        known, catch_up = self.place, self._here.presence.catch_up
        async with self._server.follow(self._stream, max(known.seq, 1)) as deliveries:
            async for entries, pending in deliveries:
                if any(entry.seq == known.seq and place.digest(entry) != known.digest for entry in entries):
                    return
                if entries and not self.drained.is_set():
                    catch_up.note_backlog(RELAY)
                await self._take([entry for entry in entries if entry.seq > self.place.seq])
                self.pending = pending
                if not pending and (not entries or self.place.seq >= last):
                    self.drained.set()
                    catch_up.note_drained(RELAY)
                self._on_progress(bool(self.place.lost or self.removed) or self.place.era != known.era)
                known = known._replace(era=self.place.era)

    async def _take(self, entries: list[Entry], is_expired: bool = False) -> None:
        """Each entry is a piece of work of its own, and they share a commit."""
        store, key = self._here.store, self._here.key
        opened = [(entry, None, True) if is_expired else self._open(entry) for entry in entries]
        for _, said, _ in opened:
            if said and said.sender != key.peer_id and isinstance(said.note, Batch) and said.note.vector is None:
                self._here.presence.catch_up.note_backlog(said.sender)
        works = [partial(place.take, key=key, entry=entry, said=said, is_torn=torn) for entry, said, torn in opened]
        outcomes = await asyncio.gather(*map(store.write, works), return_exceptions=True)
        for (entry, said, _), outcome in zip(opened, outcomes, strict=True):
            if isinstance(outcome, BadInput):
                self.problem = outcome.message
                if entry is entries[-1]:  # Otherwise the next has stepped over it.
                    self.place = await store.write(partial(place.take, key=key, entry=entry, said=None, is_torn=True))
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                self.place = outcome
                if said:
                    await self._notice(said)
        self._moved.set()

    def _open(self, entry: Entry) -> tuple[Entry, Said | None, bool]:
        try:
            return entry, notes.read(frame) if (frame := self._wrapping.unwrap(entry.data)) else None, False
        except Torn:
            return entry, None, True
        except BadInput as refusal:  # Perhaps from a newer tickwell. After an upgrade, its next batch will not fit.
            self.problem = refusal.message
            return entry, None, False

    async def _notice(self, said: Said) -> None:
        me = self._here.key.peer_id
        match said.note:
            case Batch(vector=None) if said.sender in self.place.chains:
                self._transferring[said.sender] = self._here.clock.monotonic()
            case Batch():
                if self._transferring.pop(said.sender, None) is not None:
                    self._here.presence.catch_up.note_drained(said.sender)
                self.problem = self.problem if said.sender == me else None
            case Ask(admissions) if said.sender not in (members := await self._here.store.read(roster.load)).devices:
                if notice := handshake.supposing(members, me, admissions).notice(said.sender):
                    self.removed[said.public_key] = notice
