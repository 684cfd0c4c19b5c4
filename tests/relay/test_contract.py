"""What sync promises, whichever way it travels."""

import shutil

import pytest

from tests.relay.nodes import RelayedHousehold
from tests.spaces.opening import NOTES, fill
from tests.spaces.sync.nodes import Household, contents, limit_pages
from tests.support.waiting import until
from tickwell_spaces.errors import Denied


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
    await house.node("first").knock(invite)
    with pytest.raises(Denied, match="has been used"):
        await house.node("second").knock(invite)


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
    house.clock.advance(11)
    assert not laptop.presence.reachable(server.id)
    await house.eventually(lambda: laptop.presence.reachable(server.id))
    await server.stop()
    house.clock.advance(10)
    await house.eventually(lambda: laptop.presence.away(server.id))


async def test_catching_up_brings_what_was_written_meanwhile(house, laptop, server):
    await server.stop()
    await fill(laptop.store, {f"n{i}": {"text": "x" * 2_000} for i in range(300)})
    await laptop.mesh.flush(60)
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
    async def complains():
        relay = server.mesh.relay
        return (await (relay.status() if relay else server.mesh.standing(laptop.id))).problem

    await limit_pages(server.store, 1)
    await fill(laptop.store, {"big": {"text": "x" * 100_000}})
    assert "disk" in await house.eventually(complains)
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
