"""Tasks that stand and fall together."""

import asyncio
from collections.abc import Coroutine


async def race(*works: Coroutine[None, None, object]) -> None:
    """Until the first ends. Raises what it raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        while running := [task for task in tasks if task.cancel()]:  # The NATS client can swallow a cancellation.
            await asyncio.wait(running, timeout=0.1)
        errors = [task.exception() for task in tasks if not task.cancelled()]
    for error in filter(None, errors):
        raise error
