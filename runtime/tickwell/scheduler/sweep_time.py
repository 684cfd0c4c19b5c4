"""The time that retention measures age against: the latest reading of the clock that can be believed.

A start after a long absence and a clock that is wrong look the same, as a jump. What tells them apart is what follows.
A wrong clock is put back, and a right one goes on. So a reading after a jump is believed once the clock has been seen a
day or more beyond it, whether the device stayed on or not.
"""

from typing import NamedTuple, cast

from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

_DAY = 86_400
_JUMP_S, _PAUSE_S = 7 * _DAY, _DAY
_ABSENCE_MAX_S = 400 * _DAY  # A longer jump may be from one wrong reading to another, so it confirms nothing.
_LOCAL = "sweeps"


class Sweeps(NamedTuple):
    read_at: float
    swept_at: float = 0
    paused_until: float = 0

    def at(self, now: float) -> "Sweeps":
        step_s = now - self.read_at
        if -_DAY < step_s < _JUMP_S:
            return self._replace(read_at=now) if now < self.paused_until else Sweeps(now, now)
        believed = self.read_at if 0 < step_s < _ABSENCE_MAX_S else min(self.swept_at, now)
        return Sweeps(now, believed, now + _PAUSE_S)


def begin(tx: Transaction) -> None:
    if not _stored(tx):
        tx.set_local(_LOCAL, [*Sweeps(tx.now)])


def advance(tx: Transaction) -> float:
    """Takes a reading of the clock, and returns the time that is now believed."""
    sweeps = (_stored(tx) or Sweeps(tx.now)).at(tx.now)
    tx.set_local(_LOCAL, [*sweeps])
    return sweeps.swept_at


def believed(snapshot: Snapshot, now: float) -> float:
    return min(sweeps.swept_at, now) if (sweeps := snapshot.of_account(_stored)) else 0


def _stored(snapshot: Snapshot) -> Sweeps | None:
    stored = snapshot.get_local(_LOCAL)
    return Sweeps(*cast(Sweeps, stored)) if stored else None
