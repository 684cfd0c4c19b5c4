import pytest

from tests.relay.nodes import RelayedHousehold
from tests.spaces.sync.fixtures import house, laptop, server  # noqa: F401
from tests.support.nats import Cluster


@pytest.fixture
def cluster(tmp_path):
    """Starts one server. Its payload limit is low, so that pages travel in pieces."""
    with Cluster(tmp_path, config="max_payload: 32KB") as cluster:
        yield cluster


@pytest.fixture
def make_house(tmp_path, cluster):
    return lambda: RelayedHousehold(tmp_path, cluster)
