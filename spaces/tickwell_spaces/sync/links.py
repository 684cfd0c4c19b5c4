"""Keeps one session with each other device, whichever side can dial. Records reach the rest through those."""

import asyncio
import contextlib
import random
from collections.abc import Callable
from functools import partial

from tickwell_spaces.catalog import DEVICES
from tickwell_spaces.errors import Refusal
from tickwell_spaces.logs import log
from tickwell_spaces.record import ACCOUNT
from tickwell_spaces.supervisor import BackgroundTasks
from tickwell_spaces.sync import handshake, peers, roster
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.sync.messages import RemovalProof
from tickwell_spaces.sync.session import Session
from tickwell_spaces.sync.timers import DIAL_PAUSE_MAX_S, dial_pause_s
from tickwell_spaces.sync.transport import Link, LinkDown, Transport
from tickwell_spaces.transaction import Change

_RECONCILE_S = 60  # Addresses change as a laptop moves, and invites expire.
_CROSSING_S = 2
_REMOVAL_GRACE_S = 5


class Links:
    def __init__(
        self,
        context: SyncContext,
        make_transport: Callable[[], Transport],
        listen: bool | None,
        handshakes: handshake.HandshakeServer,
        tasks: BackgroundTasks,
        on_progress: Callable[[], None],
    ) -> None:
        self.sessions: dict[str, Session] = {}
        self.problems: dict[str, str | None] = {}
        """Why the last dial or session with each peer failed. None if the link only went down."""
        self._context, self._make_transport, self._listen = context, make_transport, listen
        self._handshakes, self._tasks, self._on_progress = handshakes, tasks, on_progress
        self._transport: Transport | None = None
        self._dialling: dict[str, asyncio.Event] = {}
        self._down_since: dict[str, float] = {}
        self._changed, self._reconciling = asyncio.Event(), asyncio.Lock()
        self._trusted_by: set[str] = set()
        """The peers that knew this device a moment ago, so that the next dial needs no handshake."""

    @property
    def port(self) -> int | None:
        return self._transport.port if self._transport else None

    async def invite(self) -> tuple[Invite, float]:
        """Starts listening, and returns an invite with the time that it expires."""
        async with self._reconciling:
            return self._handshakes.invite(await self._start_listening())

    def end_sessions(self) -> None:
        """Ends every session, and resets the back-off of each dial."""
        self._down_since.clear()
        for peer in list(self.sessions):
            self.sessions.pop(peer).end()

    def reconcile_soon(self) -> None:
        self._changed.set()

    def note_changes(self, changes: list[Change]) -> None:
        if any(change.dataset.space == ACCOUNT for change in changes):
            self._changed.set()

    async def close(self) -> None:
        """Closes the transport. The caller closes the tasks first."""
        if self._transport:
            await self._transport.close()

    async def keep_reconciling(self) -> None:
        while True:
            await self._context.clock.wait(self._changed, _RECONCILE_S)
            self._changed.clear()
            try:
                await self.reconcile()
                if any(map(self._context.presence.reachable, self._context.others)):
                    await self._save_peers(self.sessions)
            except Refusal as refusal:
                log.warning("Sync is hindered. %s", refusal.message)

    async def reconcile(self) -> None:
        """Reloads the roster, and starts or stops the listener, the dials and the sessions to match it."""
        async with self._reconciling:
            self._context.roster = await self._context.store.read(roster.load)
            for peer in self._context.others:
                if peer not in self._dialling:
                    self._dialling[peer] = asyncio.Event()
                    self._tasks.keep("dialling a device", partial(self._keep_dialling, peer, self._dialling[peer]))
            for peer in sorted(self.sessions.keys() - self._context.others):
                self._tasks.spawn(self._end_after_grace(self.sessions[peer]))
            for again in self._dialling.values():
                again.set()
            self._on_progress()
            if self._listen or (self._listen is None and (self._context.others or self._handshakes.open_invites)):
                await self._start_listening()
            elif self._transport and not self._context.others and not self.sessions:
                await self._transport.close()

    async def _end_after_grace(self, session: Session) -> None:
        """Ends a removed peer's session after a few seconds.

        The session ends by itself once it has told the peer so, but the peer could put that off by not reading.
        """
        await self._context.clock.wait(asyncio.Event(), _REMOVAL_GRACE_S)
        session.end()
        if not self._context.others:
            self._changed.set()

    async def _start_listening(self) -> list[str]:
        store, me = self._context.store, self._context.presence.me
        before = await store.read(lambda snapshot: peers.advertised(snapshot, me))
        if (addresses := await self._ensure_transport().listen(self._accept, before)) != before:
            with contextlib.suppress(Refusal):  # A full disk must not stop the device from starting.
                await store.write(lambda tx: tx.set(DEVICES, me, {"addresses": [*addresses]}))
        return addresses

    def _ensure_transport(self) -> Transport:
        self._transport = self._transport or self._make_transport()
        return self._transport

    async def _keep_dialling(self, peer: str, again: asyncio.Event) -> None:
        clock = self._context.clock
        while peer in self._context.others:
            again.clear()
            if peer not in self.sessions:
                try:
                    await self._dial(peer)
                except Refusal as refusal:
                    self.problems[peer] = None if isinstance(refusal, LinkDown) else refusal.message
            down_s = clock.monotonic() - self._down_since.setdefault(peer, clock.monotonic())
            pause_s = DIAL_PAUSE_MAX_S if peer in self.sessions else dial_pause_s(down_s)
            await clock.wait(again, pause_s * random.uniform(0.5, 1))
        del self._dialling[peer]

    async def _dial(self, peer: str) -> None:
        context, transport = self._context, self._ensure_transport()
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
        if not self._tasks.is_closing:
            await asyncio.wait([self._tasks.spawn(self._serve(link))])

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
            self._context.roster = await self._context.store.read(roster.load)
            return self._context.roster

    async def _run_session(self, link: Link, peer: str) -> None:
        session = Session(self._context, link, peer, self._on_progress)
        try:
            if existing := self.sessions.get(peer):
                # When both dial at once, both keep the lower id's link. Otherwise a new link means the old one is dead.
                dialled_by_lower = (existing.link.address is not None) == (self._context.presence.me < peer)
                crossed = (existing.link.address is None) != (link.address is None)
                if crossed and dialled_by_lower and session.began - existing.began < _CROSSING_S:
                    return
                existing.end()
            self.sessions[peer] = session
            self._context.presence.hear(peer)
            self._context.presence.catch_up.note_link(peer)
            await session.run()
        finally:
            self._forget_session(session)
            if self._tasks.is_closing:
                await self._close_link(session)
            else:  # The next dial waits neither for a dead link to close nor for the disk.
                self._tasks.spawn(self._close_link(session))

    def _forget_session(self, session: Session) -> None:
        peer = session.peer
        if self.sessions.get(peer) is session:
            del self.sessions[peer]
            self.problems[peer] = session.problem
            self._on_progress()
        if session.caught_up:  # One that fails at once does not reset the back-off.
            self._down_since.pop(peer, None)
            self._trusted_by.add(peer)
            if again := self._dialling.get(peer):
                again.set()

    async def _close_link(self, session: Session) -> None:
        await session.link.close()
        await self._save_peers({session.peer: session})

    async def _save_peers(self, sessions: dict[str, Session]) -> None:
        stored = {peer: peers.StoredPeer(self._context.presence.seen_at(peer)) for peer in self._context.others}
        for peer, session in sessions.items():
            stored[peer] = peers.StoredPeer(
                self._context.presence.seen_at(peer), session.confirmed, session.link.address
            )
        with contextlib.suppress(Refusal):
            await self._context.store.write(lambda tx: peers.save(tx, stored))
