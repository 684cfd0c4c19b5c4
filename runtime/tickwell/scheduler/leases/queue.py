"""Takes each run that needs a lease, and bids for it, starts it, waits for it, or lets it go."""

from functools import partial

from tickwell import limits
from tickwell.records import datasets, quarantine
from tickwell.records.triggers import status, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.kinds import Once
from tickwell.runs import receipts, rollups
from tickwell.runs.receipts import Receipt
from tickwell.runs.rollups import Outcome
from tickwell.runs.run import RunSpec
from tickwell.runs.work import ledger
from tickwell.scheduler import open_work, reassignments, stale_runs
from tickwell.scheduler.due_queue import BATCH, RETRY_S, DueQueue
from tickwell.scheduler.leases import pending, policy
from tickwell.scheduler.leases.pending import PendingLease
from tickwell.scheduler.leases.policy import Bid, Wait
from tickwell_spaces.logs import log
from tickwell_spaces.record import Record

_NEWS_S = 30  # By then, what a holder has written of its run has arrived.

_Trigger = tuple[Record, Definition] | None
"""A pending lease's trigger. None for work, and for a trigger that is gone or invalid."""


class LeaseQueue(DueQueue[str]):
    def take_due(self) -> list[str]:
        return list(dict.fromkeys([*self.batch.answers, *pending.due(self.tx.sql, self.tx.now, BATCH)]))

    def handle(self, item: str) -> None:
        tx = self.tx
        if not (lease := pending.get(tx.sql, item)):
            return
        found, holder, occurrence = self._trigger(lease.spec), self.batch.answers.get(item), lease.spec.occurrence
        if not self.batch.hold.admits_run(tx, lease.spec, lease.since):
            pending.put_off(tx.sql, item, tx.now + RETRY_S)
        elif self.batch.ownership.removed or self._is_over(lease.spec, found):
            pending.drop(tx.sql, item)
        elif occurrence and not occurrence.event and occurrence.at > tx.now:  # The clock has been set back.
            pending.put(tx.sql, lease._replace(since=occurrence.at, holder=holder or lease.holder), occurrence.at)
        else:
            self._pursue(lease, found, holder)

    def set_aside(self, item: str, error: str) -> quarantine.Entry:
        space, trigger_id = pending.put_off(self.tx.sql, item, self.tx.now + RETRY_S)
        return self.to_retry(space, trigger_id or item, error, quarantine.TRIGGER if trigger_id else "piece of work")

    def next_due(self) -> float | None:
        return pending.next_due(self.tx.sql)

    def _pursue(self, lease: PendingLease, found: _Trigger, holder: str | None) -> None:
        """Takes the next step towards the run. `holder` is the relay's answer to a bid, if one has come."""
        tx, ownership, is_paused = self.tx, self.batch.ownership, _is_paused(lease.spec, found)
        if holder == ownership.me and not is_paused:
            self._start(lease, found)
            return
        if holder and holder != lease.holder:
            lease = lease._replace(holder=holder, since=tx.now)
        lease = policy.lapse(self._as_reassigned(lease, found), partial(self._is_gone, lease, found), tx.now)
        relay = False if is_paused else ownership.relay
        is_free = not (is_paused or lease.holder or lease.lapsed)
        if relay is False and is_free and found and self._is_pinned_here(found[1]):
            self._start_without_relay(lease, *found)
            return
        match policy.decide(ownership.me, lease, ownership.is_away, relay, tx.now):
            case Wait(until):
                pending.put(tx.sql, lease, until)
            case Bid():
                pending.put(tx.sql, lease, tx.now + 2 * limits.bid_delay_seconds)  # In case no answer comes.
                self.batch.bids[lease.spec.key] = lease.lapsed
            case _:
                self._start(lease, found)

    def _as_reassigned(self, lease: PendingLease, found: _Trigger) -> PendingLease:
        """Delays a bid after a change of owners, since a pinned owner, old or new, may start without a lease.

        Every device lets the change settle. One that is no longer an owner then ranks behind those that are.
        """
        if not found:
            return lease
        tx, ownership, space, (record, defined) = self.tx, self.batch.ownership, lease.spec.space, found
        since = max(lease.since, reassignments.trigger_settles_at(tx, space, record.id))
        owners = ownership.candidates(record, defined.action)
        if ownership.me in owners or lease.ranking == (ranking := [*owners, ownership.me]):
            return lease._replace(since=since)
        return lease._replace(ranking=ranking, since=max(since, tx.now, ownership.settles_at(space, record.id)))

    def _start_without_relay(self, lease: PendingLease, record: Record, defined: Definition) -> None:
        """Starts a pinned trigger's run, once word of a lease that a former owner won would have arrived."""
        ownership, space = self.batch.ownership, lease.spec.space
        if settles_at := ownership.settles_at(space, record.id):
            pending.put(self.tx.sql, lease, settles_at)
        else:
            ownership.end_leases(datasets.on_anchor(space, datasets.TRIGGERS), record)
            self._start(lease, (record, defined))

    def _start(self, lease: PendingLease, found: _Trigger) -> None:
        tx, spec, starter, transitions = self.tx, lease.spec, self.batch.starter, self.batch.transitions
        pending.drop(tx.sql, spec.key)
        if vanished := lease.lapsed:
            log.warning("A device that held a lease has vanished, so this one runs it again.")
            why = f"Its device, {self.batch.ownership.fleet.name(vanished)}, vanished, so another ran it again."
            receipts.write_lapsed(tx, spec, vanished, why)
        if spec.is_work:
            open_work.start_leased(transitions, tx, spec, is_redrive=bool(vanished))
        elif found and spec.occurrence:
            if not (vanished or spec.occurrence.by_hand or starter.has_runs_left(spec.space, *found, "")):
                starter.skip(spec, "Its trigger finished while it waited for its lease.")
            elif run := starter.begin(*found, spec):
                transitions.write_receipt(tx, run)
                if vanished:  # Or the rollup, naming the lost run, would stop this one as its rival.
                    rollups.roll_up(tx, spec.occurrence, Outcome(run.id, "running", tx.now))

    def _is_over(self, spec: RunSpec, found: _Trigger) -> bool:
        """Whether the run is no longer wanted, or some device has finished it."""
        tx = self.tx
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
        runs = (  # A member's run, from while the trigger was the whole group's, counts too.
            receipts.of_device(tx, spec._replace(key=key), device)
            for device in self.batch.ownership.fleet.names
            for key in (spec.key, occurrence._replace(member=device).key)
        )
        return any(receipt and _settles(receipt) for receipt in runs)

    def _is_gone(self, lease: PendingLease, found: _Trigger, holder: str) -> bool:
        is_away = self.batch.ownership.is_away
        return self.batch.is_in_touch and (is_away(holder) or self._has_dropped(lease, found, holder))

    def _has_dropped(self, lease: PendingLease, found: _Trigger, holder: str) -> bool:
        """Whether a live holder has lost a once's run, as to an old copy of its home, and will not try again."""
        tx, spec, ownership = self.tx, lease.spec, self.batch.ownership
        if not found or not spec.occurrence or not pending.is_owed(found[0], spec.occurrence):
            return False
        if holder == ownership.me or holder in ownership.candidates(found[0], found[1].action):
            return False
        if not (receipt := receipts.of_device(tx, spec, holder)):
            return holder == lease.lapsed or tx.now > lease.since + _NEWS_S
        return receipt.has_ended and tx.now > (receipt.ended_at or 0) + _NEWS_S

    def _is_pinned_here(self, defined: Definition) -> bool:
        """Whether the trigger has become this device's alone, so that it need not wait for the relay."""
        action, ownership = defined.action, self.batch.ownership
        return not action.failover and ownership.fleet.heir(action.owner) == ownership.me

    def _trigger(self, spec: RunSpec) -> _Trigger:
        record = self.batch.trigger(spec.space, spec.occurrence.trigger) if spec.occurrence else None
        return (record, defined) if record and not isinstance(defined := trigger.definition(record), Invalid) else None


def _is_paused(spec: RunSpec, found: _Trigger) -> bool:
    """Whether the run must wait for its trigger to be resumed. A paused once is still owed."""
    return bool(found and spec.occurrence and not spec.occurrence.by_hand and not status.is_switched_on(*found))


def _settles(receipt: Receipt) -> bool:
    """Whether this receipt shows that the occurrence needs no further run.

    A skip without a lease does not: it says only that a pinned owner missed the fire.
    """
    if not receipt.lease:
        return receipt.status != "skipped"
    return receipt.has_ended and not receipt.has_lapsed
