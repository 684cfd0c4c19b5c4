import shutil

import pytest

from tests.spaces.opening import BOUNDS, fill
from tests.spaces.sync.nodes import contents, limit_pages
from tests.support.waiting import until
from tickwell_spaces import catalog
from tickwell_spaces.record import Dataset
from tickwell_spaces.sync.timers import BEAT_S


async def test_a_write_is_pushed_either_way_with_no_time_passing(laptop, server):
    await laptop.write("there")
    await server.write("back")
    await until(lambda: server.has("there"))
    await until(lambda: laptop.has("back"))


async def test_a_new_device_gets_more_than_fits_in_a_frame(house, laptop):
    async def nothing_lags():
        return (await laptop.mesh.peer_status(server.id))[:2] == (0, None)

    await fill(laptop.store, {f"n{i}": {"text": "x" * 50_000} for i in range(30)})
    server = await house.add("server", laptop)
    assert await contents(server.store) == await contents(laptop.store)
    await house.eventually(nothing_lags)


async def test_a_new_space_syncs_with_its_records(laptop, server):
    space = await server.store.write(lambda tx: catalog.create_space(tx, "Work"))
    await fill(server.store, {"plan": {"n": 1}}, dataset := Dataset(space.id, "object", "plans"))
    assert await until(lambda: contents(laptop.store, dataset)) == {"plan": {"n": 1}}
    assert await laptop.store.read(catalog.list_spaces) == [space]


async def test_records_and_presence_pass_through_a_middle_device(house, laptop):
    left, right = [await house.add(name, laptop, dialable=False) for name in ("left", "right")]
    await left.write("forwarded")
    await until(lambda: right.has("forwarded"))
    await house.eventually(lambda: right.presence.reachable(left.id))
    assert left.id not in right.mesh.sessions

    await left.stop()
    await house.eventually(lambda: right.presence.away(left.id) and laptop.presence.away(left.id))


@pytest.mark.limit("reachable_seconds")
async def test_a_fault_and_its_end_are_told_through_a_middle_device(house, laptop):
    left, right = [await house.add(name, laptop, dialable=False) for name in ("left", "right")]
    await house.eventually(lambda: right.presence.can_fire(left.id))
    left.mesh.report("its disk is full")
    assert await house.eventually(lambda: right.presence.fault(left.id), 2 * BEAT_S) == "its disk is full"
    await house.eventually(lambda: right.presence.away(left.id), BOUNDS.reachable_seconds + BEAT_S)
    assert right.presence.reachable(left.id) and left.id not in right.mesh.sessions

    left.mesh.report("")
    await house.eventually(lambda: right.presence.can_fire(left.id) and not right.presence.away(left.id), 2 * BEAT_S)


async def test_an_old_copy_of_a_home_and_its_peer_end_alike(house, laptop, server, tmp_path):
    await server.stop()
    shutil.copy(server.path, tmp_path / "copy")
    await (await server.start()).write("lost")
    await house.eventually(lambda: laptop.has("lost"))
    await server.stop()
    shutil.copy(tmp_path / "copy", server.path)
    await (await server.start()).write("new")
    await house.eventually(lambda: laptop.has("lost", "new"))
    await house.eventually(lambda: server.has("lost", "new"))


async def test_a_full_disk_on_the_receiver_is_reported_and_loses_nothing(house, laptop, server):
    async def problem():
        return (await server.mesh.peer_status(laptop.id)).problem

    await limit_pages(server.store, 1)
    await fill(laptop.store, {f"n{i}": {"text": "x" * 50_000} for i in range(8)})
    assert "disk is full" in await house.eventually(problem)
    assert await contents(server.store) == {}

    await limit_pages(server.store, 1_000_000)
    await house.eventually(lambda: server.has("n7"))
    assert await contents(server.store) == await contents(laptop.store)
