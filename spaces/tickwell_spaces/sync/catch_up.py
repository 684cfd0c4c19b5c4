"""Tracks how far a device that has come back has caught up with its peers. No I/O.

A device that starts, wakes or recovers has stale records: its peers may have run, moved or cancelled what it finds
overdue. Each return begins a *round*, in which it waits for each peer until that one's records are here, or none has
come for a while.
"""

from collections.abc import Callable, Collection
from enum import IntEnum

from tickwell_spaces.clock import Clock
from tickwell_spaces.sync.timers import BEAT_S

RELAY = "relay"
"""Stands for a sender while the relay's backlog is read, which may hold any peer's records."""

_BACKLOG_PAUSE_S = 10  # A transfer that stops for longer has broken off.


class Stage(IntEnum):
    STOPPED = 0
    """This device cannot fire, and its peers may be taking its place."""
    WAITING = 1
    INFORMED = 2
    """This device has its peers' urgent datasets. Their history is still arriving."""
    CURRENT = 3


class CatchUp:
    """Holds the state of the present round.

    Only the event loop changes it, except through `note_backlog`. Any thread may call that, and may read it.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock, self.round = clock, 0
        self.informed_at, self.waited_s = clock.now(), 0.0
        self._backlogs: dict[str, float] = {}
        self._overtaking: set[str] = set()
        self.begin(None)

    def begin(self, awaited: Collection[str] | None) -> None:
        """Starts a round that waits for these peers, or for all if given None."""
        self.stage, self.round = Stage.WAITING, self.round + 1
        self.since = self._clock.now() - BEAT_S  # A suspend is noticed up to that much after its end.
        """When the device came back. What was written here from then on is not stale."""
        self._wait_s = float("inf")
        self.waiting_for: list[str] = []
        self.has_word = False
        """Whether some peer's urgent datasets have arrived in this round."""
        self._awaited, self._began = awaited, self._clock.monotonic()
        self._arrivals: dict[str, float] = {}

    def limit_wait(self, seconds: float) -> None:
        """Sets how long this round waits for each peer, from the return or from that peer's last page."""
        self._wait_s = seconds

    def stop(self) -> None:
        self.stage, self.round = Stage.STOPPED, self.round + 1

    def note_link(self, peer: str) -> None:
        """Notes a new link. Only a peer's first restarts the wait, or one that keeps failing would never end it."""
        self._backlogs[peer] = self._clock.monotonic()
        self._arrivals.setdefault(peer, self._clock.monotonic())

    def note_backlog(self, sender: str, overtakes: bool = False) -> None:
        """Notes that part of a longer transfer is arriving. It `overtakes` if it comes before older records."""
        self._overtaking.update([sender] * overtakes)
        self._backlogs[sender] = self._arrivals[sender] = self._clock.monotonic()

    def note_drained(self, sender: str) -> None:
        self._backlogs.pop(sender, None)
        self._overtaking.discard(sender)

    def is_overtaken(self, but: str) -> bool:
        """Returns whether this device holds records ahead of older ones that are still arriving."""
        return bool(self._overtaking - {but}) and self.has_backlog(but)

    def has_backlog(self, but: str = "") -> bool:
        """Returns whether a transfer is under way, so that a record may be here without the one that answers it."""
        since = self._clock.monotonic() - _BACKLOG_PAUSE_S
        return any(at > since and sender != but for sender, at in list(self._backlogs.items()))

    def review(self, peers: Collection[str], stage_with: Callable[[str], Stage]) -> None:
        """Advances the stage to that of the slowest peer that is still waited for."""
        if Stage.STOPPED < self.stage < Stage.CURRENT:
            stages = {peer: stage_with(peer) for peer in peers if self._awaits(peer)}
            reached = min(stages.values(), default=Stage.CURRENT)
            self.waiting_for = [peer for peer, stage in stages.items() if stage == reached]
            self.has_word |= any(stage >= Stage.INFORMED for stage in stages.values())
            if self.stage < Stage.INFORMED <= reached:
                self.informed_at, self.waited_s = self._clock.now(), self._clock.monotonic() - self._began
            self.stage = max(self.stage, reached)

    def _awaits(self, peer: str) -> bool:
        last = max(self._began, *(self._arrivals.get(sender, self._began) for sender in (peer, RELAY)))
        return (self._awaited is None or peer in self._awaited) and self._clock.monotonic() < last + self._wait_s
