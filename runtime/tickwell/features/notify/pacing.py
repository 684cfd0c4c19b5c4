"""How fast one source may notify one target: a burst, and then one at each interval. No I/O.

Each source has a line of its own, so one that runs away delays nothing but itself. Turns are kept in memory, by a clock
that stands still in a suspend. So a backlog that falls due all at once, after a restart or a night, is paced afresh.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

from tickwell import limits


@dataclass
class _Line:
    rested_at: float
    """When it has its whole burst again."""
    turns: dict[str, float] = field(default_factory=dict)


class Pacer:
    def __init__(self) -> None:
        self._lines: dict[Hashable, _Line] = {}
        self._tidied_at = 0.0

    def wait_s(self, line_id: Hashable, now: float, holder: str | None) -> float:
        """Zero uses up a turn. Otherwise a holder keeps its place, and asks again after that long."""
        if now >= self._tidied_at + limits.notify_interval_seconds:
            self._tidied_at = now
            self._lines = {each: line for each, line in self._lines.items() if line.rested_at > now}
        line = self._lines.setdefault(line_id, _Line(now))
        if holder is not None and holder in line.turns:
            at = line.turns.pop(holder)
        else:
            at = line.rested_at - (limits.notify_burst_max - 1) * limits.notify_interval_seconds
            if holder is not None or at <= now:
                line.rested_at = max(line.rested_at, now) + limits.notify_interval_seconds
        if holder is not None and at > now:
            line.turns[holder] = at
        return max(at - now, 0)
