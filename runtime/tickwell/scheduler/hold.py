"""What may start while a device that has come back is still catching up with its peers. Pure.

    What was set or asked for since          starts at once: no peer can know better
    Any other trigger's time                 waits for the peers' triggers, which sync first
    Parked runs, work, events and the chat   wait for all history, since its records say what peers have done

Events and work that came by sync also wait whenever a backlog is arriving: their ending may be in its next page.
"""

from typing import NamedTuple

from tickwell.records.triggers import trigger
from tickwell.runs.run import RunSpec
from tickwell.runs.work import ledger
from tickwell.scheduler.inbox import InboxEntry
from tickwell_spaces.record import STAMP_DIGITS, Record, Stamp, is_by, stamp_time
from tickwell_spaces.sync.catch_up import CatchUp, Stage
from tickwell_spaces.transaction import Transaction

_EXCUSED_FOR_S = 60  # By then all that fell due during the wait has been handled.


class Hold(NamedTuple):
    round: int
    stage: Stage
    since: float
    informed_at: float
    waited_s: float
    has_backlog: bool
    has_word: bool

    @classmethod
    def of(cls, catch_up: CatchUp) -> "Hold":
        times = (catch_up.since, catch_up.informed_at, catch_up.waited_s)
        return cls(catch_up.round, catch_up.stage, *times, catch_up.has_backlog(), catch_up.has_word)

    @property
    def is_over(self) -> bool:
        return self.stage == Stage.CURRENT

    def admits_trigger(self, tx: Transaction, record: Record | None) -> bool:
        if self.stage >= Stage.INFORMED or not record:
            return True
        # Another device's clock may be ahead, so its stamp counts only once a peer has said what became of the trigger.
        stamp = trigger.set_at(record)
        return self._is_new(tx, stamp) or (self.has_word and stamp_time(stamp or "0") >= self.since)

    def admits_event(self, tx: Transaction, entry: InboxEntry, record: Record | None) -> bool:
        if not entry.written_here:
            return self.is_over and not self.has_backlog
        is_asked_for = entry.version is None
        return self.is_over or (entry.heard_at >= self.since and (is_asked_for or self.admits_trigger(tx, record)))

    def admits_run(self, tx: Transaction, spec: RunSpec, began_at: float) -> bool:
        """Whether a parked or queued run, or an occurrence that waits for its lease, may start."""
        if spec.is_work and (self.has_backlog or not self.is_over):
            return self._is_new(tx, ledger.requested_at(tx, spec.space, spec.key))
        return self.is_over or self.since <= began_at <= tx.now

    def excused_s(self, now: float) -> float:
        """Returns how much of a fire's lateness the hold caused. That does not count against its grace."""
        return self.waited_s if 0 <= now - self.informed_at < _EXCUSED_FOR_S else 0

    def _is_new(self, tx: Transaction, stamp: Stamp) -> bool:
        return len(stamp) == STAMP_DIGITS and is_by(stamp, tx.writer_id) and stamp_time(stamp) >= self.since
