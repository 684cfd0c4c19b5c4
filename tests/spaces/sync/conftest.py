import pytest

from tests.spaces.sync.fixtures import house, laptop, server  # noqa: F401
from tests.spaces.sync.nodes import Household


@pytest.fixture
def make_house(tmp_path):
    return lambda: Household(tmp_path)
