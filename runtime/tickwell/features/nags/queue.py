"""Repeats a reminder that is still open, and sets the snooze that one of its buttons asked for.

Every device lists the reminders that may need either. The one that acts is the one that would fire the reminder now, so
a failover carries on from the records, and two devices that both read a tap set one snooze. A nag is a run of
`remind@v1` whose key derives from its occurrence and its number.
"""

from typing import NamedTuple

from tickwell.records import datasets, occurrences, quarantine, settings
from tickwell.records.authority import PERSON, Lineage
from tickwell.records.occurrences import Fired, State
from tickwell.records.requests import Upsert
from tickwell.records.triggers import exceptions, reminder, status, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.kinds import Once
from tickwell.records.writer import RecordWriter
from tickwell.runs import tables
from tickwell.runs.linking import Linker
from tickwell.runs.run import Direct, RunSpec, default_budget
from tickwell.runs.transitions import Transitions
from tickwell.scheduler.due_queue import BATCH, RETRY_S, DueQueue
from tickwell.times import quiet_hours, zones
from tickwell_spaces import ids, values
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

MIGRATIONS = [
    [
        "CREATE TABLE nags (space TEXT, trigger TEXT, due REAL NOT NULL, PRIMARY KEY (space, trigger)) WITHOUT ROWID",
        "CREATE INDEX nags_by_due ON nags (due)",
    ],
]

_RECHECK_S = 2
"""How often a device that stands by looks whether the one before it has gone."""
_OCCURRENCES_SEARCHED = 50


class Item(NamedTuple):
    space: str
    trigger: str


