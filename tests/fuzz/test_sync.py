"""What another device sends, well signed but with odd contents. `tests/spaces/sync` has frames damaged on the way."""

import contextlib

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutating import ODD_VALUES, altered, retyped
from tests.spaces.opening import NOTES, RUNS, fill, open_store
from tests.spaces.sync.nodes import key_of
from tests.support.generating import seeded
from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync import delta, envelope, handshake, messages, roster
from tickwell_spaces.sync.delta import START, Delta, Mark
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.sync.presence import Fault
from tickwell_spaces.sync.relay import cursor, notes
from tickwell_spaces.sync.relay.notes import MissingPiece, Wrapping
from tickwell_spaces.sync.relay.server import Entry, Names

ME, PEER, NEW = map(key_of, "abc")
STAMP = "0006651728988000000007"
ODD = [
    *ODD_VALUES,
    b"",
    b"\xff",
    bytes(32),
    2**64 - 1,
    float("nan"),
    "f",
    "f" * 22,
    msgpack.ExtType(1, b""),
    msgpack.Timestamp(0),
]
ADMISSIONS = [roster.admission(ME, key.public) for key in (ME, PEER)]
FRAMES = [statement.frame for statement in ADMISSIONS]
STATES = [
    (0, "n", 7, 1, None, {STAMP: ["a", "$b"]}, '{"a":[1,{"b":null}],"$b":"é"}'),
    (1, "r", 7, 2, None, {STAMP: ["ts", "job"]}, '{"ts":1.5,"job":"j"}'),
    (0, "gone", 7, 3, STAMP, {}, "{}"),
]
PAGE = Delta(START, Mark(7, 3), {7: 0}, [NOTES, RUNS], STATES, {7: 3})
INVITE = Invite(bytes(16), bytes(16), ["127.0.0.1:7002"], ["nats://127.0.0.1:4222"], bytes(16))
MESSAGES = [
    messages.SyncRequest(b"s", 1, Mark(2, 3), {4: 5}, 6),
    messages.Beat(b"s", 1, START, True, START, {"peer": 1.5}, 1.8e9),
    messages.SyncRequest(b"s", 1, Mark(2, 3), {4: 5}, 6, Mark(2, 9), "its disk is full"),
    messages.Beat(b"s", 1, START, True, START, {}, 1.8e9, Mark(2, 9), True, START, True, "full", {"p": Fault(1, "c")}),
    messages.Overtaking(PAGE, True, Mark(2, 3), True),
    messages.RemovalProof(FRAMES),
    messages.Welcome(ME.peer_id, FRAMES, PAGE, 3),
    messages.HandshakeResult("invite.used", "It was used."),
    handshake.Hello(ME.peer_id, b"certificate", FRAMES, b"proof", "laptop"),
    notes.Beat(1, b"c", [b"a"], 2, {"peer": 1.5}, 1.8e9),
    notes.Beat(1, b"c", [b"a"], 2, {"peer": 1.5}, 1.8e9, "its disk is full"),
    INVITE,
]


@pytest.fixture
async def store(tmp_path):
    async with open_store(tmp_path / "store.db") as opened:
        await opened.write(lambda tx: roster.begin(tx, ME.peer_id, ADMISSIONS))
        await fill(opened, {"n": {"a": 0}})
        yield opened


async def rehearse(store, work):
    """Checks that `work` is refused, or leaves a store whose records can be read, passed on and edited."""

    def checked(tx):
        with contextlib.suppress(BadInput):
            work(tx)
        assert ME.peer_id in roster.load(tx).devices or roster.load(tx).removal(ME.peer_id)
        cursor.load(tx)
        page = delta.read(tx, START, {})
        assert messages.decode(messages.encode(page)) == page
        for dataset in {*page.datasets} - {roster.STATEMENTS}:
            for theirs in list(tx.scan(dataset)):
                tx.set(dataset, theirs.id, dict.fromkeys(theirs.fields, "edited"))

    await store.write(lambda tx: tx.rehearse(lambda: checked(tx)))


