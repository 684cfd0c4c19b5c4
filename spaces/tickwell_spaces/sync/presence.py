"""Who has been heard from lately, by any path. Heartbeats are never records."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tickwell_spaces.clock import Clock

_HOP_S = 0.5  # Added to hearsay, so that two devices cannot keep a third alive by telling each other about it.
_DOZE_S = 6  # Short of what would let a peer take this device for away.


class _Moment(NamedTuple):
    wall: float
    monotonic: float


class Presence:
    """The event loop changes it; any thread may read it."""

    def __init__(self, me: str, clock: Clock, reachable_s: float) -> None:
        self.me, self._clock, self._reachable_s = me, clock, reachable_s
        self.relay: Callable[[], bool | None] = lambda: None
        """Whether the relay is connected. None on a device that has none."""
        self._heard: dict[str, _Moment] = {}
        self._seen_at: dict[str, float] = {}
        self._awake_since = self._ticked = self._pulsed = self._now()

    def reachable(self, peer: str) -> bool:
        return peer == self.me or (
            (heard := self._heard.get(peer)) is not None and self._age(heard) <= self._reachable_s
        )

    def away(self, peer: str) -> bool:
        """Silent for long enough, while this device was listening. Just after a start, a peer may be neither."""
        return not self.reachable(peer) and self._clock.monotonic() - self._awake_since.monotonic > self._reachable_s

    def seen_at(self, peer: str) -> float | None:
        return self._clock.now() if peer == self.me else self._seen_at.get(peer)

    def recall(self, seen_at: Mapping[str, float]) -> None:
        self._seen_at = dict(seen_at) | self._seen_at

    def hear(self, peer: str, hearsay: Mapping[str, float]) -> None:
        now = self._now()
        for each, age in ({other: age + _HOP_S for other, age in hearsay.items()} | {peer: 0}).items():
            if each not in self._heard or age < self._age(self._heard[each]):
                self._heard[each] = _Moment(now.wall - age, now.monotonic - age)
                self._seen_at[each] = now.wall - age

    def hearsay(self) -> dict[str, float]:
        return {peer: self._age(heard) for peer, heard in self._heard.items() if self.reachable(peer)}

    def tick(self) -> None:
        """Call about once a second. Only `wake` ends a doze, so no caller can hide one from another."""
        if not self.dozed():
            self._ticked = self._pulsed = self._now()

    def pulse(self) -> None:
        """Call every few seconds, from a task that waits for nothing else."""
        if not self.stood_still():
            self._pulsed = self._now()

    def dozed(self) -> bool:
        """The device stood still, or whoever ticks was held up, as by a slow or full disk."""
        return self._age(self._ticked) > _DOZE_S or self.stood_still()

    def stood_still(self) -> bool:
        """The machine slept, the process got no time, or the clock was set."""
        return self._age(self._pulsed) > _DOZE_S

    def wake(self) -> None:
        self._heard = {}
        self._awake_since = self._ticked = self._pulsed = self._now()

    def _now(self) -> _Moment:
        return _Moment(self._clock.now(), self._clock.monotonic())

    def _age(self, moment: _Moment) -> float:
        """By whichever clock says more, since the monotonic one stands still during a suspend."""
        return max(abs(self._clock.now() - moment.wall), self._clock.monotonic() - moment.monotonic)
