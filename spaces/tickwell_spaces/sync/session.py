"""Syncs with one peer over one link, in both directions.

Each side sends one request, and the other then pushes deltas as it writes, with a beat every two seconds. There is one
repair, whatever went wrong: a side that has been out of step for a while sends a new request.

Sending and hearing beats wait for no disk, so a slow query or a long write never makes a device look away.
"""

import asyncio
import contextlib
import secrets
from collections import deque
from collections.abc import Callable

from tickwell_spaces.errors import BadInput, DiskFull, Refusal
from tickwell_spaces.sync import delta, envelope, messages, roster
from tickwell_spaces.sync.catch_up import Stage
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.delta import Delta, Marks
from tickwell_spaces.sync.messages import Beat, Message, Overtaking, RemovalProof, SyncRequest
from tickwell_spaces.sync.sender import Sender
from tickwell_spaces.sync.timers import BEAT_S, SILENCE_S
from tickwell_spaces.sync.transport import Link, LinkDown
from tickwell_spaces.sync.window import BYTES_MIN
from tickwell_spaces.transaction import Transaction

_REQUEST_AGAIN_S = 5
_POLL_S = 1


class Session:
    def __init__(self, context: SyncContext, link: Link, peer: str, on_progress: Callable[[], None]) -> None:
        self.link, self.peer, self.began = link, peer, context.clock.monotonic()
        self.stage = Stage.WAITING
        """How much this device has of what the peer had when the session began."""
        self.is_passing_on = False
        """Whether the peer was in step with its other peers at its last beat, so this device has their records too."""
        self.confirmed: delta.Mark | None = None
        """How far the peer says that it has this device's rows."""
        self.clock_offset_s: float | None = None
        """How far the peer's clock is ahead of this one, less the time that its last beat took to arrive."""
        self._beat_now, self._request_now, self._ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._sender = Sender(context, link, peer, self._beat_now.set)
        self._context, self._on_progress = context, on_progress
        self._opener = envelope.Opener(context.key, peer)
        self._id, self._number = secrets.token_bytes(16), 0

        self._inbox: deque[tuple[Message, int]] = deque()
        """The messages that wait for the disk, or behind one that does, with their sizes.

        The first is being applied.
        """
        self._inbox_bytes, self._arrived, self._applied = 0, asyncio.Event(), asyncio.Event()
        self._received, self._last_beat, self._unconfirmed_bytes = Marks(), 0, 0
        self._heard, self._counted_bytes, self._in_step_at = context.clock.moment(), 0, self.began
        self._problem: str | None = None

    @property
    def caught_up(self) -> bool:
        return self.stage == Stage.CURRENT

    @property
    def problem(self) -> str | None:
        return self._problem or self._sender.problem

    @property
    def is_idle(self) -> bool:
        """Whether all that has arrived is applied, and all that the peer lacks is sent."""
        return not self._inbox and self._sender.is_idle

    @property
    def is_confirmed(self) -> bool:
        """Whether the peer has said that it holds all that was sent."""
        return self._sender.is_idle and self.confirmed == self._sender.sent.history

    def seek_confirmation(self) -> None:
        """Brings `confirmed` up to date soon, by a request: the beat that answers it covers all sent before it."""
        self._sender.when_idle(self._request_now.set)

    def beat(self) -> None:
        """Sends the next beat now."""
        self._beat_now.set()

    async def run(self) -> None:
        """Syncs until the link fails, the peer is removed, or `end` is called."""
        loops = (
            self._keep_receiving,
            self._keep_applying,
            self._keep_requesting,
            self._keep_beating,
            self._sender.run,
            self._watch_for_silence,
        )
        tasks = [asyncio.create_task(loop()) for loop in loops]
        try:
            with self._context.store.listening(self._sender.note):
                for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                    with contextlib.suppress(LinkDown):
                        task.result()
        except Refusal as refusal:
            self._problem = refusal.message
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def end(self) -> None:
        self._ended.set()

    async def _watch_for_silence(self) -> None:
        """Returns when the link has been silent for too long.

        A page that is still crossing a slow link is not silence.
        """
        clock, inbox_bytes_max = self._context.clock, self._context.store.layout.bounds.sync_frame_bytes_max
        while not self._ended.is_set():
            is_arriving = self.link.received_bytes > self._counted_bytes
            self._counted_bytes = self.link.received_bytes
            if is_arriving or self._inbox_bytes > inbox_bytes_max:
                self._hear()
            if is_arriving and not self.caught_up:
                self._context.presence.catch_up.note_backlog(self.peer)
            if is_arriving or self._inbox:
                self._in_step_at = clock.monotonic()
            if clock.age_s(self._heard) >= SILENCE_S:
                return
            if clock.monotonic() - self._in_step_at > _REQUEST_AGAIN_S:
                self._in_step_at = clock.monotonic()
                self._request_now.set()
            await clock.wait(self._ended, _POLL_S)

    async def _keep_receiving(self) -> None:
        bytes_max = self._context.store.layout.bounds.sync_frame_bytes_max
        with contextlib.suppress(LinkDown):
            while True:
                await self._inbox_down_to(bytes_max)
                frame = await self.link.receive()
                self._counted_bytes = self.link.received_bytes
                try:
                    if len(frame) > bytes_max:
                        raise envelope.refused("it is too large")
                    self._receive(messages.decode(self._opener.open(frame)), len(frame))
                except BadInput as refusal:
                    self._problem = refusal.message
        await self._inbox_down_to(0)  # The peer's last messages may be its last writes, or a removal proof.

    async def _inbox_down_to(self, size: int) -> None:
        while self._inbox_bytes > size:
            self._applied.clear()
            await self._applied.wait()

    def _receive(self, message: Message, size: int) -> None:
        """Handles what needs no disk, and queues the rest."""
        context, previous = self._context, self._sender.request
        match message:
            case SyncRequest() if (
                not previous or previous.session != message.session or previous.number < message.number
            ):
                # The fault is noted before the answer, so that no fire is taken over that the answer does not show.
                if message.fault != context.presence.fault(self.peer):
                    context.presence.hear(self.peer, message.fault)
                self._sender.answer(message)
                if not previous:
                    self._beat_now.set()
                if not self._inbox:
                    return
            case Beat() if message.session == self._id and message.number > self._last_beat:
                self._last_beat, self.confirmed = message.number, message.received
                self.clock_offset_s = message.wall - context.clock.now()
                self._sender.confirm(Marks(message.received, message.urgent_received))
                self._hear(message.fault)
                members = context.roster.devices.keys() - {context.key.peer_id}
                context.presence.hear_of(
                    {peer: age_s for peer, age_s in message.heard.items() if peer in members},
                    {peer: fault for peer, fault in message.faults.items() if peer in members},
                )
            case Delta() | Overtaking() | RemovalProof():
                pass
            case _:
                return
        self._inbox.append((message, size))
        self._inbox_bytes += size
        self._arrived.set()

    def _hear(self, fault: str | None = None) -> None:
        self._heard = self._context.clock.moment()
        self._context.presence.hear(self.peer, fault)

    async def _keep_applying(self) -> None:
        while True:
            self._arrived.clear()
            while self._inbox:
                message, size = self._inbox[0]
                try:
                    await self._apply(message, size)
                except BadInput as refusal:
                    self._problem = refusal.message
                except (
                    DiskFull
                ) as refusal:  # A new link would fare no better. It is out of step, and will send a request.
                    self._problem, self.stage = refusal.message, Stage.WAITING
                self._inbox.popleft()
                self._inbox_bytes -= size
                self._applied.set()
            await self._arrived.wait()

    async def _apply(self, message: Message, size: int) -> None:
        context = self._context
        match message:
            case Delta() | Overtaking():
                await self._apply_page(message, size)
            case SyncRequest():  # The beat that answered it could not yet confirm the pages before it.
                self._beat_now.set()
            case Beat():
                if Marks(message.sent, message.urgent_sent) == self._received:
                    self._apply_beat_in_step(message)
                self._on_progress()
            case RemovalProof():
                statements = [roster.read(frame) for frame in message.statements]
                await context.store.write(lambda tx: roster.add(tx, statements if self._is_member(tx) else ()))

    async def _apply_page(self, message: Delta | Overtaking, size: int) -> None:
        page, is_urgent = (message, False) if isinstance(message, Delta) else (message.delta, message.is_urgent)
        is_last = page.vector is not None and not (
            isinstance(message, Overtaking) and (is_urgent or message.is_passed_on)
        )
        catch_up = self._context.presence.catch_up

        def work(tx: Transaction) -> Marks | None:
            if not self._is_member(tx):
                return None
            # This must precede the commit, or the sender would take these records for ones that the peer lacks.
            self._sender.note_held(page.vector or {})
            if isinstance(message, Delta):
                fits = delta.apply(tx, self.peer, page)
            else:
                fits = delta.apply_overtaking(tx, self.peer, *message[:3])
            if fits and not is_last:  # This too must precede the commit, which wakes whoever reads the records.
                catch_up.note_backlog(self.peer, overtakes=is_urgent)
            return delta.marks_of(tx, self.peer) if fits else None

        if not (marks := await self._context.store.write(work)):
            return
        self._received, self._unconfirmed_bytes = marks, self._unconfirmed_bytes + size
        if page.upto != page.after:
            self._hear()
            self._in_step_at, self._problem = self._context.clock.monotonic(), None
        if is_last:
            catch_up.note_drained(self.peer)
        if self._unconfirmed_bytes >= BYTES_MIN // 2:  # The peer's window waits for this to be confirmed.
            self._beat_now.set()

    def _apply_beat_in_step(self, beat: Beat) -> None:
        self._in_step_at, self._problem = self._context.clock.monotonic(), None
        self.is_passing_on = beat.drained and (beat.is_current or self.link.protocol < 2)
        if beat.drained and (beat.is_current or not self.caught_up):
            self._context.presence.catch_up.note_drained(self.peer)
        if beat.drained and not self.caught_up:
            self._beat_now.set()
        self.stage = max(self.stage, Stage.CURRENT if beat.drained else Stage.INFORMED if beat.informed else self.stage)

    def _is_member(self, tx: Transaction) -> bool:
        return self._context.shares_account(tx, self.peer)

    async def _keep_requesting(self) -> None:
        context = self._context
        while True:
            await context.store.flush()  # An earlier session's last page may still be on its way to the disk.
            self._received, held = await context.store.read(lambda s: (delta.marks_of(s, self.peer), delta.vector(s)))
            history, urgent = self._received
            request = SyncRequest(
                self._id,
                self._next_number(),
                history,
                held,
                context.store.writer_id,
                urgent,
                context.presence.own_fault,
            )
            await self._sender.send_message(request)[1]
            await self._request_now.wait()
            self._request_now.clear()

    async def _keep_beating(self) -> None:
        """Sends beats. The first protocol cannot report a fault, so a peer that speaks it is told by silence."""
        context, sender = self._context, self._sender
        while True:
            self._beat_now.clear()
            if sender.request and (self.link.protocol >= 2 or not context.presence.own_fault):
                self._unconfirmed_bytes = 0
                await sender.send_message(self._next_beat(sender.request))[1]
            sender.flush()
            await context.clock.wait(self._beat_now, BEAT_S)

    def _next_beat(self, request: SyncRequest) -> Beat:
        presence, sender = self._context.presence, self._sender
        return Beat(
            session=request.session,
            number=self._next_number(),
            sent=sender.sent.history,
            drained=sender.drained,
            received=self._received.history,
            heard=presence.hearsay(),
            wall=self._context.clock.now(),
            urgent_sent=sender.sent.urgent,
            informed=sender.informed,
            urgent_received=self._received.urgent,
            is_current=sender.is_idle and not presence.catch_up.has_backlog(but=self.peer),
            fault=presence.own_fault,
            faults=presence.faults(),
        )

    def _next_number(self) -> int:
        self._number += 1
        return self._number
