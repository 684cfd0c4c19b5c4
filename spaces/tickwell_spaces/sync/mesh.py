"""Keep one session with each other device, whichever side can dial. Records reach the rest through those."""

import asyncio
import contextlib
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from functools import partial
from typing import NamedTuple

from tickwell_spaces.catalog import DEVICES
from tickwell_spaces.clock import Clock
from tickwell_spaces.errors import Refusal
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.logs import log, log_bug
from tickwell_spaces.record import ACCOUNT
from tickwell_spaces.store import Store
from tickwell_spaces.supervisor import Supervisor
from tickwell_spaces.sync import handshake, peers, roster
from tickwell_spaces.sync.catch_up import Stage
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.sync.messages import RemovalProof
from tickwell_spaces.sync.presence import Cause, Presence
from tickwell_spaces.sync.relay.relay import Relay
from tickwell_spaces.sync.relay.server import Route
from tickwell_spaces.sync.session import Session
from tickwell_spaces.sync.timers import BEAT_S, DIAL_PAUSE_MAX_S, dial_pause_s
from tickwell_spaces.sync.transport import Link, LinkDown, Transport
from tickwell_spaces.transaction import Change

_RECONCILE_S = 60  # Addresses change as a laptop moves, and invites expire.
_CROSSING_S = 2
_REMOVAL_GRACE_S = 5
_FLUSH_S = 1
_SPREAD_S = 2.5 * BEAT_S  # For word of this device to reach a peer through another, and its answer to come back.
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
        supervisor: Supervisor,
    ) -> None:
        self.context, self.presence = context, context.presence
        self.sessions: dict[str, Session] = {}
        self.listeners: list[Callable[[], None]] = []
        """Each is called whenever a peer is heard from, or this device gets further with catching up."""
        self._make_transport, self._listen = make_transport, listen
        self._transport: Transport | None = None
        self._handshakes = handshake.HandshakeServer(context)
        self.relay = route and Relay(context, route, self._handshakes, self._progressed)
        self._dialling: dict[str, asyncio.Event] = {}
        self._down_since: dict[str, float] = {}
        self._problems: dict[str, str | None] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed, self._reconciling = asyncio.Event(), asyncio.Lock()
        self._watchers: set[asyncio.Event] = set()
        self._supervisor, self._closing = supervisor, False
        self._trusted_by: set[str] = set()
        """The peers that knew this device a moment ago, so that the next dial needs no knock."""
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
        """By default it listens only while it has a peer or an open invite. Until then it makes no transport."""
        presence.recall(await store.read(peers.seen_at))
        context = SyncContext(store, key, clock, presence, await store.read(roster.load))
        mesh = cls(context, make_transport, listen, route, supervisor or Supervisor(clock))
        store.listeners.append(mesh._note_changes)
        try:
            await mesh._reconcile()
            mesh._keep("listening for devices", mesh._keep_reconciling)
            mesh._keep("watching for a suspend", mesh._keep_ticking)
            if mesh.relay:
                mesh._keep("keeping up with the relay", mesh.relay.run)
            yield mesh
            await mesh.flush(_FLUSH_S)
        finally:
            await mesh._close()

    @property
    def others(self) -> list[str]:
        devices = self.context.roster.devices
        return [peer for peer in devices if peer != self.presence.me] if self.presence.me in devices else []

    @property
    def port(self) -> int | None:
        return self._transport.port if self._transport else None

    async def invite(self) -> tuple[Invite, float]:
        """An invite, and when it expires."""
        await self.context.store.write(lambda tx: handshake.require_room(tx, self.context.key))
        async with self._reconciling:
            invite, expires_at = self._handshakes.invite(await self._start_listening())
        return self.relay.pairing.add_to(invite) if self.relay else invite, expires_at

    def has_synced(self, peer: str) -> bool:
        """This device has what that one had when they last met, directly or on the relay."""
        session = self.sessions.get(peer)
        return bool((session and session.caught_up) or (self.relay and self.relay.in_step(peer)))

    async def flush(self, seconds: float) -> None:
        """Give this device's last writes a moment to reach the relay."""
        if relay := self.relay:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.wait_for(lambda: relay.flushed or not relay.connected, seconds)

    async def caught_up(self, stage: Stage = Stage.CURRENT) -> None:
        """Return when this device has what its peers had, or has waited long enough for those that do not answer."""
        self.tick()
        while not await self.wait_for(lambda: self.presence.catch_up.stage >= stage, 3_600):
            continue

    def tick(self) -> None:
        """Notice a doze, after which links are dead and what was heard is stale; and the end of a wait for peers."""
        presence = self.presence
        if presence.dozed():
            if self.sessions or self.relay:
                log.info("Reconnecting, since this device slept, got no time for a while, or had its clock set.")
            # A peer that was gone before a brief doze cannot have come back and fired within it.
            is_brief = presence.dozed_s < _BRIEF_SUSPEND_S and presence.catch_up.stage == Stage.CURRENT
            awaited = self._seen_since(self.context.clock.now() - 2 * _BRIEF_SUSPEND_S) if is_brief else None
            presence.wake()
            self._reconnect(awaited)
        presence.pulse()
        self._progressed()

    def report(self, fault: Cause) -> None:
        """Tell the peers why this device cannot fire or, with no cause, that it can again."""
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
        return PeerStatus(lag, self._problems.get(peer))

    @property
    def _reachable_s(self) -> float:
        return self.context.store.layout.bounds.reachable_seconds

    def _seen_since(self, at: float) -> list[str]:
        return [peer for peer in self.others if (self.presence.seen_at(peer) or 0) >= at]

    def _reconnect(self, awaited: Collection[str] | None) -> None:
        """Begin a round of catching up, on new links."""
        self.presence.catch_up.begin(awaited)
        if self.presence.own_fault and self.others:
            self._faulty_since = 0
            self.presence.catch_up.stop()
        self._down_since.clear()
        self._heard_of_at.clear()
        for peer in list(self.sessions):
            self.sessions.pop(peer).end()
        if self.relay:
            self.relay.wake()
        self._changed.set()

    def _stage_with(self, peer: str) -> Stage:
        """How much this device has of what the peer had when this one came back."""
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

    def _note_changes(self, changes: list[Change]) -> None:
        if any(change.dataset.space == ACCOUNT for change in changes):
            self._changed.set()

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

    async def _keep_reconciling(self) -> None:
        while True:
            await self.context.clock.wait(self._changed, _RECONCILE_S)
            self._changed.clear()
            try:
                await self._reconcile()
                if any(map(self.presence.reachable, self.others)):
                    await self._save_peers(self.sessions)
            except Refusal as refusal:
                log.warning("Sync is hindered. %s", refusal.message)

    async def _reconcile(self) -> None:
        """Bring the listener and the dialling into line with the roster."""
        async with self._reconciling:
            self.context.roster = await self.context.store.read(roster.load)
            for peer in self.others:
                if peer not in self._dialling:
                    self._dialling[peer] = asyncio.Event()
                    self._keep("dialling a device", partial(self._keep_dialling, peer, self._dialling[peer]))
            for peer in sorted(self.sessions.keys() - self.others):
                self._spawn(self._end_after_grace(self.sessions[peer]))
            for again in self._dialling.values():
                again.set()
            self._progressed()
            if self._listen or (self._listen is None and (self.others or self._handshakes.open_invites)):
                await self._start_listening()
            elif self._transport and not self.others and not self.sessions:
                await self._transport.close()

    async def _end_after_grace(self, session: Session) -> None:
        """A session ends once it has told a removed peer so, which the peer could put off by not reading."""
        await self.context.clock.wait(asyncio.Event(), _REMOVAL_GRACE_S)
        session.end()
        if not self.others:
            self._changed.set()

    async def _start_listening(self) -> list[str]:
        store, me = self.context.store, self.presence.me
        before = await store.read(lambda snapshot: peers.advertised(snapshot, me))
        if (addresses := await self._ensure_transport().listen(self._accept, before)) != before:
            with contextlib.suppress(Refusal):  # A full disk must not stop the device from starting.
                await store.write(lambda tx: tx.set(DEVICES, me, {"addresses": [*addresses]}))
        return addresses

    def _ensure_transport(self) -> Transport:
        self._transport = self._transport or self._make_transport()
        return self._transport

    async def _keep_dialling(self, peer: str, again: asyncio.Event) -> None:
        clock = self.context.clock
        while peer in self.others:
            again.clear()
            if peer not in self.sessions:
                try:
                    await self._dial(peer)
                except Refusal as refusal:
                    self._problems[peer] = None if isinstance(refusal, LinkDown) else refusal.message
            down_s = clock.monotonic() - self._down_since.setdefault(peer, clock.monotonic())
            pause_s = DIAL_PAUSE_MAX_S if peer in self.sessions else dial_pause_s(down_s)
            await clock.wait(again, pause_s * random.uniform(0.5, 1))
        del self._dialling[peer]

    async def _dial(self, peer: str) -> None:
        context, transport = self.context, self._ensure_transport()
        if not (addresses := await context.store.read(lambda snapshot: peers.addresses(snapshot, peer))):
            return
        if peer in self._trusted_by:  # A link that died is replaced in half the round trips.
            self._trusted_by.remove(peer)
            with contextlib.suppress(LinkDown):
                await self._run_session(await transport.dial(peer, addresses, as_stranger=False), peer)
                return
        admissions = [statement.frame for statement in context.roster.admission_chain(context.key.peer_id)]
        hello = handshake.Hello(peer, transport.credential, admissions)
        answer, address = await handshake.send_hello(transport, context.key, addresses, hello)
        if isinstance(answer, RemovalProof):
            await context.store.write(lambda tx: handshake.apply_removal_proof(tx, peer, answer))
        elif peer not in self.sessions:
            await self._run_session(await transport.dial(peer, [address], as_stranger=False), peer)

    async def _accept(self, link: Link) -> None:
        if not self._closing:
            await asyncio.wait([self._spawn(self._serve(link))])

    async def _serve(self, link: Link) -> None:
        try:
            if link.peer is None:
                await self._handshakes.answer(link, self._ensure_transport().trust)
            elif link.peer in (await self._fresh_roster()).devices:
                await self._run_session(link, link.peer)
        except Refusal:
            pass  # The caller has been told, or has gone.
        finally:
            await link.close()

    async def _fresh_roster(self) -> roster.Roster:
        async with self._reconciling:  # So that a slow read cannot replace a later one.
            self.context.roster = await self.context.store.read(roster.load)
            return self.context.roster

    async def _run_session(self, link: Link, peer: str) -> None:
        session = Session(self.context, link, peer, self._progressed)
        try:
            if existing := self.sessions.get(peer):
                # When both dial at once, both keep the lower id's link. Otherwise a new link means the old one is dead.
                dialled_by_lower = (existing.link.address is not None) == (self.presence.me < peer)
                crossed = (existing.link.address is None) != (link.address is None)
                if crossed and dialled_by_lower and session.began - existing.began < _CROSSING_S:
                    return
                existing.end()
            self.sessions[peer] = session
            self.presence.hear(peer)
            self.presence.catch_up.note_link(peer)
            await session.run()
        finally:
            self._forget_session(session)
            if self._closing:
                await self._close_link(session)
            else:  # The next dial waits neither for a dead link to close nor for the disk.
                self._spawn(self._close_link(session))

    def _forget_session(self, session: Session) -> None:
        peer = session.peer
        if self.sessions.get(peer) is session:
            del self.sessions[peer]
            self._problems[peer] = session.problem
            self._progressed()
        if session.caught_up:  # One that fails at once does not reset the back-off.
            self._down_since.pop(peer, None)
            self._trusted_by.add(peer)
            if again := self._dialling.get(peer):
                again.set()

    async def _close_link(self, session: Session) -> None:
        await session.link.close()
        await self._save_peers({session.peer: session})

    async def _save_peers(self, sessions: dict[str, Session]) -> None:
        stored = {peer: peers.StoredPeer(self.presence.seen_at(peer)) for peer in self.others}
        for peer, session in sessions.items():
            stored[peer] = peers.StoredPeer(self.presence.seen_at(peer), session.confirmed, session.link.address)
        with contextlib.suppress(Refusal):
            await self.context.store.write(lambda tx: peers.save(tx, stored))

    def _keep(self, doing: str, work: Callable[[], Awaitable[None]]) -> None:
        self._spawn(self._supervisor.keep(doing, work))

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log_bug("syncing", error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)
        return task

    async def _close(self) -> None:
        self._closing = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._transport:
            await self._transport.close()
