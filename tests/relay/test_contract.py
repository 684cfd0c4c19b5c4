"""What sync promises, whichever way it travels."""

import asyncio
import contextlib
import shutil

import pytest

from tests.relay.nodes import RelayedHousehold
from tests.spaces.opening import BOUNDS, NOTES, fill, find
from tests.spaces.sync.nodes import Household, contents, limit_pages
from tests.support.rest import rest, stalled
from tests.support.waiting import until
from tickwell_spaces.errors import Denied
from tickwell_spaces.sync.timers import BEAT_S


@pytest.fixture(params=["direct", "relay"])
def make_house(request, tmp_path):
    if request.param == "direct":
        return lambda: Household(tmp_path)
    cluster = request.getfixturevalue("cluster")
    return lambda: RelayedHousehold(tmp_path, cluster)


async def test_a_write_is_pushed_either_way_with_no_time_passing(laptop, server):
    await laptop.write("there")
    await until(lambda: server.has("there"))
    await server.write("back")
    await until(lambda: laptop.has("back"))


async def test_a_new_device_gets_everything_though_each_record_is_over_the_payload_limit(house, laptop, server):
    await fill(laptop.store, {f"n{i}": {"text": str(i) * 100_000} for i in range(6)})
    await house.eventually(lambda: server.has("n5"))
    phone = await house.add("phone", server)
    assert await contents(phone.store) == await contents(laptop.store)
    await phone.write("hello")
    await house.eventually(lambda: laptop.has("hello"))


async def test_an_invite_works_once(house, laptop):
    invite, _ = await laptop.mesh.invite()
    await house.node("first").send_hello(invite)
    with pytest.raises(Denied, match="has been used"):
        await house.node("second").send_hello(invite)


async def test_edits_made_apart_merge_and_a_delete_wins(house, laptop, server):
    await laptop.write("shared", "doomed")
    await until(lambda: server.has("shared", "doomed"))
    await server.stop()
    await fill(laptop.store, {"shared": {"a": 1}})
    await laptop.store.write(lambda tx: tx.delete(NOTES, "doomed"))
    await laptop.stop()
    await fill((await server.start()).store, {"shared": {"b": 2}, "doomed": {"b": 2}})
    await laptop.start()

    async def merged():
        return [await contents(n.store) for n in (laptop, server)] == [
            {"shared": {"text": "shared", "a": 1, "b": 2}}
        ] * 2

    await house.eventually(merged)


async def test_a_device_is_reachable_while_it_runs_and_then_away(house, laptop, server):
    await house.clock.advance(11)
    assert not laptop.presence.reachable(server.id)
    await house.eventually(lambda: laptop.presence.reachable(server.id))
    await server.stop()
    await house.clock.advance(10)
    await house.eventually(lambda: laptop.presence.away(server.id))


async def stay_in_touch(house, a, b):
    """Checks that two devices hear each other, on their present links, for longer than a silent one is reachable."""
    sessions, end = [dict(node.mesh.sessions) for node in (a, b)], house.clock.monotonic() + BOUNDS.reachable_seconds

    def is_over():
        assert a.presence.can_fire(b.id) and b.presence.can_fire(a.id)
        return house.clock.monotonic() > end + BEAT_S

    await house.eventually(is_over)
    assert [a.mesh.sessions, b.mesh.sessions] == sessions


async def test_beats_go_on_while_the_writer_is_blocked(house, laptop, server):
    async with stalled(laptop.store.write):
        await server.write("waits for the disk")
        await stay_in_touch(house, laptop, server)
        assert not await laptop.has("waits for the disk")
    await until(lambda: laptop.has("waits for the disk"))


async def test_beats_and_records_go_on_while_three_slow_queries_run_and_a_fourth_waits(house, laptop, server):
    async def slow_query(wait):
        laptop.annotators[NOTES.name] = lambda snapshot: wait() or (lambda space, doc: doc)
        await find(laptop.store)

    async with contextlib.AsyncExitStack() as stack:
        for _ in range(3):
            await stack.enter_async_context(stalled(slow_query))
        fourth = asyncio.create_task(find(laptop.store))
        await laptop.write("passes")
        await stay_in_touch(house, laptop, server)
        assert await server.has("passes") and not fourth.done()
    await fourth


async def test_a_device_that_cannot_fire_says_why_and_counts_as_away_until_it_can(house, laptop, server):
    server.mesh.report("its disk is full")
    assert await house.eventually(lambda: laptop.presence.fault(server.id), BEAT_S) == "its disk is full"
    await house.eventually(lambda: laptop.presence.away(server.id), BOUNDS.reachable_seconds + BEAT_S)
    assert laptop.presence.reachable(server.id) and not laptop.presence.can_fire(server.id)

    server.mesh.report("")
    await house.eventually(lambda: laptop.presence.can_fire(server.id), BEAT_S)
    assert not laptop.presence.away(server.id)


async def test_catching_up_brings_what_was_written_meanwhile(house, laptop, server):
    await server.stop()
    await fill(laptop.store, {f"n{i}": {"text": "x" * 2_000} for i in range(300)})
    await rest()
    await server.start()
    await house.settle(server, laptop)
    await server.mesh.caught_up()
    assert len(await contents(server.store)) == 300


async def test_an_old_copy_of_a_home_gets_back_what_it_had_written(house, laptop, server, tmp_path):
    await laptop.stop()
    shutil.copy(laptop.path, tmp_path / "copy")
    await (await laptop.start()).write("forgotten")
    await house.eventually(lambda: server.has("forgotten"))
    await laptop.stop()
    shutil.copy(tmp_path / "copy", laptop.path)
    await (await laptop.start()).write("new")
    await house.eventually(lambda: laptop.has("forgotten"))
    await house.eventually(lambda: server.has("new"))


async def test_a_full_disk_only_delays_records(house, laptop, server):
    refused = asyncio.Event()
    server.store.refusal_listeners.append(refused.set)
    await limit_pages(server.store, 1)
    await fill(laptop.store, {"big": {"text": "x" * 100_000}})
    await house.eventually(refused.is_set)
    await house.spend(1)
    assert not await server.has("big")
    if relay := server.mesh.relay:
        assert (await relay.status()).problem is None  # The relay is not to blame.
    await limit_pages(server.store, 1_000_000)
    await house.eventually(lambda: server.has("big"))


@pytest.mark.parametrize("is_on", [True, False], ids=["on", "off"])
async def test_a_revoked_device_gets_nothing_more_and_learns_that_it_is_out(house, laptop, server, is_on):
    thief = await house.add("thief", laptop)
    if not is_on:
        await thief.stop()
    await laptop.revoke(thief)
    await laptop.write("after")
    await house.eventually(lambda: server.has("after"))
    await server.write("later")
    await house.eventually(lambda: laptop.has("later"))
    if not is_on:
        await thief.start()
    await house.eventually(thief.is_out)
    await thief.write("planted")
    await house.spend(1)
    assert set(await contents(thief.store)) == {"planted"}
    assert set(await contents(laptop.store)) == {"after", "later"}
