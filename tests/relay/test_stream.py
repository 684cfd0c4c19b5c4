"""Store and forward, what it costs, and the repair of a stream that has lost something."""

import asyncio
import shutil
from functools import partial

import pytest

from tests.spaces.opening import BOUNDS, fill, open_store
from tests.spaces.sync.nodes import contents
from tests.support.rest import rest
from tests.support.waiting import PATIENCE_S, until
from tickwell_spaces.errors import BadInput
from tickwell_spaces.sync import envelope, mesh, roster
from tickwell_spaces.sync.relay import cursor
from tickwell_spaces.sync.relay.notes import Batch, ResyncRequest
from tickwell_spaces.sync.timers import BEAT_S


async def visit(house, node, *ids):
    """Starts a device alone, has it write, and stops it. Returns the ids that it held."""
    await (await node.start()).write(*ids)
    await house.eventually(node.has_sent_all)
    held = set(await contents(node.store))
    await node.stop()
    return held


def copies(stored):
    """Counts the batches that carry the one large record."""
    return sum(isinstance(note, Batch) and len(note.sealed) > 20_000 for _, note in stored)


async def test_devices_that_are_never_on_together_stay_alike(house, laptop, server, monkeypatch):
    monkeypatch.setattr(mesh, "_FLUSH_S", PATIENCE_S)
    await server.stop()
    await laptop.write("one")
    await laptop.stop()  # At once.
    assert await visit(house, server, "two") == {"one", "two"}
    assert await visit(house, laptop, "three") == {"one", "two", "three"}


async def test_a_backlog_is_read_before_catching_up_ends(house, laptop, server):
    await server.stop()
    await fill(laptop.store, {f"n{i}": {"text": "x" * 5_000} for i in range(1_000)})
    await house.eventually(laptop.has_sent_all)
    await server.start()
    await asyncio.wait_for(server.mesh.caught_up(), PATIENCE_S)  # Its own limit is on a clock that stands still.
    assert len(await contents(server.store)) == 1_000


async def test_on_waking_a_device_does_not_trust_its_old_connection(house, cluster, laptop, server):
    def connections():
        return cluster.servers[0].monitor("varz")["total_connections"]

    before = connections()
    await house.clock.step(60)
    server.mesh.tick()
    assert not server.mesh.has_synced(laptop.id)
    await laptop.write("meanwhile")
    await asyncio.wait_for(server.mesh.caught_up(), PATIENCE_S)
    assert connections() == before + 1
    await until(lambda: server.has("meanwhile"))


@pytest.mark.parametrize("direct", [False, True], ids=["alone", "beside direct links"])
async def test_a_write_is_one_message_however_many_devices_have_it(house, laptop, direct):
    others = [await house.add(name, laptop, dialable=direct) for name in ("b", "c", "d")]
    await house.eventually(
        lambda: all(node.mesh.relay.in_step(peer) for node in house.nodes for peer in node.mesh.others)
    )
    before = len(await house.stored())
    for number in range(10):
        await laptop.write(f"n{number}")
        await until(laptop.has_sent_all)
    for other in others:  # With the clock still, so that none ends its delay before it has read the stream.
        await until(partial(other.has, *(f"n{number}" for number in range(10))))
        await until(other.has_sent_all)
    await house.converge(laptop, *others)
    await house.spend(2.5)
    new = (await house.stored())[before:]
    assert [signed.sender for signed in new] == [laptop.id] * 10
    assert max(len(note.sealed) for _, note in new) < 400  # No room for the key's boxes.


async def test_a_device_without_the_relay_is_carried_by_one_that_has_both(house, laptop, server):
    desk = await house.node("desk").join(laptop)
    desk.relayed, laptop.proxy.target = False, laptop.bound
    await (await desk.start()).write("carried")
    await house.eventually(lambda: server.has("carried"))
    await house.eventually(lambda: server.presence.reachable(desk.id))


async def test_a_wiped_stream_is_refilled_for_a_device_that_is_off(house, cluster, laptop, server):
    (nats,) = cluster.servers
    await server.stop()
    await laptop.write("wiped")
    await until(laptop.has_sent_all)
    nats.wipe()
    await until(lambda: not laptop.mesh.relay.connected)
    nats.start()
    await laptop.connection.wait_connected()
    await house.eventually(laptop.has_sent_all)
    await laptop.stop()
    assert await visit(house, server) == {"wiped"}


@pytest.mark.parametrize("refilled", [0, 3], ids=["shorter", "as long again"])
async def test_a_stream_that_was_rolled_back_is_refilled(house, cluster, laptop, server, tmp_path, refilled):
    (nats,) = cluster.servers
    await asyncio.gather(laptop.stop(), server.stop())
    nats.kill()
    shutil.copytree(nats.store, tmp_path / "backup")
    nats.start()
    await visit(house, laptop, "lost")
    nats.wipe()
    shutil.copytree(tmp_path / "backup", nats.store)
    nats.start()
    for number in range(refilled):
        await visit(house, server, f"n{number}")
    assert len(await visit(house, laptop)) == 1 + refilled
    assert "lost" in await visit(house, server)


