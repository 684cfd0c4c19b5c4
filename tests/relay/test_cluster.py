"""Sync through a cluster that loses its leader. It runs on real time, since an election cannot be hurried."""

import asyncio
import itertools

import pytest

from tests.spaces.sync.nodes import contents
from tests.support.clock import RealClock
from tests.support.nats import Cluster
from tests.support.waiting import until

pytestmark = pytest.mark.real_timeouts


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        yield cluster


async def test_no_write_is_lost_when_the_leader_is_killed_and_a_device_is_cut_off_in_mid_burst(house, cluster):
    house.clock, acknowledged = RealClock(), []
    a = await house.node("a").start()
    b, c = [await house.add(name, a) for name in "bc"]
    leader = await until(lambda: cluster.leader(house.stream))
    assert len(leader.streams()[house.stream]["cluster"]["replicas"]) == 2

    async def burst(node, name):
        for number in itertools.count():
            await node.write(record_id := f"{name}{number}")
            acknowledged.append(record_id)
            await asyncio.sleep(0.003 if len(acknowledged) < 300 else 0.2)

    writing = asyncio.gather(burst(a, "a"), burst(b, "b"), burst(c, "c"))
    await until(lambda: len(acknowledged) > 100)
    leader.kill()
    c.cable.cut()
    await until(lambda: len(acknowledged) > 300)
    await a.write("during")
    await until(lambda: b.has("during"), every_s=0.1)
    c.cable.mend()
    writing.cancel()
    await asyncio.gather(writing, return_exceptions=True)
    await until(lambda: c.has("during", *acknowledged), every_s=0.1)
    await house.converge(a, b, c)
    assert set(await contents(c.store)) >= {"during", *acknowledged}
