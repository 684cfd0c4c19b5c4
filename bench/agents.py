"""How soon an agent is answered: an MCP call through the SDK's client, and a chat request with no model."""

import asyncio
import json
import sys
import time
from collections.abc import Iterator

from mcp import Client, StdioServerParameters

from bench.measuring import percentile_ms, scratch
from tests.support.served import COMMAND, Served
from tickwell.home import Home

CALLS, WARM_UP = 200, 10
NO_OP = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("peer", log_level="ERROR")
@server.tool()
async def remind(when: str, text: str) -> str:
    return text
server.run()
"""


def mcp() -> Iterator[str]:
    """The peer is the same SDK serving a tool that does nothing. The device's own route shows what the hop adds."""
    with scratch() as folder:
        device = Served(folder / "home").start()
        try:
            ours = asyncio.run(_calls([*COMMAND, "mcp", "--home", str(device.home)]))
            direct = []
            device.http.headers["Authorization"] = f"Bearer {Home(device.home).address().agent_token}"
            for n in range(CALLS + WARM_UP):
                began = time.perf_counter()
                device.call("POST", "/v1/tools/remind", {"input": _reminder(f"direct {n}"), "tz": "UTC"})
                direct.append(time.perf_counter() - began)
            assert len(device.query("agent_triggers", filter={"kind": "once"}, limit=1_000)) == 2 * (CALLS + WARM_UP)
        finally:
            device.stop()
    peer = asyncio.run(_calls([sys.executable, "-c", NO_OP]))
    yield f"remind through MCP: {_spread(ours)} (target: 30 ms)"
    yield f"remind over HTTP:   {_spread(direct)}"
    yield f"the SDK's no-op:    {_spread(peer)}; tickwell takes {_median(ours) / _median(peer):.1f}x as long"


def chat() -> Iterator[str]:
    """From posting "remind me …" until a subscriber has bao's reply."""
    with scratch() as folder:
        device = Served(folder / "home").start()
        body, posted, answered = {"objectId": device.chat, "dataset": "chat_messages"}, [], []
        try:
            with device.http.stream("POST", f"{device.base}/query/subscribe", json=body) as stream:
                replies = _replies(stream.iter_lines())
                for n in range(CALLS + WARM_UP):
                    message, began = {"text": f"remind me in 20 minutes to stretch {n}"}, time.perf_counter()
                    [sent] = device.call("POST", f"{device.base}/objects/{device.chat}/chat/messages", message)[
                        "recordIds"
                    ]
                    posted.append(time.perf_counter() - began)
                    assert next(replies) == sent
                    answered.append(time.perf_counter() - began)
            assert len(device.query("agent_triggers", filter={"kind": "once"}, limit=1_000)) == CALLS + WARM_UP
        finally:
            device.stop()
    yield f"post to reply:  {_spread(answered)} (target: 100 ms)"
    yield f"the post alone: {_spread(posted)}"


async def _calls(command: list[str]) -> list[float]:
    took = []
    async with Client(StdioServerParameters(command=command[0], args=command[1:])) as client:
        await client.list_tools()
        for n in range(CALLS + WARM_UP):
            began = time.perf_counter()
            result = await client.call_tool("remind", _reminder(f"stretch {n}"))
            took.append(time.perf_counter() - began)
            assert not result.is_error, result
    return took


def _reminder(text: str) -> dict[str, str]:
    return {"when": "in 20 minutes", "text": text}


def _replies(lines: Iterator[str]) -> Iterator[str]:
    """The id of each message that gets a reply."""
    for line in lines:
        if line.startswith("data: ["):
            added = [each["doc"] for change in json.loads(line.removeprefix("data: ")) for each in change["added"]]
            yield from (message["replyToMessageId"] for message in added if "replyToMessageId" in message)


def _median(seconds: list[float]) -> float:
    return percentile_ms(seconds[WARM_UP:], 50)


def _spread(seconds: list[float]) -> str:
    slow = percentile_ms(seconds[WARM_UP:], 99)
    return f"p50 {_median(seconds):.1f} ms, p99 {slow:.1f} ms, first {1000 * seconds[0]:.0f} ms"
