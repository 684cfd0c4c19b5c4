import pytest

from tests.spaces.opening import open_store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
async def store(path):
    async with open_store(path) as opened:
        yield opened
