"""Waiting for real threads and processes. The limit only turns a hang into a failure."""

import asyncio
import inspect
import time

PATIENCE_S = 150


def wait_for(check, every_s=0.01):
    """Poll until `check` gives something true, and give that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(every_s)
    return found


async def until(check, every_s=0.002):
    """The same, in an event loop. `check` may be a coroutine function."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := await result if inspect.isawaitable(result := check()) else result):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(every_s)
    return found
