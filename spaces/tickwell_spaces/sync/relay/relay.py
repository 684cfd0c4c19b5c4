"""Keep this device in step with its account's stream, for as long as it runs, whatever becomes of the server."""

import asyncio
import random
from collections.abc import Callable, Coroutine
from typing import NamedTuple

from tickwell_spaces.errors import DiskFull, Refusal
from tickwell_spaces.logs import log_bug
from tickwell_spaces.sync import knocking
from tickwell_spaces.sync.here import Here
from tickwell_spaces.sync.relay import notes
from tickwell_spaces.sync.relay.beats import Beats
from tickwell_spaces.sync.relay.door import Door
from tickwell_spaces.sync.relay.names import Names
from tickwell_spaces.sync.relay.outbox import Outbox
from tickwell_spaces.sync.relay.racing import race
from tickwell_spaces.sync.relay.reader import Reader
from tickwell_spaces.sync.relay.server import Server
from tickwell_spaces.sync.relay.wrapping import Wrapping
from tickwell_spaces.sync.timers import dial_pause_s
from tickwell_spaces.sync.transport import LinkDown


class Route(NamedTuple):
    server: Server
    names: Names


class Status(NamedTuple):
    urls: list[str]
    connected: bool
    """The stream is being read, and has been read to its end."""
    problem: str | None
    unsent: int
    """Records that the stream lacks."""
    unread: int
    """Entries of the stream, as far as is known."""


class Relay:
    def __init__(
        self, here: Here, route: Route, reception: knocking.Reception, on_progress: Callable[[], None]
    ) -> None:
        (server, names), me, bytes_max = route, here.key.peer_id, here.store.layout.bounds.sync_frame_bytes_max
        self._here, self._server, self._on_progress = here, server, on_progress
        self._stream, self._sender = names.name("stream"), names.name("sender", me)
        self._wrapping = Wrapping(names, bytes_max)
        self.door = Door(server, names.name("door", me), reception, bytes_max)
        self._beats = Beats(here, server, names.name("beats"), Wrapping(names, bytes_max), on_progress)
        self._reader = Reader(here, server, self._stream, self._wrapping, self._has_read)
        self._outbox = Outbox(here, self._reader, self._beats, self._append, self._progressed)
        self._woken, self._worked_at = asyncio.Event(), here.clock.monotonic()
        self._problem: str | None = None

    @property
    def connected(self) -> bool:
        return self._reader.drained.is_set() and not self._woken.is_set()

    @property
    def flushed(self) -> bool:
        return self._outbox.flushed

    def in_step(self, peer: str) -> bool:
        """That device is on the relay now, and this one has what it had at its last beat."""
        heard, place = self._beats.live().get(peer), self._reader.place
        return bool(heard and heard.published is not None and place.seq >= heard.published and place.follows(peer))

    def hears(self, peer: str) -> bool:
        return peer in self._beats.live()

    def has_last_word_of(self, peer: str) -> bool:
        """That device is not on the relay now, and this one has read all that it left there."""
        is_off = self._beats.has_listened and not self.hears(peer)
        return self.connected and is_off and self._reader.place.follows(peer)

    def clock_offset_s(self, peer: str) -> float | None:
        return heard.clock_offset_s if (heard := self._beats.live().get(peer)) else None

    async def status(self) -> Status:
        problem = self._server.problem or self._problem or self._reader.problem
        unsent = await self._here.store.read(self._outbox.unsent)
        return Status([*self._server.urls], self.connected, problem, unsent, self._reader.pending)

    def wake(self) -> None:
        self._beats.forget()
        self._server.reconnect()
        self._woken.set()

    async def run(self) -> None:
        """Beats and knocks need only the connection, so they go on while the stream has no leader."""
        server = self._server
        with self._here.store.listening(self._outbox.note):
            while True:
                await server.wait_connected()
                self._woken.clear()
                self._worked_at = self._here.clock.monotonic()
                duties = (self._beats.run, self.door.run, self._sync)
                await race(server.wait_disconnected(), self._woken.wait(), *map(self._keep_at, duties))
                self._on_progress()

    async def _keep_at(self, duty: Callable[[], Coroutine[None, None, None]]) -> None:
        """The pause grows with the outage."""
        clock = self._here.clock
        while True:
            try:
                await duty()
            except DiskFull:
                pass  # It is this device's fault, which it reports itself, and not the relay's.
            except Refusal as refusal:
                self._problem = refusal.message
            except Exception as error:
                log_bug("syncing through the relay", error)
            self._on_progress()
            pause_s = dial_pause_s(clock.monotonic() - self._worked_at)
            await clock.wait(asyncio.Event(), pause_s * random.uniform(0.5, 1))

    async def _sync(self) -> None:
        await race(self._reader.run(), self._outbox.run())

    def _has_read(self, must_speak: bool) -> None:
        if must_speak:
            self._outbox.hurry()
        self._progressed()

    def _progressed(self) -> None:
        if self._outbox.flushed:  # Not before, or a stream that can be read but not written would seem well.
            self._problem, self._worked_at = None, self._here.clock.monotonic()
        self._on_progress()

    async def _append(self, note: notes.Note) -> int:
        seq = self._reader.place.seq
        for piece in self._wrapping.wrap(notes.write(self._here.key, note), self._server.payload_bytes_max):
            if seq >= (seq := await self._server.append(self._stream, self._sender, piece)):
                raise LinkDown("The relay's stream has gone back.")
        return seq
