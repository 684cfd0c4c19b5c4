"""Look at one entry of the inbox: start its run, keep it for a while, or let it go."""

from tickwell import limits
from tickwell.records import datasets, events
from tickwell.records.authority import Descent
from tickwell.records.triggers import permissions, standing, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.kinds import Listening, Watching
from tickwell.records.triggers.trigger import BY_HAND, Occurrence
from tickwell.runs import receipts, rollups
from tickwell.runs.run import Order
from tickwell.scheduler import inbox, retention
from tickwell.scheduler.inbox import Heard
from tickwell.scheduler.starting import Starter
from tickwell.scheduler.timetable import Timetable
from tickwell.scheduler.turns import Turns
from tickwell_spaces import filters, values
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields


class Hearing:
    """Good for one piece of work."""

    def __init__(self, tx: Transaction, timetable: Timetable, turns: Turns, starter: Starter) -> None:
        self._tx, self._timetable, self._turns, self._starter = tx, timetable, turns, starter

    def look_at(self, heard: Heard) -> None:
        tx, dataset = self._tx, datasets.on_anchor(heard.space, datasets.TRIGGERS)
        record = tx.live(dataset, heard.trigger)
        if not record or isinstance(defined := trigger.definition(record), Invalid) or self._turns.removed:
            inbox.drop(tx.sql, heard)
            return
        if isinstance(order := self._order(heard, record, defined), str):
            if trigger.baton(record).holder == self._turns.me or self._turns.is_first(record, defined.action):
                self._log(heard, defined, order)
        elif self._has_run(order):
            pass
        elif not self._is_mine(dataset, heard, record, defined):
            inbox.keep(tx.sql, heard, tx.now)
            return
        elif heard.version and self._ends_a_loop(order, record.id):
            self._log(heard, defined, "It is part of a feedback loop.")
        else:
            run = self._starter.start(record, defined, order)
            if run and len(self._turns.fleet.members) > 1:
                receipts.write(tx, run, self._turns.me)  # So that whoever gets the baton next knows of it.
        inbox.drop(tx.sql, heard)

    def _order(self, heard: Heard, record: Record, defined: Definition) -> Order | str:
        """Or why the trigger does not want it."""
        when, action, member = defined.when, defined.action, self._turns.member(record)
        # Past the horizon, the record of an earlier run for it may have expired.
        if heard.created_at < retention.horizon(self._tx, heard.space, datasets.TRIGGER_RUNS, self._tx.now):
            return "The event is too old."
        event = heard.id if heard.version else BY_HAND + heard.id
        occurrence = Occurrence(heard.space, record.id, trigger.version(record), heard.created_at, member, event)
        origin, doc = values.load_fields(heard.origin), values.load_fields(heard.doc)
        if heard.version is None:
            descent = Descent.of(origin, record.id) if "trigger" in origin else None
            given: Fields = {"event": {}} if isinstance(when, Watching) else {}
            given |= {name: doc[name] for name in ("values", "event") if name in doc}
            order = self._starter.order(record, defined, occurrence, "run-now", descent)
            return order._replace(given=values.dump(given) if given else "", is_synthetic="event" in given)
        if not isinstance(when, Listening | Watching) or heard.version != occurrence.version:
            return "It was changed meanwhile."
        if origin.get("trigger") == record.id:
            return "It never hears itself."
        if not standing.is_switched_on(record, defined):
            return "It is switched off. `tickwell why` says by what."
        is_late = action.until is not None and heard.created_at > action.until
        if is_late or not self._starter.has_runs_left(heard.space, record, defined, member):
            return "It has finished."
        if isinstance(when, Listening) and not filters.matches(
            self._tx.sql, self._tx.layout.bounds, when.filter, heard.doc
        ):
            return "It does not match."
        depth, chain, path = Descent.of(origin, record.id)
        descent = Descent(depth, chain, (*path, record.id)[-limits.feedback_path_max :])
        order = self._starter.order(record, defined, occurrence, "event", descent)
        if isinstance(when, Watching):
            return order._replace(given=values.dump({"event": doc["payload"]}), is_synthetic="synthetic" in doc)
        return order._replace(given=values.dump({"event": doc | {"space": heard.space, "objectId": when.object_id}}))

    def _log(self, heard: Heard, defined: Definition, why_not: str) -> None:
        if heard.version and isinstance(defined.when, Watching):
            events.note(self._tx, heard.space, heard.id, heard.trigger, why_not)

    def _has_run(self, order: Order) -> bool:
        """On any device. One that was away hears of an event only after another may have dealt with it.

        A run from before the trigger passed to or from a whole group counts too, though its key is another.
        """
        occurrence = order.occurrence
        assert occurrence
        runs = datasets.on_anchor(order.space, datasets.TRIGGER_RUNS)
        return any(
            self._tx.get(runs, order._replace(key=occurrence._replace(member=member).key).run_id(device))
            for device in self._turns.fleet.names
            for member in ("", occurrence.member or device)
        )

    def _is_mine(self, dataset: Dataset, heard: Heard, record: Record, defined: Definition) -> bool:
        has_baton = trigger.baton(record).holder == self._turns.me and not self._turns.is_contested(
            record, defined.action
        )
        if heard.version and has_baton and not trigger.is_for_all(record):
            return True
        started = self._timetable.started(self._tx.sql, heard.space, record.id)
        return self._turns.is_mine(dataset, record, defined.action, started, take=True)

    def _ends_a_loop(self, order: Order, trigger_id: str) -> bool:
        """Halt every trigger in a circle that has gone round too often, or is multiplying."""
        rounds = order.path.count(trigger_id)
        if rounds == 1 and order.depth <= limits.chain_depth_max:
            return False
        is_calm = permissions.count_link(self._tx, f"loop {trigger_id}") <= limits.follow_ups_per_minute_max
        if is_calm and rounds <= limits.feedback_rounds_max and order.depth <= limits.chain_depth_max:
            return False
        circle = list(dict.fromkeys(order.path[order.path.index(trigger_id) :]))
        why = f"Feedback loop: {' → '.join([*circle, trigger_id])}. What each run writes starts the next."
        for each in circle:
            rollups.halt(self._tx, order.space, each, why)
        return True
