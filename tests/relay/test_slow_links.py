"""What lets a device use a real server over a slow link, or one that dies without a word."""

import pytest

from tests.spaces.opening import fill
from tests.support.nats import Cluster
from tests.support.rest import stalled
from tests.support.waiting import PATIENCE_S, until
from tickwell_spaces.sync.delta import PAGE_BYTES_MAX
from tickwell_spaces.sync.relay import connection
from tickwell_spaces.sync.relay.connection import Connection
from tickwell_spaces.sync.relay.server import RelaySettings


@pytest.fixture
def cluster(tmp_path):
    """Starts one server, with the usual limit on a payload."""
    with Cluster(tmp_path) as cluster:
        yield cluster


async def test_no_entry_is_too_large_for_a_slow_reader_however_fast_its_writer_is(house, laptop, server):
    await fill(laptop.store, {f"n{n}": {"text": "x" * 1_000} for n in range(1_000)} | {"big": {"text": "x" * 200_000}})
    await house.converge(laptop, server)
    async with house.operator() as operator:
        last = (await operator.jetstream.stream_info(house.stream)).state.last_seq
        sizes = [len((await operator.jetstream.get_msg(house.stream, seq)).data) for seq in range(1, last + 1)]
    assert max(sizes) < 7 * 8_000  # A server waits ten seconds for a client.


async def test_a_backlog_is_sent_to_a_reader_no_faster_than_it_takes_it(house, laptop, server):
    async with stalled(server.store.write):
        before = len(server.cable.carried)
        await fill(laptop.store, {f"n{n}": {"text": "y" * 1_000} for n in range(1_000)})
        await house.eventually(laptop.has_sent_all)
        assert len(server.cable.carried) - before < 1.2 * PAGE_BYTES_MAX
    await house.converge(laptop, server)


async def test_a_connection_that_goes_silent_is_replaced(house, cluster, monkeypatch):
    cable = cluster.cable()
    async with Connection.open(RelaySettings.read(cable.urls), house.names) as relay:
        await relay.wait_connected()
        dead = relay.client
        cable.silence()
        monkeypatch.setattr(connection, "SILENCE_S", 0.1)
        await until(lambda: not dead.is_connected)
        monkeypatch.setattr(connection, "SILENCE_S", PATIENCE_S)
        await relay.wait_connected()
        await relay.client.flush(PATIENCE_S)
