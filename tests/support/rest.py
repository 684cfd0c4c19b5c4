"""Tell when the devices in this process are at rest: nothing more happens until a fake clock moves, or a test acts.

They are at rest when the event loop has nothing to run, and no work is in flight on a thread, in a socket or in another
process. `in_flight` lists the kinds of work that are counted.
"""

import asyncio
import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable
from typing import NamedTuple

from tests.support.waiting import NotYet, until

_RELEASED = contextvars.ContextVar("released", default=None)


class _Work(NamedTuple):
    what: str
    loop: asyncio.AbstractEventLoop
    is_in_flight: Callable[[], bool]


_begun = {}
round_trips = []
"""Coroutine functions that wait for what cannot be counted. Each gives True if there was anything to wait for."""


async def rest():
    """Return when the devices are at rest."""
    __tracebackhide__ = True
    await until(lambda: at_rest(), every_s=0.0005)  # A failure quotes this line, and not all of `at_rest`.


async def at_rest():
    loop = asyncio.get_running_loop()
    for _ in range(2):  # The second turn polls the sockets after all that ran in the first.
        await asyncio.sleep(0)
        if busy := {work.what for work in list(_begun.values()) if work.loop is loop and work.is_in_flight()}:
            return NotYet(f"In flight: {', '.join(sorted(busy))}.")
        if loop._ready:
            return NotYet("The event loop is busy.")
    for round_trip in round_trips:
        if await round_trip():
            return NotYet("Messages keep crossing the relay.")
    return True


def counted(function, what, only_while=lambda *_: True):
    """Wrap a coroutine function, so that each call counts as in flight. `only_while` is given its first argument."""

    @functools.wraps(function)
    async def wrapper(*args, **options):
        key, released = object(), _RELEASED.get()

        def is_in_flight():
            return (not released or released.is_set()) and only_while(*args[:1])

        _begun[key] = _Work(what, asyncio.get_running_loop(), is_in_flight)
        try:
            return await function(*args, **options)
        finally:
            del _begun[key]

    return wrapper


@contextlib.asynccontextmanager
async def stalled(call):
    """Occupy a thread for the length of the block, while the clock is free to move.

    `call(wait)` must have that thread call `wait`, as `store.write` does.
    """
    entered, released, context = threading.Event(), threading.Event(), contextvars.copy_context()

    def wait(*_):
        entered.set()
        released.wait()

    await rest()
    context.run(_RELEASED.set, released)
    task = asyncio.create_task(call(wait), context=context)
    try:
        await until(entered.is_set)
        yield
    finally:
        released.set()
        await task
