"""Sends and receives heartbeats through the relay. Each is for everybody, and none is stored.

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
from tickwell_spaces.supervisor import race
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.relay import notes
from tickwell_spaces.sync.relay.notes import Beat, MissingPiece, Wrapping
from tickwell_spaces.sync.relay.server import Server
from tickwell_spaces.sync.timers import BEAT_S

_FRESH_S = 6
_GAP_S = 0.05  # Between the extra beats that greet a device, or that tell of a change.


class LastBeat(NamedTuple):
    order: tuple[float, int]
    """When the challenge that the beat answered was set, and the beat's own number."""
    at: float
    published: int | None
    clock_offset_s: float


class Beats:
    def __init__(
        self, context: SyncContext, server: Server, subject: str, wrapping: Wrapping, on_progress: Callable[[], None]
    ) -> None:
        self._published: int | None = None
        self._context, self._server, self._subject, self._wrapping = context, server, subject, wrapping
        self._on_progress, self._due, self._number = on_progress, asyncio.Event(), 0
        self._challenges: dict[bytes, float] = {}
        self._answers: dict[str, bytes] = {}
        self._heard: dict[str, LastBeat] = {}
        self._listening_since = math.inf

    @property
    def has_listened(self) -> bool:
        """Whether any device that is on the relay has had the time to be heard."""
        return self._context.clock.monotonic() - self._listening_since >= BEAT_S

    def live(self) -> dict[str, LastBeat]:
        since = self._context.clock.monotonic() - self._context.store.layout.bounds.reachable_seconds
        return {peer: heard for peer, heard in self._heard.items() if heard.at >= since}

    def report(self, published: int) -> None:
        """Tells the peers that all this device had is in the stream by this number. The first report goes at once."""
        if self._published is None:
            self._due.set()
        self._published = published

    def withdraw_report(self) -> None:
        self._published = None

    def forget(self) -> None:
        """Drops all challenges and beats. The monotonic clock stops in a suspend, so old ones would pass for fresh."""
        self._challenges, self._heard, self._listening_since = {}, {}, math.inf

    async def run(self) -> None:
        self._answers = {}  # A beat that answers nobody is answered at once.
        self._listening_since = math.inf
        async with self._server.listen(self._subject) as heard:
            self._listening_since = self._context.clock.monotonic()
            await race(self._keep_receiving(heard), self._keep_beating())

    async def _keep_beating(self) -> None:
        context, clock = self._context, self._context.clock
        while True:
            self._due.clear()
            if len(context.roster.devices) > 1 and context.key.peer_id in context.roster.devices:
                frame = notes.write(context.key, self._next_beat())
                for piece in self._wrapping.wrap(frame, self._server.payload_bytes_max):
                    await self._server.announce(self._subject, piece)
            await asyncio.sleep(_GAP_S)
            await clock.wait(self._due, BEAT_S - _GAP_S)

    def _next_beat(self) -> Beat:
        now, challenge, live = self._context.clock.monotonic(), secrets.token_bytes(8), self.live()
        self._challenges = {old: at for old, at in self._challenges.items() if now - at < _FRESH_S} | {challenge: now}
        self._number += 1
        indirect = {peer: age for peer, age in self._context.presence.hearsay().items() if peer not in live}
        state = (self._published, indirect, self._context.clock.now(), self._context.presence.own_fault)
        return Beat(self._number, challenge, [*self._answers.values()], *state)

    async def _keep_receiving(self, heard: AsyncIterator[bytes]) -> None:
        async for data in heard:
            with contextlib.suppress(MissingPiece, BadInput):
                if (frame := self._wrapping.unwrap(data)) and isinstance((signed := notes.read(frame)).note, Beat):
                    self._apply(signed.sender, signed.note)

    def _apply(self, peer: str, beat: Beat) -> None:
        context, now, devices = self._context, self._context.clock.monotonic(), self._context.roster.devices
        if peer not in devices or peer == context.key.peer_id:
            return
        set_at = max((self._challenges[answer] for answer in beat.answers if answer in self._challenges), default=None)
        before = self.live().get(peer)
        if set_at is None or now - set_at > _FRESH_S:
            self._answers[peer] = beat.challenge
            self._due.set()
        elif not before or (set_at, beat.number) > before.order:
            self._answers[peer] = beat.challenge
            self._heard[peer] = LastBeat((set_at, beat.number), now, beat.published, beat.wall - context.clock.now())
            context.presence.hear(peer, beat.fault)
            context.presence.hear_of({other: age for other, age in beat.heard.items() if other in devices}, {})
            if not before or beat.number <= before.order[1]:
                self._due.set()  # It has just come, or come back.
            self._on_progress()
