import pytest

from tests.support.nats import Cluster
from tests.support.waiting import until
from tickwell.device import DeviceOptions, open_device
from tickwell.home import Home
from tickwell_spaces.sync.relay.connection import Connection
from tickwell_spaces.sync.relay.server import Names, RelaySettings
from tickwell_spaces.sync.transport import LinkDown


async def test_a_device_starts_without_its_relay_and_finds_it(tmp_path):
    async def problem():
        return (await device.mesh.relay.status()).problem

    with Cluster(tmp_path) as cluster:
        cluster.kill()
        async with open_device(
            Home(tmp_path / "home"), options=DeviceOptions(relay=RelaySettings.read(cluster.urls))
        ) as device:
            assert "does not answer" in await until(problem)
            cluster.start()
            await until(lambda: device.mesh.relay.connected)


async def test_a_connection_refuses_work_while_it_is_down_and_comes_back(tmp_path):
    with Cluster(tmp_path) as cluster:
        cable = cluster.cable()
        async with Connection.open(RelaySettings.read(cable.urls), Names(b"")) as relay:
            await relay.wait_connected()
            await relay.jetstream.create_key_value(bucket=relay.name("test"), replicas=relay.replicas)
            cable.cut()
            await until(lambda: not relay.connected)
            with pytest.raises(LinkDown):
                await relay.jetstream.account_info()
            cable.mend()
            await relay.wait_connected()
            assert await (await relay.jetstream.key_value(relay.name("test"))).put(relay.name("key", 1), b"") == 1
