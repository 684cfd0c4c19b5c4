"""One real session, with the test playing the peer."""

import asyncio

import pytest

from tests.spaces.opening import BOUNDS, NOTES, TRIGGERS, fill
from tests.spaces.sync.nodes import contents, key_of, limit_pages
from tests.support.clock import FakeClock
from tests.support.rest import rest, stalled
from tests.support.waiting import until
from tickwell_spaces.errors import Damaged
from tickwell_spaces.sync import delta, envelope, messages, roster
from tickwell_spaces.sync.context import SyncContext
from tickwell_spaces.sync.delta import START, Delta, Mark
from tickwell_spaces.sync.messages import Beat, Overtaking, RemovalProof, SyncRequest
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.sync.session import Session
from tickwell_spaces.sync.timers import BEAT_S, SILENCE_S
from tickwell_spaces.sync.window import FIRST_BYTES

ME, PEER, THIRD = map(key_of, ["me", "peer", "third"])
WRITER = 7


class Puppet:
    """The session's link, and the far end of it."""

    peer, address, protocol, received_bytes = PEER.peer_id, None, 2, 0

    def __init__(self):
        self.clock, self.inbound, self.heard = FakeClock(), asyncio.Queue(), []
        self._opener, self._number = envelope.Opener(PEER, ME.peer_id), 0

    async def send(self, frame):
        self.heard.append(messages.decode(self._opener.open(frame)))

    async def receive(self):
        frame = await self.inbound.get()
        self.received_bytes += len(frame)
        return frame

    async def say(self, message):
        """Sends a message, and waits until the session has dealt with it."""
        self.inbound.put_nowait(message if isinstance(message, bytes) else sealed(message))
        await rest()

    async def beat(self, sent=START, received=START, **fields):
        request, self._number = self.all(SyncRequest)[0], self._number + 1
        await self.say(Beat(request.session, self._number, sent, True, received, {}, 0, **fields))

    async def keep_beating(self, seconds, **fields):
        for _ in range(0, seconds, BEAT_S):
            await self.beat(**fields)
            await self.clock.spend(BEAT_S)

    def all(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    def ids(self):
        pages = [getattr(message, "delta", message) for message in self.all(Delta | Overtaking)]
        return [state[1] for page in pages for state in page.states if page.datasets[state[0]] == NOTES]


def sealed(message, by=PEER, to=ME):
    return envelope.SendingKey(by, frozenset([to.public])).seal(messages.encode(message))


def page(seq, record_id, text="x"):
    state = (0, record_id, WRITER, seq, None, {"1": ["text"]}, f'{{"text":"{text}"}}')
    return Delta(Mark(WRITER, seq - 1) if seq > 1 else START, Mark(WRITER, seq), {}, [NOTES], [state], {WRITER: seq})


@pytest.fixture
async def puppet(store):
    await store.write(
        lambda tx: roster.begin(tx, ME.peer_id, [roster.admission(ME, k.public) for k in (ME, PEER, THIRD)])
    )
    puppet = Puppet()
    puppet.presence = Presence(ME.peer_id, puppet.clock, BOUNDS.reachable_seconds)
    context = SyncContext(store, ME, puppet.clock, puppet.presence, await store.read(roster.load))
    puppet.session = Session(context, puppet, PEER.peer_id, lambda: None)
    puppet.running = asyncio.create_task(puppet.session.run())
    await puppet.say(SyncRequest(b"theirs", 1, START, {}, WRITER))
    await until(lambda: puppet.all(Beat))
    yield puppet
    puppet.session.end()
    await puppet.running


@pytest.mark.limit("sync_frame_bytes_max")
@pytest.mark.parametrize(
    ("frame", "problem"),
    [
        (sealed(page(1, "bad"), by=THIRD), "another device signed it"),
        (b"\x01" + PEER.public + sealed(page(1, "bad"), by=THIRD)[33:], "signature is wrong"),
        (sealed(page(1, "bad"), to=THIRD), "not sealed for this device"),
        (sealed(page(1, "bad"))[:-1], "signature is wrong"),
        (b"", "signature is wrong"),
        (sealed(page(1, "bad", "x" * BOUNDS.sync_frame_bytes_max)), "too large"),
        (b"\x02" + sealed(page(1, "bad"))[1:], "newer tickwell"),
        (envelope.sign(PEER, "sync", b"junk"), "malformed"),
        (sealed(page(1, "bad", '"')), "malformed"),
        (sealed(RemovalProof([b"\x01junk"])), "signature is wrong"),
    ],
    ids=[
        "third",
        "forged",
        "misaddressed",
        "truncated",
        "empty",
        "oversized",
        "newer",
        "junk",
        "bad-json",
        "bad-removal-proof",
    ],
)
async def test_a_bad_frame_is_refused_without_harm_and_sync_goes_on(store, puppet, frame, problem):
    await puppet.say(frame)
    assert problem in puppet.session.problem
    assert not puppet.presence.reachable(PEER.peer_id)

    await puppet.say(page(1, "good"))
    assert list(await contents(store)) == ["good"]
    assert puppet.session.problem is None


async def test_a_replayed_page_neither_revives_a_record_nor_shows_the_peer_alive(store, puppet):
    await puppet.say(frame := sealed(page(1, "one")))
    await store.write(lambda tx: tx.delete(NOTES, "one"))
    puppet.presence.wake()
    await puppet.say(frame)
    assert await contents(store) == {}
    assert not puppet.presence.reachable(PEER.peer_id)


async def test_only_a_fresh_beat_of_this_session_shows_the_peer_alive(puppet):
    beat = Beat(puppet.all(SyncRequest)[0].session, 1, START, True, START, {THIRD.peer_id: 1, "stranger": 1}, 0)
    await puppet.say(beat._replace(session=b"an older one"))
    assert (puppet.presence.hearsay(), puppet.session.caught_up) == ({}, False)

    await puppet.say(beat)
    assert (set(puppet.presence.hearsay()), puppet.session.caught_up) == ({PEER.peer_id, THIRD.peer_id}, True)

    puppet.presence.wake()
    await puppet.say(beat)
    assert puppet.presence.hearsay() == {}


async def test_after_a_lost_page_it_asks_again_from_its_mark(store, puppet):
    await puppet.say(page(1, "one"))
    await puppet.say(page(3, "three"))
    assert list(await contents(store)) == ["one"]
    await puppet.keep_beating(6, sent=Mark(WRITER, 3))
    assert [request.mark for request in puppet.all(SyncRequest)] == [START, Mark(WRITER, 1)]


async def test_it_pushes_its_own_writes_at_once_and_never_the_peers(store, puppet):
    await puppet.say(page(1, "theirs"))
    await fill(store, {"ours": {"n": 1}})
    assert await until(puppet.ids) == ["ours"]


async def test_a_full_disk_keeps_the_link_and_the_page_is_asked_for_again(store, puppet):
    await puppet.beat()
    await limit_pages(store, 1)
    await puppet.say(long := page(1, "long", "x" * 100_000))
    assert "disk is full" in puppet.session.problem and not puppet.session.caught_up
    await limit_pages(store, 2**30)
    await puppet.keep_beating(6, sent=long.upto)
    assert len(puppet.all(SyncRequest)) == 2
    await puppet.say(long)
    assert (list(await contents(store)), puppet.session.problem) == (["long"], None)


async def test_a_record_that_cannot_be_read_keeps_the_link_and_stays_a_problem(store, puppet, monkeypatch):
    def damaged(*_):
        raise Damaged

    monkeypatch.setattr(delta, "read", damaged)
    await fill(store, {"ours": {"n": 1}})
    await until(lambda: puppet.session.problem)
    await puppet.say(page(1, "theirs"))
    assert "damaged" in puppet.session.problem and list(await contents(store)) == ["ours", "theirs"]


async def test_a_peer_that_never_reads_is_owed_one_page_and_holds_up_no_write(store, puppet):
    async def never(frame):
        unread.append(frame)
        await asyncio.Event().wait()

    unread, puppet.send = [], never
    for number in range(20):
        await fill(store, {f"n{number}": {"text": "x" * 100_000}})
    await puppet.clock.run_until(puppet.running.done, SILENCE_S + 1)
    assert 0 < sum(map(len, unread)) < 110_000


async def test_no_more_than_a_window_is_sent_until_the_peer_confirms_it(store, puppet):
    await fill(store, {f"n{number}": {"text": "x" * 1_000} for number in range(300)})
    await puppet.keep_beating(4)
    assert FIRST_BYTES // 2 < 1_000 * (before := len(puppet.ids())) < 2 * FIRST_BYTES
    last = puppet.all(Beat)[-1]
    await puppet.beat(received=last.sent, urgent_received=last.urgent_sent)
    assert before < len(puppet.ids()) < 300


async def test_it_seeks_confirmation_only_after_its_last_page(store, puppet):
    await fill(store, {"ours": {"n": 1}})
    puppet.session.seek_confirmation()
    await rest()
    assert [type(message) for message in puppet.heard[-2:]] == [Delta, SyncRequest]


async def test_a_request_is_answered_with_word_of_all_the_pages_before_it(store, puppet):
    async with stalled(store.write):
        for message in (*(page(seq, f"n{seq}") for seq in range(1, 6)), SyncRequest(b"theirs", 2, START, {}, WRITER)):
            await puppet.say(message)
    await rest()
    assert puppet.all(Beat)[-1].received == Mark(WRITER, 5)


async def test_a_silent_peer_ends_the_session(puppet):
    await puppet.clock.run_until(puppet.running.done)
    assert puppet.clock.monotonic() == pytest.approx(SILENCE_S)


async def test_bytes_of_an_unfinished_frame_count_as_life_and_are_no_reason_to_ask_again(puppet):
    for _ in range(2 * BOUNDS.reachable_seconds):
        puppet.received_bytes += 100
        await puppet.clock.spend(1)
    await rest()
    assert puppet.presence.reachable(PEER.peer_id) and not puppet.running.done() and len(puppet.all(SyncRequest)) == 1
    await puppet.clock.run_until(puppet.running.done, SILENCE_S + 1)


async def test_on_the_first_protocol_a_fault_is_told_by_silence(puppet):
    puppet.protocol, puppet.presence.own_fault = 1, "its disk is full"
    before = len(puppet.all(Beat))
    await puppet.keep_beating(3 * BEAT_S)
    assert len(puppet.all(Beat)) == before
    puppet.presence.own_fault = ""
    await puppet.keep_beating(BEAT_S)
    assert len(puppet.all(Beat)) > before


async def test_on_the_first_protocol_nothing_overtakes(store, puppet):
    puppet.protocol = 1
    await fill(store, backlog := {f"n{number}": {"text": "x" * 1_000} for number in range(100)})
    await fill(store, {"urgent": {"n": 1}}, TRIGGERS)
    for _ in range(10):
        await puppet.beat(received=puppet.all(Delta)[-1].upto)
    assert puppet.all(Overtaking) == []
    assert [state[1] for page in puppet.all(Delta) for state in page.states][-101:] == [*backlog, "urgent"]


async def test_a_revoked_peer_gets_the_proof_and_nothing_else_and_its_pages_are_not_taken(store, puppet):
    def revoke(tx):
        roster.add(tx, [roster.load(tx).revocation(ME, PEER.peer_id, ME.peer_id)])
        tx.set(NOTES, "after", {"n": 1})

    counter = (await store.read(roster.load)).revocation(PEER, ME.peer_id, PEER.peer_id)
    await puppet.say(
        SyncRequest(b"theirs", 2, START, {store.writer_id: 2**62}, WRITER)
    )  # So that no write seems urgent.
    await store.write(revoke)
    await puppet.say(RemovalProof([counter.frame]))
    await puppet.say(page(1, "late"))
    puppet.inbound.put_nowait(sealed(SyncRequest(b"theirs", 3, START, {}, WRITER)))
    await until(puppet.running.done)

    assert puppet.ids() == []
    assert [roster.read(frame).kind for frame in puppet.heard[-1].statements] == ["device", "revoke"]
    assert list(await contents(store)) == ["after"]
    assert ME.peer_id in (await store.read(roster.load)).devices