class NagQueue(DueQueue[Item]):
    def take_due(self) -> list[Item]:
        if not self.batch.hold.is_over:  # A peer may know that it is done.
            return []
        statement = "SELECT space, trigger FROM nags WHERE due <= ? ORDER BY due LIMIT ?"
        return [Item(*row) for row in self.tx.sql.execute(statement, (self.tx.now, BATCH)).fetchall()]

    def handle(self, item: Item) -> None:
        tx, ownership, record = self.tx, self.batch.ownership, self.batch.trigger(*item)
        tx.sql.execute("DELETE FROM nags WHERE space = ? AND trigger = ?", item)
        if not record or not reminder.is_reminder(record.fields):
            return
        if isinstance(defined := trigger.definition(record), Invalid):
            return
        able = [peer for peer in ownership.candidates(record, defined.action) if peer not in ownership.fleet.outdated]
        if ownership.me not in able:
            return
        owed, fired = self._owed_snoozes(item), occurrences.open_one(tx, item.space, record)
        due = tx.now if owed else fired and self._next_nag(record, defined, fired)
        if not due:
            return
        if due > tx.now or ownership.me != next((peer for peer in able if not ownership.is_away(peer)), None):
            _put(tx, item, due if due > tx.now else tx.now + _RECHECK_S)
        elif owed:
            self._snooze(record, defined, owed[0])
        elif fired:
            self._nag(record, defined, fired.state)

    def set_aside(self, item: Item, error: str) -> quarantine.Entry:
        _put(self.tx, item, self.tx.now + RETRY_S)
        return self.to_retry(*item, error)

    def next_due(self) -> float | None:
        due: float | None = self.tx.sql.execute("SELECT min(due) FROM nags").fetchone()[0]
        return due if due is None or self.batch.hold.is_over else max(due, self.tx.now + _RECHECK_S)

    def _owed_snoozes(self, item: Item) -> list[State]:
        dataset = datasets.on_anchor(item.space, datasets.OCCURRENCES)
        states = (State.of(item.space, each) for each in self.tx.latest(dataset, item.trigger, _OCCURRENCES_SEARCHED))
        return [state for state in states if state.owes_snooze]

    def _next_nag(self, record: Record, defined: Definition, fired: Fired) -> float | None:
        """Returns when an open reminder is next repeated. Nags that a device was off for become one."""
        tx, (state, _, fired_at), nag = self.tx, fired, reminder.reach(defined.action.args).nag
        if not nag or state.nags >= nag.times or not status.is_switched_on(record, defined):
            return None
        if occurrences.is_forgotten(tx, fired, tx.now):
            return None
        due = max(tx.now, min(state.nagged_at or fired_at, tx.now) + nag.every_s)
        zone = zones.zone(occurrences.zone_name(tx, state.ref.space, record))
        return quiet_hours.put_off(due, settings.of_person(tx, state.ref.space).quiet_hours, zone)

    def _nag(self, record: Record, defined: Definition, state: State) -> None:
        tx, ref, count = self.tx, state.ref, state.nags + 1
        occurrences.note(tx, ref, {"nags": count, "naggedAt": tx.now})
        aside = f"still open; it {occurrences.was_due(tx, ref, record)}"
        spec = RunSpec(
            cause=Direct(),
            space=ref.space,
            key=ids.dated(ref.at, "nag", ref.id, count),
            program=reminder.REMIND,
            args=values.dump(defined.action.args | {"aside": aside, "again": {"dueAt": ref.at, "count": count}}),
            budget=default_budget(tx),
            grants=tuple(sorted(set(defined.action.grants))),
            autonomy="autonomous",
            run_by="nag",
            lineage=Lineage(trigger=record.id, chain=trigger.lineage(record).chain),
        )
        if not tables.status(tx.sql, spec.key):
            self.batch.runs.append(self.batch.engine.begin_named(tx, Linker(tx), spec))

    def _snooze(self, record: Record, defined: Definition, state: State) -> None:
        tx, ref, until = self.tx, state.ref, state.snoozed_until or 0
        triggers = datasets.on_anchor(ref.space, datasets.TRIGGERS)
        occurrences.note(tx, ref, {"snoozeSet": True})
        if isinstance(defined.when, Once):
            if defined.when.at == ref.at:  # Otherwise it has been given a new time since.
                self._write(triggers, record.id, {"spec": {"at": until}})
        elif ref.at not in (snoozes := exceptions.snoozes(record)).values():
            once_id = exceptions.stand_in(tx, triggers, record, ref.at)
            waiting = {each: at for each, at in snoozes.items() if _is_waiting(tx.live(triggers, each))}
            tx.put(triggers, exceptions.with_snoozes(record, waiting | {once_id: ref.at}, tx.stamp(record)))
            self._write(triggers, once_id, exceptions.stand_in_fields(record, until))

    def _write(self, triggers: Dataset, trigger_id: str, fields: Fields) -> None:
        records = [{"id": trigger_id, "fields": fields | {"enabled": True}}]
        upsert = Upsert.parse({"objectId": triggers.object_id, "dataset": triggers.name, "records": records})
        RecordWriter(self.batch.presence, tables.unended, ()).upsert(self.tx, PERSON, triggers.space, upsert)


def follow_trigger(transitions: Transitions, tx: Transaction, dataset: Dataset, record: Record) -> None:
    if isinstance(args := record.fields.get("args"), dict) and "nag" in args:
        _put(tx, Item(dataset.space, record.id), 0)
        transitions.wake(0)


def follow_occurrence(transitions: Transitions, tx: Transaction, dataset: Dataset, record: Record) -> None:
    if not record.deleted and ((state := State.of(dataset.space, record)).nags or state.snoozed_until):
        _put(tx, Item(dataset.space, state.ref.trigger), 0)
        transitions.wake(0)


def follow_settings(transitions: Transitions, tx: Transaction, dataset: Dataset, _: Record) -> None:
    """Has each waiting nag checked against the quiet hours again."""
    if tx.sql.execute("UPDATE nags SET due = 0 WHERE space = ?", (dataset.space,)).rowcount:
        transitions.wake(0)


def _is_waiting(once: Record | None) -> bool:
    return once is not None and not trigger.is_spent(once)


def _put(tx: Transaction, item: Item, due: float) -> None:
    tx.sql.execute("INSERT OR REPLACE INTO nags VALUES (?, ?, ?)", (*item, due))
