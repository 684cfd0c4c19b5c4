"""The two lanes in which workers execute steps.

The quick lane sends steps of about a millisecond to two workers, in batches. A step stops at its first new effect, so
no worker ever waits for the disk, and the effects of a whole batch share one commit. A step that needs more fuel says
so. One that hangs inside a built-in, or kills its worker, costs that worker; the rest of its batch goes to another.

A program is *proven* once a step of it has come back. One worker, always warm, serves proven programs only, so that an
unproven one that hangs cannot delay a reminder. The other starts with the first unproven program, and ends when idle.

The busy lane gives a whole worker, at low priority, to a run that computes at length or performs many effects. Its
workers start as they are needed, up to a limit, and end when they have been idle for a while.
"""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import NamedTuple

from tickwell.sandbox.process import Died, Job, Worker, start_patiently
from tickwell.sandbox.protocol import Report, WantsTime

_BATCH_MAX = 64
_STALL_S = 0.15
_REMEMBERED_MAX = 10_000
_IDLE_S = 10

_NICENESS = 10


class _Waiting(NamedTuple):
    job: Job
    report: asyncio.Future[Report]


class QuickLane:
    def __init__(self, proven: Iterable[str]) -> None:
        self.confined = False
        self._standing = dict.fromkeys(proven, True)
        """By the digest of a program's entry: True if proven, False if it hangs. A stranger has none."""
        self._proven: deque[_Waiting] = deque()
        self._strangers: deque[_Waiting] = deque()
        self._wake = asyncio.Event()
        self._second_wanted = asyncio.Event()
        self._runners: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        first = await Worker.start()
        self.confined = first.confined
        self._runners = [asyncio.create_task(self._serve_proven(first)), asyncio.create_task(self._serve_strangers())]
        await asyncio.sleep(0)  # Let the first take charge of its worker.

    async def close(self) -> None:
        for runner in self._runners:
            runner.cancel()
        await asyncio.gather(*self._runners, return_exceptions=True)

    async def step(self, job: Job) -> Report:
        waiting = _Waiting(job, asyncio.get_running_loop().create_future())
        self._queue(waiting)
        return await waiting.report

    def forgive(self, job: Job) -> None:
        """The program has just run quickly elsewhere."""
        if self._standing.get(_digest(job)) is False:
            del self._standing[_digest(job)]

    def _queue(self, waiting: _Waiting) -> None:
        digest = _digest(waiting.job)
        if waiting.report.done():
            return
        if (standing := self._standing.get(digest)) is False:
            waiting.report.set_result(WantsTime())
            return
        (self._proven if standing else self._strangers).append(waiting)
        self._wake.set()
        if not standing:
            self._second_wanted.set()

    async def _serve_proven(self, worker: Worker) -> None:
        while True:
            await self._serve(worker, [self._proven], idle_s=None)
            worker = await start_patiently()

    async def _serve_strangers(self) -> None:
        while True:
            await self._second_wanted.wait()
            await self._serve(await start_patiently(), [self._strangers, self._proven], _IDLE_S)
            if not self._strangers:
                self._second_wanted.clear()

    async def _serve(self, worker: Worker, queues: list[deque[_Waiting]], idle_s: float | None) -> None:
        """Until the worker is worn or has been idle this long."""
        try:
            while worker.usable and (queue := await self._work(queues, idle_s)) and worker.usable:
                await self._run(worker, deque(queue.popleft() for _ in range(min(len(queue), _BATCH_MAX))))
        finally:
            await worker.stop()

    async def _work(self, queues: list[deque[_Waiting]], idle_s: float | None) -> deque[_Waiting] | None:
        """The first queue that holds anything, as soon as one does."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(idle_s):
                while not any(queues):
                    self._wake.clear()
                    await self._wake.wait()
        return next(filter(None, queues), None)

    async def _run(self, worker: Worker, batch: deque[_Waiting]) -> None:
        try:
            worker.send("quick", [waiting.job for waiting in batch])
            while batch and (report := await _report(worker)) is not None:
                waiting = batch.popleft()
                self._remember(_digest(waiting.job), True)
                if not waiting.report.done():
                    waiting.report.set_result(report)
        except Exception as error:  # The lane goes on. A step that is at fault ends up alone, in the busy lane.
            if not isinstance(error, Died):
                logging.getLogger("tickwell").error("%s while stepping a batch of runs.", type(error).__name__)
        if batch:
            worker.worn = True
            self._blame(batch)

    def _blame(self, batch: deque[_Waiting]) -> None:
        """A proven program becomes a stranger, since a loaded machine can stall anything once. A stranger leaves."""
        digest = _digest(batch[0].job)
        if self._standing.get(digest):
            del self._standing[digest]
        else:
            self._remember(digest, False)
        waiting = [*batch, *self._proven, *self._strangers]
        self._proven.clear()
        self._strangers.clear()
        for each in waiting:
            self._queue(each)

    def _remember(self, digest: str, standing: bool) -> None:
        self._standing.pop(digest, None)
        self._standing[digest] = standing
        if len(self._standing) > _REMEMBERED_MAX:
            del self._standing[next(iter(self._standing))]


async def _report(worker: Worker) -> Report | None:
    report = await worker.receive(_STALL_S)
    # A second, short wait tells a silent worker from an event loop that was too busy to listen.
    return report if report is not None else await worker.receive(_STALL_S / 10)


def _digest(job: Job) -> str:
    return job.program.sources[job.program.entry].digest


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
