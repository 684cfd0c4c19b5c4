"""What every transport must do. To test another, add it to TRANSPORTS."""

import asyncio
import contextlib

import pytest

from tests.spaces.opening import BOUNDS
from tests.spaces.sync.ends import End
from tests.spaces.sync.nodes import direct
from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync.transport import Address, LinkDown

TRANSPORTS = [direct]


@pytest.fixture(params=TRANSPORTS)
async def ends(request):
    async with End("listener", request.param) as listener, End("caller", request.param) as caller:
        await listener.listen()
        yield listener, caller


@pytest.fixture
async def links(ends):
    listener, caller = ends
    listener.transport.trust(caller.id, caller.transport.credential)
    return await caller.dial(listener), await listener.accepted.get()


async def test_each_end_of_a_link_knows_the_other_and_who_dialled(ends, links):
    (listener, caller), (dialled, accepted) = ends, links
    assert (dialled.peer, accepted.peer) == (listener.id, caller.id)
    assert dialled.address in listener.addresses
    assert accepted.address is None


async def test_frames_of_any_allowed_size_arrive_whole_in_both_directions(links):
    for sender, receiver in (links, reversed(links)):
        for frame in (b"", bytes(range(256)), b"\xff" * BOUNDS.sync_frame_bytes_max):
            assert (await asyncio.gather(sender.send(frame), receiver.receive()))[1] == frame


@pytest.mark.parametrize("closing", [0, 1], ids=["the caller", "the listener"])
async def test_a_last_frame_outlives_the_close_and_then_both_ends_are_down(links, closing):
    await links[closing].send(b"last")
    await links[closing].close()
    assert await links[1 - closing].receive() == b"last"
    for link in links:
        with pytest.raises(LinkDown):
            await link.receive()
        await link.close()
        with pytest.raises(LinkDown):
            await link.send(b"more")


async def test_a_stranger_can_send_a_hello_but_has_no_name_even_once_trusted(ends):
    listener, caller = ends
    listener.transport.trust(caller.id, caller.transport.credential)
    await (await caller.dial(listener, as_stranger=True)).send(b"hello")
    accepted = await listener.accepted.get()
    assert (accepted.peer, await accepted.receive()) == (None, b"hello")


async def test_an_untrusted_caller_gets_no_link_until_it_is_trusted(ends):
    listener, caller = ends
    with pytest.raises(LinkDown):
        await (await caller.dial(listener)).receive()
    assert listener.accepted.empty()
    listener.transport.trust(caller.id, caller.transport.credential)
    assert (await caller.dial(listener)).peer == listener.id


async def test_a_credential_is_good_only_for_its_own_device(ends):
    listener, caller = ends
    for credential in (listener.transport.credential, b"", b"junk"):
        with pytest.raises(BadInput):
            listener.transport.trust(caller.id, credential)


async def test_a_listener_with_another_key_is_refused_and_the_next_address_is_tried(ends):
    listener, caller = ends
    await caller.listen()
    with pytest.raises(LinkDown):
        await caller.transport.dial(listener.id, caller.addresses, as_stranger=True)
    link = await caller.transport.dial(listener.id, ["junk", *caller.addresses, *listener.addresses], as_stranger=True)
    assert link.peer == listener.id
    await link.close()


async def test_listening_twice_changes_nothing_and_closing_can_be_undone(ends, links):
    listener, caller = ends
    assert listener.addresses == await listener.listen()
    await listener.transport.close()
    await listener.transport.close()
    with pytest.raises(LinkDown):
        await links[0].receive()
    await listener.listen()
    assert (await caller.dial(listener)).peer == listener.id


async def test_closing_never_swallows_a_cancellation(ends):
    """If it did, a device that stopped just as its listener closed would never finish stopping."""
    listener, _ = ends
    for steps in range(12):
        await listener.listen()
        closing = asyncio.create_task(listener.transport.close())
        for _ in range(steps):
            await asyncio.sleep(0)
        asked = closing.cancel()
        await asyncio.wait([closing])
        assert closing.cancelled() == asked


async def test_an_oversized_frame_never_arrives(links):
    async def send():
        with contextlib.suppress(LinkDown):
            await links[0].send(bytes(BOUNDS.sync_frame_bytes_max + 1))
        await links[0].close()

    sending = asyncio.create_task(send())
    with pytest.raises(LinkDown):
        await links[1].receive()
    await sending


@pytest.mark.parametrize("text", ["127.0.0.1:7002", "[::1]:1", "my-server.local:65535"])
def test_an_address_reads_back_as_written(text):
    assert str(Address.read(f" {text.upper()} ")) == text


@pytest.mark.parametrize("text", ["", "host", ":1", "host:65536", "::1:7002", "a/b:1", "user@host:1", "host:\u0661"])
def test_anything_else_is_not_an_address(text):
    with pytest.raises(BadInput, match="HOST:PORT"):
        Address.read(text)
