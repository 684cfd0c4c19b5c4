"""The sending half of a session. It answers the peer's request with pages, and pushes more as the store is written.

Where the peer lacks more than a page, the urgent datasets go first, under a mark of their own. The history that follows
leaves out what went ahead.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from tickwell_spaces.errors import Damaged
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import delta, envelope, messages, roster
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.delta import Delta, Marks, Vector
from tickwell_spaces.sync.messages import Message, Overtaking, RemovalProof, SyncRequest
from tickwell_spaces.sync.roster import Roster
from tickwell_spaces.sync.transport import Link
from tickwell_spaces.sync.window import Window
from tickwell_spaces.transaction import Change


class _NextPage(NamedTuple):
    members: Roster
    page: Delta | None
    """None if the peer is no longer a member."""
    is_urgent: bool = False
    is_overtaken: bool = False
    """Whether it is a page of history that leaves out what went ahead."""


class Sender:
    def __init__(self, context: SyncContext, link: Link, peer: str, on_stage_change: Callable[[], None]) -> None:
        """`on_stage_change` is called when the peer should be told of `informed` or `drained` at once."""
        self.request: SyncRequest | None = None
        self.sent = Marks()
        self.informed = self.drained = False
        """Whether all that this device had at the request has been sent: of the urgent datasets, and of everything."""
        self.problem: str | None = None
        self._context, self._link, self._peer, self._on_stage_change = context, link, peer, on_stage_change
        self._peer_vector: Vector = {}
        self._sent_vector: Vector = {}
        self._on_idle: Callable[[], None] | None = None
        self._window, self._wake, self._key_sent = Window(), asyncio.Event(), object()
        self._must_push = self._has_unsent = self._is_pushing = self._urgent_is_next = False

    @property
    def is_idle(self) -> bool:
        """Whether all that the peer lacks has been sent."""
        return self.drained and not self._must_push and not self._is_pushing

    def answer(self, request: SyncRequest) -> None:
        self.request, self.sent, self._sent_vector = request, Marks(request.mark, request.urgent_mark), {}
        self._peer_vector = request.vector | {request.writer_id: 2**63}
        self.informed = self.drained = self._urgent_is_next = False
        self._window.forget_sent()
        self._request_push()

    def confirm(self, received: Marks) -> None:
        self._window.confirm(received, self._context.clock.monotonic())
        self._wake.set()

    def note_held(self, vector: Vector) -> None:
        """Notes that the peer holds these states, so that they are not sent to it."""
        self._peer_vector = delta.joined(self._peer_vector, vector)

    def note(self, changes: list[Change]) -> None:
        """Pushes a commit's changes. Those that the peer already has, such as its own writes, wait for `flush`."""
        self._has_unsent = True
        if any(change.counter > self._peer_vector.get(change.writer_id, 0) for change in changes):
            self._request_push()

    def when_idle(self, callback: Callable[[], None]) -> None:
        self._on_idle = callback
        self._wake.set()

    def flush(self) -> None:
        if self._has_unsent:
            self._request_push()

    async def run(self) -> None:
        """Sends pages until the peer is no longer a member, and has been told so."""
        answered = None
        while True:
            self._wake.clear()
            if self._on_idle and self.is_idle:
                self._on_idle()
                self._on_idle = None
            if not (self.request and self._must_push) or self._window.is_full:
                await self._wake.wait()
            elif answered is not self.request:
                answered = self.request
                await self._context.store.flush()  # A write that still took the peer for away belongs in the answer.
            elif not await self._push(self.request):
                return

    def send_message(self, message: Message, members: Roster | None = None) -> tuple[int, Awaitable[None]]:
        """Seals a message for the present members. Returns its size, and what to await to send it."""
        key = envelope.sending_key(self._context.key, (members or self._context.roster).devices)
        with_key, self._key_sent = key is not self._key_sent or not isinstance(message, Delta | Overtaking), key
        frame = key.seal(messages.encode(message, self._link.protocol), with_key)
        return len(frame), self._link.send(frame)

    def _request_push(self) -> None:
        self._must_push = True
        self._wake.set()

    async def _push(self, request: SyncRequest) -> bool:
        """Sends one page. Returns False if the peer is no longer a member."""
        self._must_push = self._has_unsent = False
        terms = (
            self.sent,
            self._peer_vector,
            self._window.page_bytes(self._context.clock.monotonic()),
            self._urgent_is_next,
        )
        self._is_pushing = True
        try:
            next_page = await self._context.store.read(lambda snapshot: self._read_next_page(snapshot, *terms))
        except Damaged as refusal:  # Nothing past the damage can be sent, by this link or a new one.
            self.problem, self.drained = refusal.message, False
            return True
        finally:
            self._is_pushing = False
        self.problem = None
        if not next_page.page:
            await self._send_removal_proof(next_page.members)
        elif request is self.request:
            await self._send_page(next_page, next_page.page)
        return bool(next_page.page)

    def _read_next_page(
        self, snapshot: Snapshot, sent: Marks, theirs: Vector, size: int, urgent_is_next: bool
    ) -> _NextPage:
        members = roster.load(snapshot)
        if not self._context.shares_account(snapshot, self._peer):
            return _NextPage(members, None)
        if not urgent_is_next:
            page = delta.read(snapshot, sent.history, theirs, size, sent.urgent)
            is_overtaken = delta.position(snapshot, sent.urgent) > delta.position(snapshot, sent.history)
            # History goes no further than the urgent datasets have, unless this page ends it.
            is_behind = delta.position(snapshot, page.upto) <= delta.position(snapshot, sent.urgent)
            if page.vector is not None or is_behind or self._link.protocol < 2:
                return _NextPage(members, page, is_overtaken=is_overtaken)
        return _NextPage(
            members, delta.read_urgent(snapshot, sent, theirs, size, self._context.clock.now()), is_urgent=True
        )

    async def _send_page(self, next_page: _NextPage, page: Delta) -> None:
        before, stage_before, is_last = self.sent, (self.informed, self.drained), page.vector is not None
        message: Message
        if next_page.is_urgent:
            self.sent, self.informed = before._replace(urgent=page.upto), self.informed or is_last
            message = Overtaking(page, True, before.history)
        else:
            self.sent = before._replace(history=page.upto)
            if page.vector is not None:
                changed = {
                    writer_id: counter
                    for writer_id, counter in page.vector.items()
                    if self._sent_vector.get(writer_id) != counter
                }
                self._sent_vector, page = page.vector, page._replace(vector=changed)
                self.informed = self.drained = True
            is_passed_on = bool(page.states) and self._context.presence.catch_up.is_overtaken(but=self._peer)
            message = (
                Overtaking(page, False, before.urgent, is_passed_on) if next_page.is_overtaken or is_passed_on else page
            )
        # In a long transfer the two kinds alternate, so that a new edit of a trigger overtakes it too.
        self._urgent_is_next = self._link.protocol >= 2 and not is_last
        self._must_push |= next_page.is_urgent or not is_last
        if stage_before != (self.informed, self.drained):
            self._on_stage_change()
        if self.sent != before or page.vector:
            size, sending = self.send_message(message, next_page.members)
            self._window.note_sent(self.sent, size, self._context.clock.monotonic())
            await sending

    async def _send_removal_proof(self, members: Roster) -> None:
        if removal_proof := members.removal_proof(self._peer):
            key = envelope.SendingKey(
                self._context.key, frozenset([members.admission_chain(self._peer)[-1].public_key])
            )
            await self._link.send(
                key.seal(messages.encode(RemovalProof([statement.frame for statement in removal_proof])))
            )