@pytest.mark.limit("relay_kept_seconds")
async def test_a_device_that_missed_what_has_expired_asks_and_one_other_answers(house, laptop, server):
    others = [await house.add(name, laptop) for name in ("c", "d")]
    await server.stop()
    await fill(laptop.store, {"large": {"text": "x" * 20_000}})
    await house.converge(laptop, *others)
    async with house.operator() as operator:
        jetstream = operator.jetstream
        config = (await jetstream.stream_info(house.stream)).config
        assert config.max_age == 3_600
        await jetstream.update_stream(config, max_age=0.1, duplicate_window=0.1)

        async def has_expired():
            return not (await jetstream.stream_info(house.stream)).state.messages

        await until(has_expired)
        await jetstream.update_stream(config)
    await house.eventually(
        lambda: all(a.in_step_with(b) for a in (laptop, *others) for b in (laptop, *others) if a != b)
    )
    await server.start()
    await house.eventually(lambda: server.has("large"))
    await house.spend(1.5)
    stored = await house.stored()
    assert [signed.sender for signed in stored if isinstance(signed.note, ResyncRequest)] == [server.id]
    assert copies(stored) == 1


async def test_a_request_waits_in_the_stream_for_a_device_that_can_answer(house, laptop, server):
    await server.stop()
    await laptop.write("purged")
    await house.eventually(laptop.has_sent_all)
    await laptop.stop()
    async with house.operator() as operator:
        await operator.jetstream.purge_stream(house.stream)
    assert await visit(house, server, "own") == {"own"}
    assert await visit(house, laptop) == {"own", "purged"}
    assert await visit(house, server) == {"own", "purged"}


async def test_a_restored_device_that_nobody_knows_gets_in(house, laptop, server):
    recovery, restored = house.node("recovery").key, house.node("restored")
    await laptop.store.write(lambda tx: roster.add(tx, [roster.admission(laptop.key, recovery.public, "recovery")]))
    await laptop.stop()
    shutil.copy(laptop.path, restored.path)
    await server.write("meanwhile")
    await restored.start()
    await restored.store.write(lambda tx: roster.add(tx, [roster.admission(recovery, restored.key.public)]))
    await restored.write("back")
    await house.eventually(lambda: restored.has("meanwhile"))
    await house.eventually(lambda: server.has("back"))


async def test_no_key_that_a_revoked_device_holds_opens_what_came_after(house, laptop, server):
    removed = await house.add("removed", laptop)
    await house.settle(removed, server)
    await removed.stop()
    async with open_store(removed.path) as store:
        chains = (await store.read(cursor.load)).chains
    before = len(await house.stored())
    await laptop.revoke(removed)
    await laptop.write("after")
    await house.eventually(lambda: server.has("after"))
    await server.write("later")
    await house.eventually(lambda: laptop.has("later"))
    batches = [signed for signed in (await house.stored())[before:] if isinstance(signed.note, Batch)]
    assert {signed.sender for signed in batches} == {laptop.id, server.id}
    for signed in batches:
        with pytest.raises(BadInput, match="not sealed for this device"):
            envelope.Opener(removed.key, signed.sender, chains[signed.sender].key).open(signed.note.sealed)


async def test_junk_and_repeats_in_the_stream_change_nothing(house, laptop, server):
    await laptop.write("first")
    await until(lambda: server.has("first"))
    async with house.operator() as operator:
        jetstream = operator.jetstream
        last = (await jetstream.stream_info(house.stream)).state.last_seq
        old = [await jetstream.get_msg(house.stream, seq) for seq in range(1, last + 1)]
        await fill(laptop.store, {"first": {"text": "edited"}})
        for data in (b"", b"junk" * 30, *(entry.data for entry in old)):
            await jetstream.publish(old[0].subject, data)
    await laptop.write("second")
    await house.converge(laptop, server)
    assert await contents(server.store) == {"first": {"text": "edited"}, "second": {"text": "second"}}


async def test_repeating_a_devices_beats_does_not_keep_it_alive(house, laptop, server):
    async with house.operator() as operator:
        subject = "tickwell." + house.names.name("beats")
        tap = await operator.client.subscribe(subject)
        await house.spend(5)
        await house.eventually(lambda: tap.pending_msgs >= 2)
        recorded = [(await tap.next_msg(PATIENCE_S)).data for _ in range(tap.pending_msgs)]
        await server.stop()

        async def is_away():
            for data in recorded:
                await operator.client.publish(subject, data)
            await rest()
            return laptop.presence.away(server.id)

        await house.eventually(is_away, BOUNDS.reachable_seconds + BEAT_S)
