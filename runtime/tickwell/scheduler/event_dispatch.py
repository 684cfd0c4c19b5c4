"""Look at one entry of the inbox: start its run, keep it for a while, or let it go."""

from tickwell import limits
from tickwell.records import datasets, events
from tickwell.records.authority import Lineage
from tickwell.records.triggers import permissions, status, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.kinds import RecordEvent, SourceEvent
from tickwell.records.triggers.trigger import BY_HAND, Occurrence
from tickwell.runs import receipts, rollups
from tickwell.runs.run import RunSpec
from tickwell.scheduler import inbox, retention
from tickwell.scheduler.inbox import InboxEntry
from tickwell.scheduler.ownership import Ownership
from tickwell.scheduler.starter import Starter
from tickwell.scheduler.timetable import Timetable
from tickwell_spaces import filters, values
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields


class EventDispatcher:
    """Good for one piece of work."""

    def __init__(self, tx: Transaction, timetable: Timetable, ownership: Ownership, starter: Starter) -> None:
        self._tx, self._timetable, self._ownership, self._starter = tx, timetable, ownership, starter

    def look_at(self, entry: InboxEntry) -> None:
        tx, dataset = self._tx, datasets.on_anchor(entry.space, datasets.TRIGGERS)
        record = tx.live(dataset, entry.trigger)
        if not record or isinstance(defined := trigger.definition(record), Invalid) or self._ownership.removed:
            inbox.drop(tx.sql, entry)
            return
        if isinstance(spec := self._order(entry, record, defined), str):
            if trigger.owner_token(record).holder == self._ownership.me or self._ownership.is_first(
                record, defined.action
            ):
                self._log(entry, defined, spec)
        elif self._has_run(spec):
            pass
        elif not self._is_mine(dataset, entry, record, defined):
            inbox.keep(tx.sql, entry, tx.now)
            return
        elif entry.version and self._ends_a_loop(spec, record.id):
            self._log(entry, defined, "It is part of a feedback loop.")
        else:
            run = self._starter.start(record, defined, spec)
            if run and len(self._ownership.fleet.members) > 1:
                receipts.write(tx, run, self._ownership.me)  # So that whoever gets the baton next knows of it.
        inbox.drop(tx.sql, entry)

    def _order(self, entry: InboxEntry, record: Record, defined: Definition) -> RunSpec | str:
        """Or why the trigger does not want it."""
        when, action, member = defined.when, defined.action, self._ownership.member(record)
        # Past the horizon, the record of an earlier run for it may have expired.
        if entry.created_at < retention.horizon(self._tx, entry.space, datasets.TRIGGER_RUNS, self._tx.now):
            return "The event is too old."
        event = entry.id if entry.version else BY_HAND + entry.id
        occurrence = Occurrence(entry.space, record.id, trigger.version(record), entry.created_at, member, event)
        origin, doc = values.load_fields(entry.origin), values.load_fields(entry.doc)
        if entry.version is None:
            lineage = Lineage.of(origin, record.id) if "trigger" in origin else None
            given: Fields = {"event": {}} if isinstance(when, SourceEvent) else {}
            given |= {name: doc[name] for name in ("values", "event") if name in doc}
            spec = self._starter.spec(record, defined, occurrence, "run-now", lineage)
            return spec._replace(given=values.dump(given) if given else "", is_synthetic="event" in given)
        if not isinstance(when, RecordEvent | SourceEvent) or entry.version != occurrence.version:
            return "It was changed meanwhile."
        if origin.get("trigger") == record.id:
            return "It never hears itself."
        if not status.is_switched_on(record, defined):
            return "It is switched off. `tickwell why` says by what."
        is_late = action.until is not None and entry.created_at > action.until
        if is_late or not self._starter.has_runs_left(entry.space, record, defined, member):
            return "It has finished."
        if isinstance(when, RecordEvent) and not filters.matches(
            self._tx.sql, self._tx.layout.bounds, when.filter, entry.doc
        ):
            return "It does not match."
        depth, chain, path = Lineage.of(origin, record.id)
        lineage = Lineage(depth, chain, (*path, record.id)[-limits.feedback_path_max :])
        spec = self._starter.spec(record, defined, occurrence, "event", lineage)
        if isinstance(when, SourceEvent):
            return spec._replace(given=values.dump({"event": doc["payload"]}), is_synthetic="synthetic" in doc)
        return spec._replace(given=values.dump({"event": doc | {"space": entry.space, "objectId": when.object_id}}))

    def _log(self, entry: InboxEntry, defined: Definition, why_not: str) -> None:
        if entry.version and isinstance(defined.when, SourceEvent):
            events.note(self._tx, entry.space, entry.id, entry.trigger, why_not)

    def _has_run(self, spec: RunSpec) -> bool:
        """On any device. One that was away hears of an event only after another may have dealt with it.

        A run from before the trigger passed to or from a whole group counts too, though its key is another.
        """
        occurrence = spec.occurrence
        assert occurrence
        runs = datasets.on_anchor(spec.space, datasets.TRIGGER_RUNS)
        return any(
            self._tx.get(runs, spec._replace(key=occurrence._replace(member=member).key).run_id(device))
            for device in self._ownership.fleet.names
            for member in ("", occurrence.member or device)
        )

    def _is_mine(self, dataset: Dataset, entry: InboxEntry, record: Record, defined: Definition) -> bool:
        has_token = trigger.owner_token(record).holder == self._ownership.me and not self._ownership.needs_lease(
            record, defined.action
        )
        if entry.version and has_token and not trigger.is_for_all(record):
            return True
        started = self._timetable.started(self._tx.sql, entry.space, record.id)
        return self._ownership.is_mine(dataset, record, defined.action, started, take=True)

    def _ends_a_loop(self, spec: RunSpec, trigger_id: str) -> bool:
        """Halt every trigger in a circle that has gone round too often, or is multiplying."""
        rounds = spec.path.count(trigger_id)
        if rounds == 1 and spec.depth <= limits.chain_depth_max:
            return False
        is_calm = permissions.count_link(self._tx, f"loop {trigger_id}") <= limits.follow_ups_per_minute_max
        if is_calm and rounds <= limits.feedback_rounds_max and spec.depth <= limits.chain_depth_max:
            return False
        circle = list(dict.fromkeys(spec.path[spec.path.index(trigger_id) :]))
        why = f"Feedback loop: {' → '.join([*circle, trigger_id])}. What each run writes starts the next."
        for each in circle:
            rollups.halt(self._tx, spec.space, each, why)
        return True
