"""What a released device is sent. The expected bytes were written by tickwell 0.1.0."""

import pytest

from tests.spaces.sync.nodes import key_of
from tickwell_spaces.record import Dataset
from tickwell_spaces.sync import envelope, messages
from tickwell_spaces.sync.delta import Delta, Mark
from tickwell_spaces.sync.presence import Fault
from tickwell_spaces.sync.relay import notes

STATE = (0, "r", 2, 4, None, {"1": ["a"]}, '{"a":1}')
PAGE = Delta(Mark(2, 3), Mark(2, 4), {4: 5}, [Dataset("s", "o", "n")], [STATE], {2: 4})
PAGE_HEX = "969202039202048104059193a173a16fa16e919700a1720204c081a13191a161a77b2261223a317d810204"
REQUEST = messages.SyncRequest(b"s", 1, Mark(2, 3), {4: 5}, 6)
BEAT = messages.Beat(b"s", 1, Mark(2, 3), True, Mark(4, 5), {"p": 1.5}, 8.0)
MESSAGES = [
    (REQUEST, "0095c401730192020381040506"),
    (PAGE, "01" + PAGE_HEX),
    (BEAT, "0297c4017301920203c392040581a170cb3ff8000000000000cb4020000000000000"),
    (messages.RemovalProof([b"f"]), "039191c40166"),
    (messages.Welcome("p", [b"f"], PAGE, 7), f"0494a17091c40166{PAGE_HEX}07"),
    (messages.HandshakeResult("c", "m"), "0592a163a16d"),
]
NOTES = [
    (notes.Batch([b"f"], b"e", {2: 4}, b"s"), "009491c40166c40165810204c40173"),
    (notes.ResyncRequest([b"f"], {2: 4}), "019291c40166810204"),
    (notes.SealedRemovalProof([b"f"], b"s"), "029291c40166c40173"),
    (
        notes.Beat(1, b"c", [b"a"], 2, {"p": 1.5}, 8.0),
        "039601c4016391c401610281a170cb3ff8000000000000cb4020000000000000",
    ),
]


def kind(value):
    return type(value).__name__ if isinstance(value, tuple) else ""


@pytest.mark.parametrize(("message", "released"), MESSAGES, ids=kind)
def test_a_message_of_the_first_protocol_is_the_released_bytes(message, released):
    assert messages.encode(message, protocol=1).hex() == released
    assert messages.decode(bytes.fromhex(released)) == message


def test_what_the_second_protocol_adds_is_sent_on_it_alone():
    request = REQUEST._replace(urgent_mark=Mark(2, 9), fault="full")
    beat = messages.Beat(*BEAT[:7], Mark(2, 9), True, Mark(4, 9), True, "full", {"q": Fault(1, "stuck")})
    for whole, released in ((request, REQUEST), (beat, BEAT)):
        assert messages.encode(whole, protocol=1) == messages.encode(released, protocol=1)
        assert messages.decode(messages.encode(whole, protocol=2)) == whole


@pytest.mark.parametrize(("note", "released"), NOTES, ids=kind)
def test_a_note_on_the_relay_is_the_released_bytes(note, released):
    frame = notes.write(key_of("a"), note)
    assert envelope.verify(frame, "relay")[1].hex() == released
    assert notes.read(frame).note == note
