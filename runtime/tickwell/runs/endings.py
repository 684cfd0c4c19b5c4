"""In a crowd of runs, effects go before paperwork.

Recording a run's end, in its own record and its trigger's, costs as much as all that comes before. So while many runs
are yet to have their effects, those that have returned wait here. Everything that they did is on disk: after a crash
each resumes, finds its journal complete, and ends.
"""

import asyncio
from collections import OrderedDict
from functools import partial
from itertools import islice

from tickwell import limits
from tickwell.runs import tables
from tickwell.runs.execution import Surroundings, patiently
from tickwell.runs.run import Run
from tickwell_spaces.logs import log_bug
from tickwell_spaces.transaction import Transaction

_CROWD = 16
_BATCH = 64  # Each is one transaction, which a reminder may have to wait for.
_STOPPING_S = 3


class Endings:
    def __init__(self, around: Surroundings, under_way: set[str]) -> None:
        self.waiting: OrderedDict[str, tuple[Run, float]] = OrderedDict()
        """Each as it will be stored, and when its time is up."""
        self._around, self._under_way = around, under_way
        self._changed, self._stopping = asyncio.Event(), False
        self._recording: asyncio.Task[None] | None = None

    def put_off(self, ended: Run) -> bool:
        """False if its end should be recorded at once."""
        if len(self._under_way) <= _CROWD or self._is_overdue():
            return False
        self.waiting[ended.id] = ended, self._around.clock.monotonic() + limits.late_end_seconds
        self._recording = self._recording or asyncio.create_task(self._record_all())
        return True

    def reconsider(self) -> None:
        if len(self._under_way) <= _CROWD or self._stopping or self._is_overdue():
            self._changed.set()

    def record(self, tx: Transaction, run_id: str) -> Run | None:
        """Now, out of turn. None unless its end was waiting."""
        found = self.waiting.get(run_id)
        if found and not tables.standing(tx.sql, run_id)[0]:
            return self._around.moves.move(tx, found[0], "running")
        return None

    async def close(self) -> None:
        if recording := self._recording:
            self._stopping = True
            self.reconsider()
            await asyncio.wait([recording], timeout=_STOPPING_S)
            recording.cancel()
            await asyncio.gather(recording, return_exceptions=True)

    def _is_overdue(self) -> bool:
        if not self.waiting:
            return False
        _, due = next(iter(self.waiting.values()))
        return len(self.waiting) >= limits.late_ends_max or due <= self._around.clock.monotonic()

    async def _record_all(self) -> None:
        while self.waiting:
            self._changed.clear()
            self.reconsider()
            await self._changed.wait()
            batch = list(islice(self.waiting, _BATCH))
            try:
                await patiently(self._around, partial(self._record_each, batch))
            except Exception as error:  # They stay as they are on disk, and resume at the next start.
                log_bug("ending runs", error)
            for run_id in batch:
                del self.waiting[run_id]
        self._recording = None

    def _record_each(self, run_ids: list[str], tx: Transaction) -> None:
        for run_id in run_ids:
            self.record(tx, run_id)
