"""Tracks who has been heard from lately, by any path, and whether it can fire. Heartbeats are never records."""

from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple, TypeAlias

from pydantic import Field

from tickwell_spaces.clock import Clock, Moment
from tickwell_spaces.sync.catch_up import CatchUp
from tickwell_spaces.sync.timers import SUSPEND_S

_HOP_S = 0.5  # Added to a second-hand age, so that two devices cannot keep a third alive by reporting it to each other.

Age: TypeAlias = Annotated[float, Field(ge=0)]
Cause: TypeAlias = Annotated[str, Field(max_length=200)]
"""Why a device cannot fire, as a clause: "its disk is full". Empty if it can."""


class Fault(NamedTuple):
    age_s: Age
    cause: Cause


class Presence:
    """Holds the last sign of life of each peer. Only the event loop changes it; any thread may read it."""

    def __init__(
        self, me: str, clock: Clock, reachable_s: float, relay: Callable[[], bool | None] = lambda: None
    ) -> None:
        self.me, self._clock, self._reachable_s = me, clock, reachable_s
        self.relay = relay
        """Returns whether the relay is connected, or None on a device that has none."""
        self.catch_up = CatchUp(clock)
        self.own_fault: Cause = ""
        self._heard: dict[str, Moment] = {}
        self._heard_able: dict[str, Moment] = {}
        self._faults: dict[str, Cause] = {}
        self._seen_at: dict[str, float] = {}
        self._awake_since = self._pulsed = clock.moment()

    def reachable(self, peer: str) -> bool:
        return peer == self.me or self._is_recent(self._heard.get(peer))

    def fault(self, peer: str) -> Cause:
        """Returns why a reachable device cannot fire. Empty if it can, or is not reachable."""
        return self.own_fault if peer == self.me else self._faults.get(peer, "") if self.reachable(peer) else ""

    def can_fire(self, peer: str) -> bool:
        return self.reachable(peer) and not self.fault(peer)

    def away(self, peer: str) -> bool:
        """Returns whether a peer has been silent or unable to fire for long enough, while this device listened.

        No peer is away just after this device starts or wakes.
        """
        has_listened = self._clock.monotonic() - self._awake_since.monotonic > self._reachable_s
        return peer != self.me and has_listened and not self._is_recent(self._heard_able.get(peer))

    def seen_at(self, peer: str) -> float | None:
        return self._clock.now() if peer == self.me else self._seen_at.get(peer)

    def recall(self, seen_at: Mapping[str, float]) -> None:
        self._seen_at = dict(seen_at) | self._seen_at

    def hear(self, peer: str, fault: Cause | None = None) -> None:
        """Notes a sign of life. Without `fault`, the fault that the peer last reported is kept."""
        self._note(peer, 0, self._faults.get(peer, "") if fault is None else fault)

    def hear_of(self, able: Mapping[str, float], faults: Mapping[str, Fault]) -> None:
        """Notes what a peer has heard of others, where that is newer than what is known."""
        for peer, (age_s, cause) in [*((peer, (age_s, "")) for peer, age_s in able.items()), *faults.items()]:
            if peer not in self._heard or age_s + _HOP_S < self._clock.age_s(self._heard[peer]):
                self._note(peer, age_s + _HOP_S, cause)

    def hearsay(self) -> dict[str, float]:
        """Returns the seconds since each reachable peer was last known to be able to fire."""
        return {peer: self._clock.age_s(heard) for peer, heard in self._heard_able.items() if self._is_recent(heard)}

    def faults(self) -> dict[str, Fault]:
        faulty = (peer for peer in self._faults if self.fault(peer))
        return {peer: Fault(self._clock.age_s(self._heard[peer]), self._faults[peer]) for peer in faulty}

    def pulse(self) -> None:
        """Notes that this process is running, and must be called every few seconds.

        It does nothing after a suspend, until `wake` is called, so no caller can hide one from another.
        """
        if not self.dozed():
            self._pulsed = self._clock.moment()

    def dozed(self) -> bool:
        """Returns whether the machine slept, the process got no time, or the clock was set, since the last pulse."""
        return self.dozed_s > SUSPEND_S

    @property
    def dozed_s(self) -> float:
        return self._clock.age_s(self._pulsed)

    def wake(self) -> None:
        self._heard, self._heard_able, self._faults = {}, {}, {}
        self._awake_since = self._pulsed = self._clock.moment()

    def _note(self, peer: str, age_s: float, fault: Cause) -> None:
        now = self._clock.moment()
        self._heard[peer] = heard = Moment(now.wall - age_s, now.monotonic - age_s)
        self._seen_at[peer], self._faults[peer] = heard.wall, fault
        if not fault:
            self._heard_able[peer] = heard

    def _is_recent(self, heard: Moment | None) -> bool:
        return heard is not None and self._clock.age_s(heard) <= self._reachable_s
