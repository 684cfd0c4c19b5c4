"""Finds out when this device cannot fire, and says so in its log and to its peers, which then take its place."""

import asyncio
import shutil

from tickwell_spaces.clock import Clock
from tickwell_spaces.logs import log
from tickwell_spaces.store import Store
from tickwell_spaces.supervisor import Supervisor
from tickwell_spaces.sync.mesh import Mesh

SCHEDULING = "starting what is due"
"""The name of the scheduler's task, as its supervisor knows it."""

_CHECK_S, _RECHECK_S = 5, 1
_STUCK_CHECKS = 6  # Far longer than the largest write takes.
_FREE_BYTES_MIN = 1 << 20


class Health:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock, self._wake = store, clock, asyncio.Event()
        self.supervisor = Supervisor(clock, self._wake.set)
        self._is_checking = self._is_disk_full = self._was_refused = False
        self._commit, self._checks_at_commit, self._counted_at = store.commit_under_way, 0, clock.monotonic()
        store.refusal_listeners.append(self._note_refusal)

    @property
    def idle(self) -> bool:
        return not self._is_checking and not self._wake.is_set()

    async def serve(self, mesh: Mesh) -> None:
        while True:
            self._wake.clear()
            self._is_checking = True
            if (fault := await self._fault()) != mesh.presence.own_fault:
                mesh.report(fault)
                log.warning(f"This device cannot fire: {fault}." if fault else "This device can fire again.")
            self._is_checking = False
            await self._clock.wait(self._wake, _RECHECK_S if fault else _CHECK_S)

    def _note_refusal(self) -> None:
        if not self._is_disk_full:
            self._was_refused = True
            self._wake.set()

    async def _fault(self) -> str:
        """Returns why this device cannot fire, or "" if it can.

        One refused write may only have been too large, so the disk is tried with another.
        """
        if self._is_stuck():
            return "its disk does not answer"
        is_suspect, self._was_refused = self._was_refused or self._is_disk_full, False
        if is_suspect or shutil.disk_usage(self._store.path.parent).free < _FREE_BYTES_MIN:
            self._is_disk_full = not await self._store.has_room()
        if self._is_disk_full:
            return "its disk is full"
        failure = self.supervisor.failures.get(SCHEDULING)
        return f"its scheduler has failed with {failure.error[:60]}" if failure and failure.is_down else ""

    def _is_stuck(self) -> bool:
        """Whether one commit has been under way for too long.

        It counts checks, not seconds, so that a suspend in mid-commit is no fault.
        """
        commit, now = self._store.commit_under_way, self._clock.monotonic()
        if commit is None or commit != self._commit:
            self._commit, self._checks_at_commit, self._counted_at = commit, 0, now
        elif now - self._counted_at >= _CHECK_S:
            self._checks_at_commit, self._counted_at = self._checks_at_commit + 1, now
        return self._checks_at_commit >= _STUCK_CHECKS
