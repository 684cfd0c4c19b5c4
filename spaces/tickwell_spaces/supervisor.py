"""Runs long-lived tasks: restarts those that fail, remembers that they did, and ends groups of them together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from typing import NamedTuple

from tickwell_spaces.clock import Clock
from tickwell_spaces.errors import Damaged
from tickwell_spaces.logs import log_bug

_PAUSES_S = (1, 15, 60)  # The second is long enough for another device to take over.
_STEADY_S = 600  # A task that ran for this long starts again from the shortest pause.


class Failure(NamedTuple):
    error: str
    """The exception's type. Its text may quote what a user wrote."""
    at: float
    in_a_row: int
    is_down: bool
    """The task has yet to be started again."""


class Supervisor:
    def __init__(self, clock: Clock, on_change: Callable[[], None] = lambda: None) -> None:
        self.failures: dict[str, Failure] = {}
        """The latest failure of each task, by what the task does."""
        self._clock, self._on_change = clock, on_change

    async def keep(self, doing: str, work: Callable[[], Awaitable[object]]) -> None:
        """Runs `work` until it returns, starting it again after each failure. `doing` completes "It failed while"."""
        clock, in_a_row = self._clock, 0
        while True:
            began = clock.monotonic()
            try:
                await work()
                return
            except (Exception, asyncio.CancelledError) as error:
                if (task := asyncio.current_task()) and task.cancelling():  # Else only what it awaited was cancelled.
                    raise asyncio.CancelledError from None
                if not isinstance(error, Damaged):  # The store reports that, and it is no bug.
                    log_bug(doing, error)
                in_a_row = 1 if clock.monotonic() - began > _STEADY_S else in_a_row + 1
                failure = Failure(type(error).__name__, clock.now(), in_a_row, is_down=True)
            self._note(doing, failure)
            await clock.wait(asyncio.Event(), _PAUSES_S[min(in_a_row, len(_PAUSES_S)) - 1])
            self._note(doing, failure._replace(is_down=False))

    @contextlib.asynccontextmanager
    async def keeping(self, works: Mapping[str, Callable[[], Awaitable[object]]]) -> AsyncIterator[None]:
        """Keeps each work running for the length of the block. They are stopped one by one, the last first."""
        async with contextlib.AsyncExitStack() as stack:
            for doing, work in works.items():
                stack.push_async_callback(_stop, asyncio.create_task(self.keep(doing, work)))
            yield

    def _note(self, doing: str, failure: Failure) -> None:
        self.failures[doing] = failure
        self._on_change()


class BackgroundTasks:
    """Holds tasks that end together, and logs any that fails as a bug while `doing`."""

    def __init__(self, supervisor: Supervisor, doing: str) -> None:
        self.is_closing = False
        self._supervisor, self._doing = supervisor, doing
        self._tasks: set[asyncio.Task[None]] = set()

    def keep(self, doing: str, work: Callable[[], Awaitable[None]]) -> None:
        """Starts a task that the supervisor restarts whenever it fails."""
        self.spawn(self._supervisor.keep(doing, work))

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)
        return task

    async def close(self) -> None:
        self.is_closing = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_bug(self._doing, error)


async def race(*works: Coroutine[None, None, object]) -> None:
    """Runs the coroutines until the first ends, then cancels the rest. Raises what that one raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        while running := [task for task in tasks if task.cancel()]:  # The NATS client can swallow a cancellation.
            await asyncio.wait(running, timeout=0.1)
        errors = [task.exception() for task in tasks if not task.cancelled()]
    for error in filter(None, errors):
        raise error


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
