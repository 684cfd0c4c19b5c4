"""Heartbeats through the relay. One is for everybody, and none is stored.

Each has a fresh challenge, and answers the latest of every other device. A beat counts only if it answers a recent one
of the hearer's, and only once, so a relay cannot keep a device alive by repeating its beats or by saving them up.
"""

import asyncio
import contextlib
import math
import secrets
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync.here import Here
from tickwell_spaces.sync.relay import notes
from tickwell_spaces.sync.relay.notes import Beat
from tickwell_spaces.sync.relay.racing import race
from tickwell_spaces.sync.relay.server import Server
from tickwell_spaces.sync.relay.wrapping import Torn, Wrapping
from tickwell_spaces.sync.timers import BEAT_S

_FRESH_S = 6
_GAP_S = 0.05  # Between the extra beats that greet a device, or that tell of a change.


class Heard(NamedTuple):
    order: tuple[float, int]
    """When the challenge that it answered was set, and its own number."""
    at: float
    published: int | None
    clock_offset_s: float


class Beats:
    def __init__(
        self, here: Here, server: Server, subject: str, wrapping: Wrapping, on_progress: Callable[[], None]
    ) -> None:
        self.published: int | None = None
        self._here, self._server, self._subject, self._wrapping = here, server, subject, wrapping
        self._on_progress, self._due, self._number = on_progress, asyncio.Event(), 0
        self._challenges: dict[bytes, float] = {}
        self._answers: dict[str, bytes] = {}
        self._heard: dict[str, Heard] = {}
        self._listening_since = math.inf

    @property
    def has_listened(self) -> bool:
        """Whether any device that is on the relay has had the time to be heard."""
        return self._here.clock.monotonic() - self._listening_since >= BEAT_S

    def live(self) -> dict[str, Heard]:
        since = self._here.clock.monotonic() - self._here.store.layout.bounds.reachable_seconds
        return {peer: heard for peer, heard in self._heard.items() if heard.at >= since}

    def report(self, published: int) -> None:
        if self.published is None:
            self._due.set()
        self.published = published

    def forget(self) -> None:
        """The monotonic clock stood still during a suspend, so old challenges would pass for fresh."""
        self._challenges, self._heard, self._listening_since = {}, {}, math.inf

    async def run(self) -> None:
        self._answers = {}  # A beat that answers nobody is answered at once.
        self._listening_since = math.inf
        async with self._server.listen(self._subject) as heard:
            self._listening_since = self._here.clock.monotonic()
            await race(self._hear(heard), self._beat())

    async def _beat(self) -> None:
        here, clock = self._here, self._here.clock
        while True:
            self._due.clear()
            if len(here.roster.devices) > 1 and here.key.peer_id in here.roster.devices:
                frame = notes.write(here.key, self._next())
                for piece in self._wrapping.wrap(frame, self._server.payload_bytes_max):
                    await self._server.announce(self._subject, piece)
            await asyncio.sleep(_GAP_S)
            await clock.wait(self._due, BEAT_S - _GAP_S)

    def _next(self) -> Beat:
        now, challenge, live = self._here.clock.monotonic(), secrets.token_bytes(8), self.live()
        self._challenges = {old: at for old, at in self._challenges.items() if now - at < _FRESH_S} | {challenge: now}
        self._number += 1
        hearsay = {peer: age for peer, age in self._here.presence.hearsay().items() if peer not in live}
        state = (self.published, hearsay, self._here.clock.now(), self._here.presence.own_fault)
        return Beat(self._number, challenge, [*self._answers.values()], *state)

    async def _hear(self, heard: AsyncIterator[bytes]) -> None:
        async for data in heard:
            with contextlib.suppress(Torn, BadInput):
                if (frame := self._wrapping.unwrap(data)) and isinstance((said := notes.read(frame)).note, Beat):
                    self._take(said.sender, said.note)

    def _take(self, peer: str, beat: Beat) -> None:
        here, now, devices = self._here, self._here.clock.monotonic(), self._here.roster.devices
        if peer not in devices or peer == here.key.peer_id:
            return
        set_at = max((self._challenges[answer] for answer in beat.answers if answer in self._challenges), default=None)
        before = self.live().get(peer)
        if set_at is None or now - set_at > _FRESH_S:
            self._answers[peer] = beat.challenge
            self._due.set()
        elif not before or (set_at, beat.number) > before.order:
            self._answers[peer] = beat.challenge
            self._heard[peer] = Heard((set_at, beat.number), now, beat.published, beat.wall - here.clock.now())
            here.presence.hear(peer, beat.fault)
            here.presence.hear_of({other: age for other, age in beat.heard.items() if other in devices}, {})
            if not before or beat.number <= before.order[1]:
                self._due.set()  # It has just come, or come back.
            self._on_progress()
