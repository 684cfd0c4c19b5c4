import pytest

from tests.relay.nodes import RelayedHousehold
from tests.spaces.sync.fixtures import house, laptop, server  # noqa: F401
from tests.support.nats import Cluster
from tests.support.waiting import PATIENCE_S
from tickwell_spaces.sync.relay import connection, door


@pytest.fixture(autouse=True)
def patient_connections(monkeypatch):
    for module in (connection, door):
        monkeypatch.setattr(module, "CONNECT_S" if module is connection else "_CONNECT_S", PATIENCE_S)


@pytest.fixture
def cluster(tmp_path):
    """One server. Its payload limit is low, so that pages travel in pieces."""
    with Cluster(tmp_path, config="max_payload: 32KB") as cluster:
        yield cluster


@pytest.fixture
def make_house(tmp_path, cluster):
    return lambda: RelayedHousehold(tmp_path, cluster)