@seeded(120)
@given(st.data(), st.sampled_from(MESSAGES))
def test_an_altered_message_is_refused_or_means_the_same_when_passed_on(data, message):
    with contextlib.suppress(BadInput):
        read = envelope.unpack(envelope.pack(data.draw(altered(message, ODD))), type(message))
        assert envelope.unpack(envelope.pack(read), type(message)) == read


@seeded(100)
@given(altered(PAGE, ODD))
async def test_an_altered_page_is_refused_or_leaves_a_store_that_works(store, page):
    await rehearse(store, lambda tx: delta.apply(tx, PEER.peer_id, envelope.unpack(envelope.pack(page), Delta)))


@seeded(60)
@given(st.booleans().flatmap(lambda is_urgent: altered(messages.Overtaking(PAGE, is_urgent, START), ODD)))
async def test_an_altered_overtaking_page_is_refused_or_leaves_a_store_that_works(store, message):
    def work(tx):
        delta.apply_overtaking(tx, PEER.peer_id, *envelope.unpack(envelope.pack(message), messages.Overtaking)[:3])

    await rehearse(store, work)


@seeded(60)
@given(
    st.sampled_from(["device", "recovery", "revoke"]).flatmap(
        lambda k: altered((k, NEW.public, ["*"], ME.peer_id), [*ODD, ME.public, PEER.public, NEW.peer_id])
    )
)
async def test_an_altered_statement_is_refused_or_leaves_a_roster_that_works(store, payload):
    def work(tx):
        roster.add(tx, [roster.read(envelope.sign(PEER, "roster", envelope.pack(payload)))])
        members = roster.load(tx)
        envelope.sending_key(ME, members.devices)
        for key in (ME, PEER, NEW):
            assert members.heir(key.peer_id) in (None, *members.devices)
            members.removal_proof(key.peer_id)

    await rehearse(store, work)


@seeded(50)
@given(st.data(), st.sampled_from([PEER, PEER, NEW, ME]))
async def test_an_altered_note_on_the_relay_is_refused_or_leaves_a_store_that_works(store, data, sender):
    sealed = envelope.SendingKey(sender, frozenset([ME.public]), for_sender=True).seal(messages.encode(PAGE))
    kind, note = data.draw(
        st.sampled_from([(0, (FRAMES, b"", {7: 3}, "sealed")), (1, (FRAMES, {7: 3})), (2, (FRAMES, "sealed"))])
    )
    note = [sealed if part == "sealed" else part for part in data.draw(altered(note, ODD))]
    frame = envelope.sign(sender, "relay", bytes([kind]) + envelope.pack(note))
    await rehearse(store, lambda tx: cursor.advance(tx, ME, Entry(1, frame), notes.read(frame), False))


@seeded(60)
@given(st.data(), st.lists(st.binary(min_size=1, max_size=400), min_size=1, max_size=3))
def test_pieces_that_are_lost_repeated_or_shuffled_never_make_a_frame_that_was_not_sent(data, frames):
    wrapping = Wrapping(Names(bytes(32)), 1_000)
    pieces = [piece for frame in frames for piece in wrapping.wrap(frame, 200)]
    assert [frame for piece in pieces if (frame := wrapping.unwrap(piece))] == frames
    for index in data.draw(st.lists(st.integers(0, len(pieces) - 1), max_size=12)):
        with contextlib.suppress(MissingPiece):
            assert wrapping.unwrap(pieces[index]) in (None, *frames)


@seeded(80)
@given(retyped([f"tickwell join {INVITE}", f"Here: '{INVITE}'. See you"]))
def test_a_mistyped_invite_is_refused_or_is_the_same_invite(text):
    try:
        assert Invite.read(text) == INVITE
    except BadInput as refusal:
        assert refusal.code == "invite.invalid"
