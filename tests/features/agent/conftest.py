import pytest

from tests.support.provider import provider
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
        result = await rig.call_tool(name, given, Caller("mcp", space=rig.space))
        await rig.settle()
        return result

    return call
