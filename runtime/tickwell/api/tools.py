"""The routes behind the MCP server."""

from typing import Any

from fastapi import APIRouter

from tickwell.api.access import AgentRoute, TheCaller, TheDevice
from tickwell.features.agent import operations
from tickwell_spaces.models import Model

router = APIRouter(prefix="/v1/tools", route_class=AgentRoute, tags=["tools"])


class Tools(Model):
    tools: list[dict[str, Any]]


class ToolCall(Model):
    input: dict[str, Any] = {}
    tz: str | None = None
    """The person's zone. By default, the device's."""


@router.get("")
async def list_tools(device: TheDevice, caller: TheCaller) -> Tools:
    """Each has a name, a description and a JSON schema of its input."""
    return Tools(tools=[offer.shown() for offer in await operations.offers(device, caller)])


@router.post("/{tool}")
async def call_tool(device: TheDevice, caller: TheCaller, tool: str, body: ToolCall) -> dict[str, Any]:
    """In the first space. A call that needs more authority than the caller has gives `awaiting_approval`."""
    return await operations.call(device, caller, tool, body.input, body.tz)
