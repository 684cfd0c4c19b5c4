import asyncio
import itertools
import math

import pytest

from tests.spaces.opening import BOUNDS
from tests.spaces.sync.nodes import LOOPBACK, direct
from tests.support.rest import rest
from tests.support.waiting import until
from tickwell_spaces.errors import Denied
from tickwell_spaces.sync import direct as direct_module
from tickwell_spaces.sync import envelope, handshake, messages, roster
from tickwell_spaces.sync import session as session_module
from tickwell_spaces.sync.direct import Direct
from tickwell_spaces.sync.timers import DIAL_PAUSE_MAX_S, SILENCE_S, dial_pause_s
from tickwell_spaces.sync.transport import Address, LinkDown


async def is_open(address):
    try:
        _, writer = await asyncio.open_connection(*Address.read(address))
    except ConnectionError:
        return False
    writer.close()
    return True


@pytest.mark.parametrize("hidden", [0, 1], ids=["the inviter", "the invitee"])
async def test_it_is_enough_that_one_side_can_dial(house, laptop, server, hidden):
    node, other = (laptop, server)[hidden], (server, laptop)[hidden]
    await node.stop()
    await other.write("meanwhile")
    node.dialable = False
    await node.start()
    await house.eventually(lambda: node.has("meanwhile"))
    session = await house.eventually(lambda: node.mesh.sessions.get(other.id))
    assert session.link.address == other.proxy.address


async def test_dialling_backs_off_to_a_limit_and_finds_the_peer_again(house, laptop, server):
    before, began = len(laptop.dials), house.clock.monotonic()
    await server.stop()
    await house.spend(15 * DIAL_PAUSE_MAX_S)
    dials = sorted({at - began for at in laptop.dials[before:]})
    assert dials[0] == 0 and dials[-1] >= 14 * DIAL_PAUSE_MAX_S
    shares = [(next_s - down_s) / dial_pause_s(down_s) for down_s, next_s in itertools.pairwise(dials)]
    assert max(shares) < 1.01
    assert sum(share < 0.49 for share in shares) <= 2  # Each minute it reviews the addresses, and dials at once.

    server.may_dial.clear()
    await server.start()
    await house.eventually(lambda: laptop.in_step_with(server), within_s=DIAL_PAUSE_MAX_S + 0.002)


async def test_a_link_that_goes_silent_is_replaced_before_the_peer_is_missed(house, laptop, server):
    async def swallow(frame):
        pass

    def is_replaced():
        assert laptop.presence.reachable(server.id) and server.presence.reachable(laptop.id)
        return laptop.in_step_with(server) and laptop.mesh.sessions[server.id] not in dead

    dead = [laptop.mesh.sessions[server.id], server.mesh.sessions[laptop.id]]
    for session in dead:
        session.link.send = swallow
    await house.eventually(is_replaced, within_s=SILENCE_S + 1)


async def test_crossed_dials_leave_one_link(house, laptop, server):
    nodes = (laptop, server)
    for _ in range(3):
        for node in nodes:
            await node.stop()
            node.may_dial.clear()
        for node in nodes:
            node.dials.clear()
            await node.start()
        await until(lambda: all(node.dials for node in nodes))
        for node in nodes:
            node.may_dial.set()
        await house.settle(laptop, server)
        await house.spend(3)
        await house.settle(laptop, server)
        dialled = [a.mesh.sessions[b.id].link.address is not None for a, b in itertools.permutations(nodes)]
        assert sorted(dialled) == [False, True]


async def test_a_device_admitted_while_the_listener_was_off_gets_in(house, laptop, server):
    await server.stop()
    phone = await house.add("phone", laptop)
    await phone.write("from the phone")
    await laptop.stop()
    await server.start()
    await house.eventually(lambda: server.has("from the phone"))
    assert await server.members() == {laptop.id, server.id, phone.id}


async def test_a_revoked_device_is_told_and_gets_nothing_written_afterwards(house, laptop, server):
    await laptop.revoke(server)
    await laptop.write("after")
    await until(server.is_out)
    await house.eventually(lambda: not (laptop.mesh.sessions or server.mesh.sessions))
    assert not await server.has("after")


async def test_a_third_device_passes_on_the_revocation_and_not_the_records(house, laptop):
    owner, stolen = [await house.add(name, laptop, dialable=False) for name in ("owner", "stolen")]
    await house.eventually(lambda: stolen.id in owner.mesh.others)
    await owner.revoke(stolen)
    await owner.write("after")
    await until(lambda: laptop.has("after"))
    await house.eventually(stolen.is_out)
    assert not await stolen.has("after")


