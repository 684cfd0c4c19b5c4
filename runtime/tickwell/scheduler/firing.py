"""Look at one trigger whose time has come, and do what is called for: fire it, hand it over, or leave it to another.

Noting an occurrence as started and storing its run are one transaction: it is pending or has a run, never both and
never neither.
"""

from datetime import UTC

from tickwell.records import datasets, settings
from tickwell.records.triggers import status, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.kinds import Manual, Once, RecordEvent, SourceEvent
from tickwell.records.triggers.trigger import Occurrence
from tickwell.scheduler import inbox, recurrence
from tickwell.scheduler.leases import pending
from tickwell.scheduler.ownership import Ownership
from tickwell.scheduler.starter import Starter
from tickwell.scheduler.timetable import Timetable
from tickwell.times.zones import spoken
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction


class Firing:
    """Good for one piece of work."""

    def __init__(
        self, tx: Transaction, timetable: Timetable, ownership: Ownership, starter: Starter, excused_s: float
    ) -> None:
        """`excused_s` is added to each grace: the time for which the device held its fires back."""
        self._excused_s = excused_s
        self._tx, self._timetable, self._ownership, self._starter = tx, timetable, ownership, starter

    def look_at(self, space: str, trigger_id: str, started: str) -> None:
        dataset = datasets.on_anchor(space, datasets.TRIGGERS)
        record = self._tx.live(dataset, trigger_id)
        if not record or isinstance(defined := trigger.definition(record), Invalid) or self._ownership.removed:
            return
        if isinstance(defined.when, Once):
            self._once(dataset, record, defined, defined.when.at, started)
        elif not isinstance(defined.when, RecordEvent | SourceEvent | Manual):
            self._recurring(dataset, record, defined, started)
        else:
            self._listening(dataset, record, defined, started)

    def _listening(self, dataset: Dataset, record: Record, defined: Definition, started: str) -> None:
        tx, until = self._tx, defined.action.until
        if inbox.has_fresh(tx.sql, dataset.space, record.id):  # The holder fires what it heard before it hands over.
            self._timetable.set(tx.sql, dataset.space, record.id, tx.now + 1)
        elif self._ownership.is_mine(dataset, record, defined.action, started, take=False) and until is not None:
            if until > tx.now:
                self._timetable.set(tx.sql, dataset.space, record.id, until)
            elif not trigger.has_outlived(record, until):
                tx.put(dataset, trigger.outlived(record, until, tx.stamp(record)))

    def _once(self, dataset: Dataset, record: Record, defined: Definition, at: float, started: str) -> None:
        """Late beats lost: an overdue shot still fires, once."""
        tx, ownership, token = self._tx, self._ownership, trigger.owner_token(record)
        occurrence = Occurrence(dataset.space, record.id, trigger.version(record), at, ownership.member(record))
        ran, position = trigger.member_rollups(record), occurrence.position
        if ran and self._close_for_group(dataset, record, defined):
            return
        has_run = position <= started or (occurrence.member in ran if occurrence.member else bool(ran))
        is_owed = not has_run and status.is_switched_on(record, defined)
        is_past = token.is_past(occurrence)
        mine = ownership.is_mine(
            dataset, record, defined.action, started, take=is_owed and not is_past and at <= tx.now
        )
        if is_past:
            # It stays with the device that started it. If that is this one's duty, the run was lost: with a removed
            # device, or under an old copy of this home.
            mine = ownership.fleet.heir(token.starter) == ownership.me
        if mine and is_owed and at > tx.now:
            self._timetable.set(tx.sql, dataset.space, record.id, at)
        elif mine and is_owed:
            self._timetable.set(tx.sql, dataset.space, record.id, None, position)
            self._starter.start(record, defined, self._starter.spec(record, defined, occurrence, "schedule"))
        elif has_run and not ran:
            pending.hasten(tx.sql, occurrence.key, tx.now)  # If it waits for a claim, it may be resumed or repinned.

    def _close_for_group(self, dataset: Dataset, record: Record, defined: Definition) -> bool:
        """A once for a whole group is spent when its last member has run it, and later members then leave it alone."""
        ran = trigger.member_rollups(record)
        if not all(each.ended for each in ran.values()) or not (summary := status.latest(record)):
            return False
        if trigger.is_for_all(record) and not ran.keys() >= set(self._ownership.candidates(record, defined.action)):
            return False
        self._tx.put(dataset, trigger.with_rollup(record, summary, self._tx.stamp) or record)
        return True

    def _recurring(self, dataset: Dataset, record: Record, defined: Definition, started: str) -> None:
        tx, starter, space, action = self._tx, self._starter, dataset.space, defined.action
        member, defaults = self._ownership.member(record), settings.defaults(tx)
        # What ran before the trigger passed to or from a whole group is not owed again.
        earlier = [trigger.current(record)] if member else list(trigger.member_rollups(record).values())
        started = max([started, *(rollup.position for rollup in earlier if rollup)])
        series, cursor = status.series(record, defined), status.cursor(record, member, started)
        live = status.is_switched_on(record, defined) and starter.has_runs_left(space, record, defined, member)
        window_s = defaults.catch_up_window_s if action.catch_up_window_s is None else action.catch_up_window_s
        grace_s = (action.grace_s or defaults.grace_s) + self._excused_s
        # Of several devices only the first records a miss. If it does not, another's next fire names it.
        records_misses = not self._ownership.needs_lease(record, action) or self._ownership.is_first(record, action)
        verdict = recurrence.decide(
            series, cursor, tx.now, grace_s, window_s if action.catch_up else None if records_misses else 0
        )
        if not self._ownership.is_mine(dataset, record, action, started, take=live and verdict is not None) or not live:
            return
        if recurrence.is_from_the_future(series, cursor, tx.now):
            tx.put(dataset, trigger.armed(trigger.recounted(record), tx.now, tx.stamp(record)))
            return
        if verdict is None:
            self._timetable.set(tx.sql, space, record.id, status.next_due(record, defined, member, started))
            return
        is_miss = isinstance(verdict, recurrence.Miss)
        at, missed_from = (
            (verdict.last, verdict.first) if isinstance(verdict, recurrence.Miss) else (verdict.at, verdict.missed_from)
        )
        occurrence = Occurrence(space, record.id, trigger.version(record), at, member)
        due = status.next_due(record, defined, member, occurrence.position)
        if is_miss and not records_misses:
            self._timetable.set(tx.sql, space, record.id, due)
            return
        self._timetable.set(tx.sql, space, record.id, due, occurrence.position, since=at)
        run_by = "catch-up" if action.catch_up and not is_miss and missed_from is not None else "schedule"
        spec = starter.spec(record, defined, occurrence, run_by)._replace(missed_from=missed_from)
        if not isinstance(verdict, recurrence.Miss):
            starter.start(record, defined, spec)
        else:
            starter.skip(spec, _missed(verdict))


def _missed(miss: recurrence.Miss) -> str:
    first, last = spoken(miss.first, UTC), spoken(miss.last, UTC)
    which = f"The fire of {first} was" if miss.first == miss.last else f"The fires from {first} to {last} were"
    return f"{which} missed: the device was off, asleep or too busy."
