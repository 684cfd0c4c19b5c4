import contextlib

import nacl.secret
import nacl.signing
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spaces import strategies
from tests.spaces.sync.nodes import key_of
from tests.support.generating import seeded
from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync import envelope, messages
from tickwell_spaces.sync.delta import START
from tickwell_spaces.sync.envelope import Opener, SendingKey

A, B, C = map(key_of, "abc")

SIGNED = bytes.fromhex(
    "01dc7980ff0a3efa5b2f6cf4e20aaa20467c01d37a5c1472d3520ec329557024f0329028ff7c4a2059c3e5cd4b9574f4608ea5d334ada608"
    "a055c01e893b9bfb0f8d66f76d86e5c60024a34a6c8249a6da065a69f66ca303bd4318622ace914b0068656c6c6f"
)
SEALED_FOR_B = bytes.fromhex(
    "01dc7980ff0a3efa5b2f6cf4e20aaa20467c01d37a5c1472d3520ec329557024f045700cfeb48af2d6f4fe3491f75afe3d0d3e3f27f73df5"
    "c9a2d8d68e4561a0160c6fc7d7e6b1765eb1f5f9ac6cf884632dfbdd3432dd20fbc7032562044e660f93c40877e040fac07e531491c45069"
    "abf79e990cdd5c213266f887a86a778a9abbf12b74623e169b884cee26db73f1684399be8437099cd8729c844bcdd8a634c68c5a284ab4d7"
    "2994b09d8a871f4be4b42d26acd8ca2d8773b0937fca86c42deae6eb5dba9a465ecbb6c01c2bc6ffb4fb20d0d637123c0d0f2e157890b835"
    "a1531de43e6eb16b0a241a734f5d"
)


def damaged(frame):
    yield from (frame[:length] for length in range(len(frame)))
    for place in range(len(frame)):
        for bits in (0x01, 0x80):
            yield frame[:place] + bytes([frame[place] ^ bits]) + frame[place + 1 :]
    yield frame + b"\0"


def sending(*recipients):
    return envelope.sending_key(A, {key.peer_id: key.public for key in (A, *recipients)})


def test_a_signed_frame_is_always_the_same_bytes():
    assert envelope.sign(A, "sync", b"hello") == SIGNED
    assert envelope.verify(SIGNED, "sync") == (A.public, b"hello")
    nacl.signing.VerifyKey(SIGNED[1:33]).verify(b"tickwell sync\0\x01hello", SIGNED[33:97])


def test_an_envelope_of_the_first_version_still_opens():
    assert Opener(B, A.peer_id).open(SEALED_FOR_B) == b"hello"


@pytest.mark.parametrize("purpose", ["knock", "roster", "syn", "sync\0", ""])
def test_a_frame_verifies_for_no_other_purpose(purpose):
    with pytest.raises(BadInput, match="signature is wrong"):
        envelope.verify(SIGNED, purpose)


def test_every_truncation_and_flipped_bit_of_a_frame_is_refused():
    for frame in damaged(SIGNED):
        with pytest.raises(BadInput):
            envelope.verify(frame, "sync")


def test_damaged_envelopes_are_refused_and_leave_the_opener_working():
    opener = Opener(B, A.peer_id)
    for frame in damaged(SEALED_FOR_B):
        with pytest.raises(BadInput):
            opener.open(frame)
    assert opener.open(SEALED_FOR_B) == b"hello"


def test_an_envelope_that_was_damaged_before_it_was_signed_is_refused():
    key_id, boxes, sealed = envelope.unpack(
        envelope.verify(SEALED_FOR_B, "sync").payload, tuple[bytes, list[bytes], bytes]
    )
    payloads = [(key_id, boxes, each) for each in damaged(sealed)]
    payloads += [(key_id, [each], sealed) for each in damaged(boxes[0])]
    payloads += [(key_id, [envelope.seal_to(B.public, bytes(size))], sealed) for size in (0, 31, 33)]
    for payload in payloads:
        with pytest.raises(BadInput):
            Opener(B, A.peer_id).open(envelope.sign(A, "sync", envelope.pack(payload)))


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(BadInput, match="Upgrade this one") as refusal:
        envelope.verify(bytes([envelope.VERSION + 1]) + SIGNED[1:], "sync")
    assert refusal.value.code == "sync.newer_version"


def test_an_envelope_opens_only_for_its_recipients_and_does_not_name_them():
    frame = sending(B).seal(b"a private note")
    assert Opener(B, A.peer_id).open(frame) == b"a private note"
    with pytest.raises(BadInput, match="not sealed for this device"):
        Opener(C, A.peer_id).open(frame)
    assert not any(part in frame for part in (b"private", B.public, bytes.fromhex(B.peer_id)))


def test_a_recipient_cannot_pass_off_an_envelope_as_its_own_or_the_senders():
    resigned = envelope.sign(C, "sync", envelope.verify(sending(B, C).seal(b"hello"), "sync").payload)
    with pytest.raises(BadInput, match="another device signed it"):
        Opener(B, A.peer_id).open(resigned)
    with pytest.raises(BadInput, match="does not decrypt"):
        Opener(B, C.peer_id).open(resigned)


def test_an_envelope_without_its_key_opens_only_after_one_with_it():
    key, opener = SendingKey(A, frozenset([B.public])), Opener(B, A.peer_id)
    with pytest.raises(BadInput):
        opener.open(key.seal(b"early", with_key=False))
    opener.open(key.seal(b"first"))
    assert opener.open(key.seal(b"later", with_key=False)) == b"later"


def test_a_change_of_roster_rotates_the_key():
    def parts(frame):
        return envelope.unpack(envelope.verify(frame, "sync").payload, tuple[bytes, list[bytes], bytes])

    def secrets(key, frame):
        return {secret for box in parts(frame)[1] if (secret := envelope.unseal(key, box))}

    before, after = sending(B, C).seal(b"before"), sending(B).seal(b"after")
    (kept,) = secrets(C, before)
    assert nacl.secret.Aead(kept).decrypt(parts(before)[2], A.public) == b"before"
    assert secrets(B, sending(C, B).seal(b"again")) == {kept}
    assert secrets(C, after) == set()
    assert secrets(B, after).isdisjoint({kept})


scalars = st.sampled_from([None, True, 0, 1, -1, 2**63, 1.5, float("nan"), "", "a", b"", b"\xff", [], {}, START])
junk = strategies.nested(scalars, st.sampled_from(["a", "session", 0, b"k"]))


@seeded(300)
@given(kind=st.integers(0, 6), body=st.lists(junk, max_size=6).map(envelope.pack) | st.binary(max_size=12))
def test_a_sealed_message_that_is_malformed_is_refused_and_nothing_else(kind, body):
    opened = Opener(B, A.peer_id).open(sending(B).seal(bytes([kind]) + body))
    with contextlib.suppress(BadInput):
        message = messages.decode(opened)
        assert messages.decode(messages.encode(message)) == message


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x06\x90",
        b"\x03" + b"\x91" * 5_000,
        b"\x03\x91\xdd\xff\xff\xff\xff",
        b"\x05\x81\x90\x00",
        b"\x05\x90\x00",
    ],
    ids=["empty", "unknown kind", "deep", "four billion items", "a list as a key", "trailing bytes"],
)
def test_msgpack_that_could_hurt_its_reader_is_refused(data):
    with pytest.raises(BadInput):
        messages.decode(data)