async def test_a_device_revoked_while_away_learns_it_and_so_does_its_unknown_invitee(house, laptop, server):
    stolen = await house.add("stolen", laptop)
    await house.settle(stolen, server)
    await laptop.stop()
    await server.stop()
    accomplice = await house.add("accomplice", stolen)
    await accomplice.write("planted")
    for node in (stolen, accomplice):
        await node.stop()
    await laptop.start()
    await laptop.revoke(stolen)
    await laptop.write("after")

    for node in (accomplice, stolen):
        await node.start()
        await house.eventually(node.is_out)
        assert not await node.has("after")
        await node.stop()
    assert await laptop.members() == {laptop.id, server.id}
    assert not await laptop.has("planted")


async def test_a_device_revoked_while_it_is_being_dialled_cannot_revoke_in_return(house, laptop, server):
    counter = (await server.store.read(roster.load)).revocation(server.key, laptop.id, server.id)
    await server.stop()
    dialled, revoked, answered = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def answer_late(link):
        await link.receive()
        dialled.set()
        await revoked.wait()
        key = envelope.SendingKey(server.key, frozenset([laptop.key.public]))
        await link.send(key.seal(messages.encode(messages.RemovalProof([counter.frame]))))
        answered.set()

    transport = direct(server.key)
    (server.proxy.target,) = await transport.listen(answer_late, [])
    await house.eventually(dialled.is_set)
    await laptop.revoke(server)
    revoked.set()
    await house.eventually(answered.is_set)
    await rest()
    await transport.close()
    assert await laptop.members() == {laptop.id}


async def test_a_revoked_device_that_stops_reading_is_hung_up_on_though_it_keeps_talking(
    house, laptop, server, monkeypatch
):
    monkeypatch.setattr(session_module, "SILENCE_S", math.inf)  # So that neither end takes the link for dead.
    session = laptop.mesh.sessions[server.id]
    session.link.send = lambda frame: asyncio.Event().wait()
    await laptop.revoke(server)
    await house.eventually(lambda: session not in laptop.mesh.sessions.values(), within_s=10)


async def test_a_stranger_and_a_revoked_device_get_no_session(house, laptop, server):
    phone, stranger = await house.add("phone", laptop), house.node("stranger")
    await phone.stop()
    await laptop.revoke(phone)
    outsider = direct(stranger.key)
    own = [roster.admission(stranger.key, key.public).frame for key in (stranger.key, laptop.key)]
    with pytest.raises(Denied, match="no longer shares an account"):
        await handshake.send_hello(
            outsider, stranger.key, [laptop.bound], handshake.Hello(laptop.id, outsider.credential, own)
        )
    for transport in (outsider, direct(phone.key)):  # The phone's certificate is still pinned.
        with pytest.raises(LinkDown):
            await (await transport.dial(laptop.id, [laptop.bound], as_stranger=False)).receive()
    assert await laptop.members() == {laptop.id, server.id}


async def test_a_hello_meant_for_another_device_is_refused(laptop, server):
    transport = direct(server.key)
    link = await transport.dial(laptop.id, [laptop.bound], as_stranger=True)
    await link.send(envelope.sign(server.key, "knock", envelope.pack(("other", transport.credential, []))))
    assert (
        "for another device"
        in messages.decode(envelope.Opener(server.key, laptop.id).open(await link.receive())).message
    )
    await link.close()


async def test_nothing_readable_crosses_the_network(house, laptop):
    await laptop.write("a private note")
    server = await house.add("server", laptop)
    await server.write("a private reply")
    await until(lambda: laptop.has("a private reply"))
    carried = bytes(laptop.proxy.carried + server.proxy.carried)
    assert len(carried) > 2_000
    for readable in (b"private", b"notes", b"websocket", laptop.key.public, server.key.public, laptop.id.encode()):
        assert readable not in carried


async def test_the_listener_opens_for_an_invite_and_closes_when_it_expires(house, monkeypatch):
    def make_transport():
        made.append(Direct(node.key, BOUNDS.sync_frame_bytes_max))
        return made[-1]

    async def is_closed():
        return not await is_open(invite.addresses[0])

    monkeypatch.setattr(direct_module, "DEFAULT", LOOPBACK)
    node, made = house.node("alone"), []
    await node.start(make_transport)
    await node.write("private")
    assert made == []

    invite, _ = await node.mesh.invite()
    await house.clock.advance(BOUNDS.invite_seconds - 1)
    assert not await is_closed()
    await house.clock.advance(60)
    await house.eventually(is_closed)

    invite, _ = await node.mesh.invite()
    assert isinstance(await house.node("late").send_hello(invite), messages.Welcome)


async def test_it_listens_from_the_start_with_a_peer_or_when_told_to(house, laptop, server):
    await laptop.stop()
    assert await is_open((await laptop.start()).bound)
    assert await is_open((await house.node("told").start(listen=True)).bound)


async def test_the_listener_closes_when_the_last_peer_is_revoked(house, laptop, server):
    await laptop.revoke(server)
    await house.eventually(lambda: laptop.bound is None and server.bound is None)
