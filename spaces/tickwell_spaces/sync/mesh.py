"""Runs sync for one device, over its direct links and its relay, and decides when it has caught up with its peers."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection
from typing import NamedTuple

from tickwell_spaces.clock import Clock
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.logs import log
from tickwell_spaces.store import Store
from tickwell_spaces.supervisor import BackgroundTasks, Supervisor
from tickwell_spaces.sync import handshake, peers, roster
from tickwell_spaces.sync.catch_up import Stage
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.sync.links import Links
from tickwell_spaces.sync.presence import Cause, Presence
from tickwell_spaces.sync.relay.relay import Relay
from tickwell_spaces.sync.relay.server import Route
from tickwell_spaces.sync.session import Session
from tickwell_spaces.sync.timers import BEAT_S
from tickwell_spaces.sync.transport import Transport

_FLUSH_S = 1
_SPREAD_S = 2.5 * BEAT_S  # For news of this device to reach a peer through another, and its answer to come back.
_BRIEF_SUSPEND_S = 20


class PeerStatus(NamedTuple):
    lag: int | None
    problem: str | None
    clock_offset_s: float | None = None
    """How far the peer's clock is ahead. Known only while the two are linked directly or by the relay."""


class Mesh:
    def __init__(
        self,
        context: SyncContext,
        make_transport: Callable[[], Transport],
        listen: bool | None,
        route: Route | None,
        tasks: BackgroundTasks,
    ) -> None:
        self.context, self.presence = context, context.presence
        self.listeners: list[Callable[[], None]] = []
        """Each is called whenever a peer is heard from, or this device gets further with catching up."""
        handshakes = handshake.HandshakeServer(context)
        self.relay = route and Relay(context, route, handshakes, self._progressed)
        self._links = Links(context, make_transport, listen, handshakes, tasks, self._progressed)
        self._watchers: set[asyncio.Event] = set()
        self._heard_of_at: dict[str, float] = {}
        self._faulty_since = 0.0

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls,
        store: Store,
        key: DeviceKey,
        clock: Clock,
        presence: Presence,
        make_transport: Callable[[], Transport],
        listen: bool | None = None,
        route: Route | None = None,
        supervisor: Supervisor | None = None,
    ) -> AsyncIterator["Mesh"]:
        """Syncs for the length of the block.

        By default it listens only while it has a peer or an open invite. Until then it makes no transport.
        """
        presence.recall(await store.read(peers.seen_at))
        context = SyncContext(store, key, clock, presence, await store.read(roster.load))
        tasks = BackgroundTasks(supervisor or Supervisor(clock), "syncing")
        mesh = cls(context, make_transport, listen, route, tasks)
        links = mesh._links
        store.listeners.append(links.note_changes)
        try:
            await links.reconcile()
            tasks.keep("listening for devices", links.keep_reconciling)
            tasks.keep("watching for a suspend", mesh._keep_ticking)
            if mesh.relay:
                tasks.keep("keeping up with the relay", mesh.relay.run)
            yield mesh
            await mesh.flush(_FLUSH_S)
        finally:
            await tasks.close()
            await links.close()

    @property
    def others(self) -> list[str]:
        return self.context.others

    @property
    def sessions(self) -> dict[str, Session]:
        return self._links.sessions

    @property
    def port(self) -> int | None:
        return self._links.port

    async def invite(self) -> tuple[Invite, float]:
        """Returns a new invite, and the time that it expires."""
        await self.context.store.write(lambda tx: handshake.require_room(tx, self.context.key))
        invite, expires_at = await self._links.invite()
        return self.relay.pairing.add_to(invite) if self.relay else invite, expires_at

    def has_synced(self, peer: str) -> bool:
        """Returns whether this device has what the peer had when they last met, directly or on the relay."""
        session = self.sessions.get(peer)
        return bool((session and session.caught_up) or (self.relay and self.relay.in_step(peer)))

    async def flush(self, seconds: float) -> None:
        """Waits up to this long for this device's last writes to reach the relay."""
        if relay := self.relay:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.wait_for(lambda: relay.flushed or not relay.connected, seconds)

    async def caught_up(self, stage: Stage = Stage.CURRENT) -> None:
        """Waits until this device has what its peers had, or has waited long enough for those that do not answer."""
        self.tick()
        while not await self.wait_for(lambda: self.presence.catch_up.stage >= stage, 3_600):
            continue

    def tick(self) -> None:
        """Checks for a suspend, and for the end of a wait for peers.

        After a suspend links are dead and what was heard is stale, so it reconnects.
        """
        presence = self.presence
        if presence.dozed():
            if self.sessions or self.relay:
                log.info("Reconnecting, since this device slept, got no time for a while, or had its clock set.")
            # A peer that was gone before a brief suspend cannot have come back and fired within it.
            is_brief = presence.dozed_s < _BRIEF_SUSPEND_S and presence.catch_up.stage == Stage.CURRENT
            awaited = self._seen_since(self.context.clock.now() - 2 * _BRIEF_SUSPEND_S) if is_brief else None
            presence.wake()
            self._reconnect(awaited)
        presence.pulse()
        self._progressed()

    def report(self, fault: Cause) -> None:
        """Tells the peers why this device cannot fire or, given no cause, that it can again."""
        presence, was_faulty = self.presence, bool(self.presence.own_fault)
        presence.own_fault = fault
        if fault and not was_faulty and self.others:
            is_current = presence.catch_up.stage == Stage.CURRENT
            self._faulty_since = self.context.clock.now() - self._reachable_s if is_current else 0
            presence.catch_up.stop()
        elif not fault and presence.catch_up.stage == Stage.STOPPED:  # They may have taken its place meanwhile.
            self._reconnect(self._seen_since(self._faulty_since) if self._faulty_since else None)
        for session in self.sessions.values():
            session.beat()
        self._progressed()

    async def wait_for(self, condition: Callable[[], bool], seconds: float) -> bool:
        clock, progress = self.context.clock, asyncio.Event()
        deadline = clock.monotonic() + seconds
        self._watchers.add(progress)
        try:
            while not condition() and (left := deadline - clock.monotonic()) > 0:
                progress.clear()
                await clock.wait(progress, left)
        finally:
            self._watchers.remove(progress)
        return condition()

    async def peer_status(self, peer: str) -> PeerStatus:
        session = self.sessions.get(peer)
        if not session and self.presence.reachable(peer):
            # It syncs through the relay or another device, and neither says how far.
            return PeerStatus(None, None, self.relay.clock_offset_s(peer) if self.relay else None)
        confirmed = session.confirmed if session else None
        lag = await self.context.store.read(lambda snapshot: peers.lag(snapshot, peer, confirmed))
        if session:
            return PeerStatus(lag, session.problem, session.clock_offset_s)
        return PeerStatus(lag, self._links.problems.get(peer))

    @property
    def _reachable_s(self) -> float:
        return self.context.store.layout.bounds.reachable_seconds

    def _seen_since(self, at: float) -> list[str]:
        return [peer for peer in self.others if (self.presence.seen_at(peer) or 0) >= at]

    def _reconnect(self, awaited: Collection[str] | None) -> None:
        """Begins a round of catching up, on new links."""
        self.presence.catch_up.begin(awaited)
        if self.presence.own_fault and self.others:
            self._faulty_since = 0
            self.presence.catch_up.stop()
        self._heard_of_at.clear()
        self._links.end_sessions()
        if self.relay:
            self.relay.wake()
        self._links.reconcile_soon()

    def _stage_with(self, peer: str) -> Stage:
        """Returns how much this device has of what the peer had when this one came back."""
        if self.relay and self.relay.in_step(peer):
            return Stage.CURRENT
        if session := self.sessions.get(peer):
            return session.stage
        if self.relay and self.relay.has_read_all_from(peer):
            return Stage.CURRENT
        if not self.presence.reachable(peer) or (self.relay and self.relay.hears(peer)):
            return Stage.WAITING
        # Its records come through other devices, which must have had them and passed them on.
        now = self.context.clock.monotonic()
        between = [session.is_passing_on for session in self.sessions.values()]
        between += [self.relay.in_step(other) for other in self.others if self.relay and self.relay.hears(other)]
        has_spread = now - self._heard_of_at.setdefault(peer, now) >= _SPREAD_S
        return Stage.CURRENT if has_spread and between and all(between) else Stage.WAITING

    def _progressed(self) -> None:
        self.presence.catch_up.review(self.others, self._stage_with)
        for watcher in self._watchers:
            watcher.set()
        for listener in self.listeners:
            listener()

    async def _keep_ticking(self) -> None:
        while True:
            self.tick()
            await self.context.clock.wait(asyncio.Event(), BEAT_S)
