"""The times of a recurring trigger. Pure, and the same on every device."""

from dataclasses import dataclass

from tickwell.records.triggers.kinds import Cron, Interval
from tickwell_spaces import ids

_INSTANT_S = 0.001  # Occurrences fall on whole milliseconds.


@dataclass(frozen=True)
class Series:
    when: Cron | Interval
    phase: float
    """What an interval counts from."""
    until: float | None = None
    jitter_s: float = 0
    salt: str = ""

    def after(self, at: float) -> float | None:
        found = self.following(at)
        return None if found is None or (self.until is not None and found > self.until) else found

    def following(self, at: float) -> float | None:
        """The next time of the pattern, even past `until`."""
        return self.when.cron.after(at) if isinstance(self.when, Cron) else self._beat(self.when, at, ahead=1)

    def latest(self, at: float) -> float:
        """The last occurrence at or before `at`. The caller knows that there is one."""
        at = at if self.until is None else min(at, self.until)
        return self.when.cron.latest(at) or 0 if isinstance(self.when, Cron) else self._beat(self.when, at, ahead=0)

    def before(self, at: float) -> float:
        return self.latest(at - _INSTANT_S)

    def due(self, at: float) -> float:
        """When an occurrence starts: never early, and before the next."""
        if not self.jitter_s:
            return at
        room = min(self.jitter_s, (self.following(at) or float("inf")) - at)
        return at + int(ids.derive("jitter", self.salt, float(at))[:8], 16) / 2**32 * room

    def _beat(self, interval: Interval, at: float, ahead: int) -> float:
        phase_ms, at_ms = (round(seconds * 1_000_000) // 1000 for seconds in (self.phase, at))
        return (phase_ms + ((at_ms - phase_ms) // interval.every_ms + ahead) * interval.every_ms) / 1000
