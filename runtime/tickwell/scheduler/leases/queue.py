"""Look at one contested run: bid for it, start it, wait for it, or let it go."""

from functools import partial
from typing import cast

from tickwell import limits
from tickwell.records import datasets
from tickwell.records.triggers import status, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.kinds import Once
from tickwell.runs import receipts, rollups
from tickwell.runs.rollups import Outcome
from tickwell.runs.run import Run, RunSpec
from tickwell.runs.transitions import Transitions
from tickwell.runs.work import attempts, ledger
from tickwell.scheduler import stale_runs
from tickwell.scheduler.leases import pending, policy
from tickwell.scheduler.leases.pending import PendingLease
from tickwell.scheduler.leases.policy import Bid, Wait
from tickwell.scheduler.ownership import Ownership
from tickwell.scheduler.starter import Starter
from tickwell_spaces.logs import log
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_NEWS_S = 30  # By then, what a holder has written of its run has arrived.

_Found = tuple[Record, Definition] | None
"""A contest's trigger. None for work, and for one that is gone or invalid."""


class Claiming:
    """Good for one piece of work. `bids` collects what must be put to the relay once that has committed."""

    def __init__(
        self,
        tx: Transaction,
        ownership: Ownership,
        starter: Starter,
        transitions: Transitions,
        is_in_touch: bool,
        bids: dict[str, str | None],
    ) -> None:
        """Unless `is_in_touch`, a holder's silence may be the relay's, and means nothing."""
        self._is_in_touch, self._bids = is_in_touch, bids
        self._tx, self._ownership, self._starter, self._transitions = tx, ownership, starter, transitions

    def look_at(self, lease: PendingLease, holder: str | None) -> None:
        """`holder` is the relay's answer to a bid, if one has come."""
        tx, ownership, key = self._tx, self._ownership, lease.spec.key
        found = self._trigger(lease.spec)
        if ownership.removed or self._is_over(lease.spec, found):
            pending.drop(tx.sql, key)
            return
        occurrence = lease.spec.occurrence
        if occurrence and not occurrence.event and occurrence.at > tx.now:  # The clock has been set back.
            pending.put(tx.sql, lease._replace(since=occurrence.at, holder=holder or lease.holder), occurrence.at)
            return
        is_paused = _is_paused(lease.spec, found)
        if holder == ownership.me and not is_paused:
            self._start(lease, found)
            return
        if holder and holder != lease.holder:
            lease = lease._replace(holder=holder, since=tx.now)
        lease = policy.lapse(lease, partial(self._is_gone, lease, found), tx.now)
        relay = False if is_paused else ownership.relay
        if relay is False and not (is_paused or lease.holder or lease.lapsed) and self._is_pinned_here(found):
            self._start(lease, found)
            return
        match policy.decide(ownership.me, lease, ownership.is_away, relay, tx.now):
            case Wait(until):
                pending.put(tx.sql, lease, until)
            case Bid():
                pending.put(tx.sql, lease, tx.now + 2 * limits.bid_delay_seconds)  # In case no answer comes.
                self._bids[key] = lease.lapsed
            case _:
                self._start(lease, found)

    def _start(self, lease: PendingLease, found: _Found) -> None:
        tx, spec = self._tx, lease.spec
        pending.drop(tx.sql, spec.key)
        if vanished := lease.lapsed:
            log.warning("A device that held a claim has vanished, so this one runs it again.")
            why = f"Its device, {self._ownership.fleet.name(vanished)}, vanished, so another ran it again."
            receipts.write_lapsed(tx, spec, vanished, why)
        if spec.is_work:
            attempts.take(tx, self._transitions, spec, is_redrive=bool(vanished))
        elif found and spec.occurrence:
            if not (vanished or spec.occurrence.by_hand or self._starter.has_runs_left(spec.space, *found, "")):
                self._starter.skip(spec, "Its trigger finished while it waited for its claim.")
                return
            run = self._starter.begin(*found, spec)
            if isinstance(run, Run):
                receipts.write(tx, run, self._ownership.me)
                if vanished:  # Or the rollup, naming the lost run, would stop this one as its rival.
                    rollups.roll_up(tx, spec.occurrence, Outcome(run.id, "running", tx.now))

    def _is_over(self, spec: RunSpec, found: _Found) -> bool:
        tx = self._tx
        if not (occurrence := spec.occurrence):
            return ledger.ending(tx, spec.space, spec.key) is not None
        if not found or not (occurrence.by_hand or trigger.is_current(found[0], occurrence.version)):
            return True
        record, defined = found
        if not (status.is_switched_on(record, defined) or occurrence.by_hand or isinstance(defined.when, Once)):
            return True
        if pending.is_owed(record, occurrence):
            return False
        if stale_runs.is_long_over(tx, spec, record):
            return True
        runs = datasets.on_anchor(spec.space, datasets.TRIGGER_RUNS)
        records = (  # A member's run, from while the trigger was the whole group's, counts too.
            tx.live(runs, spec._replace(key=key).run_id(device))
            for device in self._ownership.fleet.names
            for key in (spec.key, occurrence._replace(member=device).key)
        )
        return any(each and _settles(each.fields) for each in records)

    def _is_gone(self, lease: PendingLease, found: _Found, holder: str) -> bool:
        return self._is_in_touch and (self._ownership.is_away(holder) or self._has_dropped(lease, found, holder))

    def _has_dropped(self, lease: PendingLease, found: _Found, holder: str) -> bool:
        """Whether a live holder has lost a once's run, as to an old copy of its home, and will not try again."""
        tx, spec = self._tx, lease.spec
        if not found or not spec.occurrence or not pending.is_owed(found[0], spec.occurrence):
            return False
        if holder == self._ownership.me or holder in self._ownership.candidates(found[0], found[1].action):
            return False
        if not (run := tx.live(datasets.on_anchor(spec.space, datasets.TRIGGER_RUNS), spec.run_id(holder))):
            return holder == lease.lapsed or tx.now > lease.since + _NEWS_S
        return run.fields["status"] not in receipts.UNENDED and tx.now > cast(float, run.fields["endedAt"]) + _NEWS_S

    def _is_pinned_here(self, found: _Found) -> bool:
        """The trigger has become this device's alone, and so does not wait for the relay."""
        if not found:
            return False
        action = found[1].action
        return not action.failover and self._ownership.fleet.heir(action.owner) == self._ownership.me

    def _trigger(self, spec: RunSpec) -> _Found:
        triggers = datasets.on_anchor(spec.space, datasets.TRIGGERS)
        record = self._tx.live(triggers, spec.occurrence.trigger) if spec.occurrence else None
        return (record, defined) if record and not isinstance(defined := trigger.definition(record), Invalid) else None


def _is_paused(spec: RunSpec, found: _Found) -> bool:
    """A paused once is still owed."""
    return bool(found and spec.occurrence and not spec.occurrence.by_hand and not status.is_switched_on(*found))


def _settles(run: Fields) -> bool:
    """A run without a claim is a pinned owner's. A skip without one says only that its device missed the fire."""
    if "claim" not in run:
        return run["status"] != "skipped"
    return run["status"] not in receipts.UNENDED and not run.get("lapsed")
