import pytest

from tests.support.provider import provider
from tickwell.features.agent import operations
from tickwell.records.authority import Caller


@pytest.fixture
async def model(rig):
    async with provider("openai") as model:
        await model.configure(rig)
        yield model


@pytest.fixture
def tool(rig):
    """Calls a tool as an MCP client in UTC."""

    async def call(name, /, **given):
        result = await operations.call(rig.device, Caller("mcp", space=rig.space), name, given, "UTC")
        await rig.settle()
        return result

    return call
