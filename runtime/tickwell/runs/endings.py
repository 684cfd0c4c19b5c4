"""In a crowd of runs, effects go before paperwork.

Recording a run's end, in its own record and its trigger's, costs as much as all that comes before. So while many runs
are yet to have their effects, those that have returned wait here. Everything that they did is on disk: after a crash
each resumes, finds its journal complete, and ends.
"""

import asyncio
from functools import partial
from itertools import islice

from tickwell.runs import tables
from tickwell.runs.execution import Surroundings, patiently
from tickwell.runs.run import Run
from tickwell_spaces.logs import log_bug
from tickwell_spaces.transaction import Transaction

_CROWD = 16
_WAITING_MAX = 10_000  # Past it, the oldest are recorded whatever the crowd.
_BATCH = 64  # Each is one transaction, which a reminder may have to wait for.


class Endings:
    def __init__(self, around: Surroundings, under_way: set[str]) -> None:
        self.waiting: dict[str, Run] = {}
        """Each as it will be stored."""
        self._around, self._under_way = around, under_way
        self._changed = asyncio.Event()
        self._recording: asyncio.Task[None] | None = None

    def put_off(self, ended: Run) -> bool:
        """False if its end should be recorded at once."""
        if len(self._under_way) <= _CROWD or len(self.waiting) >= _WAITING_MAX + _BATCH:
            return False
        self.waiting[ended.id] = ended
        self._recording = self._recording or asyncio.create_task(self._record_all())
        return True

    def reconsider(self) -> None:
        if len(self._under_way) <= _CROWD or len(self.waiting) >= _WAITING_MAX:
            self._changed.set()

    async def close(self) -> None:
        if recording := self._recording:
            recording.cancel()
            await asyncio.gather(recording, return_exceptions=True)

    async def _record_all(self) -> None:
        while self.waiting:
            self._changed.clear()
            self.reconsider()
            await self._changed.wait()
            batch = list(islice(self.waiting.values(), _BATCH))
            try:
                await patiently(self._around, partial(self._record, batch))
            except Exception as error:  # They stay as they are on disk, and resume at the next start.
                log_bug("ending runs", error)
            for run in batch:
                del self.waiting[run.id]
        self._recording = None

    def _record(self, batch: list[Run], tx: Transaction) -> None:
        for run in batch:
            if not tables.standing(tx.sql, run.id)[0]:
                self._around.moves.move(tx, run, "running")
