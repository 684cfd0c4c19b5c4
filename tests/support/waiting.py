"""Waiting for real threads and processes. The limit only turns a hang into a failure, which says what was awaited."""

import asyncio
import functools
import inspect
import os
import reprlib
import textwrap
import time
from dataclasses import dataclass

PATIENCE_S = 150


@dataclass
class NotYet:
    """What a check may give in place of False, to say why."""

    why: str

    def __bool__(self):
        return False


def wait_for(check, every_s=0.01):
    """Poll until `check` gives something true, and give that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + PATIENCE_S
    while not (found := check()):
        if time.monotonic() > deadline:
            raise unmet(check, found, f"{PATIENCE_S} s")
        time.sleep(every_s)
    return found


async def until(check, every_s=0.002):
    """As `wait_for`, in an event loop. `check` may be a coroutine function."""
    __tracebackhide__ = True
    deadline = time.monotonic() + PATIENCE_S
    while not (found := await outcome(check)):
        if time.monotonic() > deadline:
            raise unmet(check, found, f"{PATIENCE_S} s")
        await asyncio.sleep(every_s)
    return found


async def outcome(check):
    return await found if inspect.isawaitable(found := check()) else found


def unmet(check, found, waited):
    """The error for a check that never held."""
    last = found.why if isinstance(found, NotYet) else f"It last gave {found!r}."
    return AssertionError(f"Waited {waited} for {_describe(check)}\n{last}")


def _describe(check):
    """A check's name, place and source, and the values that it was given."""
    given = []
    if isinstance(check, functools.partial):
        check, given = check.func, [reprlib.repr(value) for value in (*check.args, *check.keywords.values())]
    if inspect.ismethod(check):
        check, given = check.__func__, [repr(check.__self__), *given]
    if not inspect.isfunction(check):
        return repr(check)
    code = check.__code__
    given += [f"{name}={reprlib.repr(value)}" for name, value in inspect.getclosurevars(check).nonlocals.items()]
    heading = f"{code.co_qualname} at {os.path.relpath(code.co_filename)}:{code.co_firstlineno}"
    source = textwrap.indent(textwrap.dedent(inspect.getsource(check)).rstrip(), "    ")
    return f"{heading}{', with ' * bool(given)}{', '.join(given)}:\n{source}"
