import pytest

from tests.support.nats import Cluster
from tests.support.waiting import until
from tickwell.device import Parts, open_device
from tickwell.home import Home
from tickwell_spaces.sync.relay.settings import RelaySettings
from tickwell_spaces.sync.transport import LinkDown


async def test_a_device_starts_without_its_relay_and_finds_it_again_and_again(tmp_path):
    with Cluster(tmp_path) as cluster:
        cable = cluster.cable()
        cluster.kill()
        async with open_device(Home(tmp_path / "home"), parts=Parts(relay=RelaySettings.read(cable.urls))) as device:
            relay = device.relay
            assert "does not answer" in await until(lambda: relay.problem)
            with pytest.raises(LinkDown):
                await relay.jetstream.account_info()
            cluster.start()
            await relay.wait_connected()
            await relay.jetstream.create_key_value(bucket=relay.name("test"), replicas=relay.replicas)
            cable.cut()
            await until(lambda: not relay.connected)
            cable.mend()
            await relay.wait_connected()
            assert await (await relay.jetstream.key_value(relay.name("test"))).put(relay.name("key", 1), b"") == 1
