"""Fixtures for tests of sync, direct or relayed. Each folder's `make_house` says which."""

import logging

import pytest


@pytest.fixture
async def house(make_house, caplog):
    """Yields a household, and then checks the log, since a bug in a task of the mesh is only logged."""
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
