"""The busy lane: a worker to itself, at low priority, for a run that computes at length or performs many effects.

Workers start as they are needed, up to a limit, and end when they have been idle for a while.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tickwell.sandbox.process import Worker, start_patiently

_IDLE_S = 10
_NICENESS = 10


class BusyLane:
    def __init__(self, places: int) -> None:
        self._places = asyncio.Semaphore(places)
        self._idle: dict[Worker, asyncio.TimerHandle] = {}
        self._stopping: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def worker(self) -> AsyncIterator[Worker]:
        """If the block raises, the worker may be in mid-step, and is ended."""
        async with self._places:
            worker = self._take() or await start_patiently(_NICENESS)
            try:
                yield worker
            except BaseException:
                worker.worn = True
                raise
            finally:
                idle_s = _IDLE_S if worker.usable else 0
                self._idle[worker] = asyncio.get_running_loop().call_later(idle_s, self._retire, worker)

    async def close(self) -> None:
        for worker in list(self._idle):
            self._retire(worker)
        await asyncio.gather(*self._stopping)

    def _take(self) -> Worker | None:
        if worker := next((worker for worker in reversed(self._idle) if worker.usable), None):
            self._idle.pop(worker).cancel()
        return worker

    def _retire(self, worker: Worker) -> None:
        self._idle.pop(worker).cancel()
        self._stopping.add(task := asyncio.create_task(worker.stop()))
        task.add_done_callback(self._stopping.discard)
