import logging

import pytest

from tests.relay.nodes import RelayedHousehold
from tests.support.nats import Cluster


@pytest.fixture
def cluster(tmp_path):
    """One server. Its payload limit is low, so that pages travel in pieces."""
    with Cluster(tmp_path, config="max_payload: 32KB") as cluster:
        yield cluster


@pytest.fixture
def make_house(tmp_path, cluster):
    return lambda: RelayedHousehold(tmp_path, cluster)


@pytest.fixture
async def house(make_house, caplog):
    """A bug in a task of the mesh is only logged, so the log is checked too."""
    house = make_house()
    yield house
    await house.close()
    logged = caplog.get_records("setup") + caplog.get_records("call") + caplog.records
    assert [record.getMessage() for record in logged if record.levelno >= logging.ERROR] == []


@pytest.fixture
async def laptop(house):
    return await house.node("laptop").start()


@pytest.fixture
async def server(house, laptop):
    return await house.add("server", laptop)
