"""For tests of sync by any way. Each folder says in `make_house` which way."""

import logging

import pytest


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
