"""What has become of each occurrence of a reminder: its nags, and the person's answer.

A fired reminder is *open* until it is done, snoozed, or overtaken by its next occurrence. An occurrence has a record
only once there is something to note. It is named by its trigger and its time, so the person can answer one that the
phone's server rang before any device fired it.
"""

from typing import NamedTuple, cast

from tickwell.records import datasets, settings
from tickwell.records.triggers import reminder, status, trigger
from tickwell.times import zones
from tickwell_spaces import ids
from tickwell_spaces.errors import BadInput
from tickwell_spaces.layout import Shape
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

SHAPE = Shape(group_by="triggerId", order_by="ts")

DONE_AT, SNOOZED_UNTIL = "doneAt", "snoozedUntil"

_RUNS_SEARCHED = 20


class Ref(NamedTuple):
    """Names one occurrence of a reminder."""

    space: str
    trigger: str
    at: float

    @property
    def id(self) -> str:
        return ids.dated(self.at, "reminder", self.space, self.trigger, round(self.at * 1_000))

    @property
    def dataset(self) -> Dataset:
        return datasets.on_anchor(self.space, datasets.OCCURRENCES)


class State(NamedTuple):
    """A typed view of an occurrence's record."""

    ref: Ref
    fields: Fields

    @classmethod
    def of(cls, space: str, record: Record) -> "State":
        return cls(Ref(space, str(record.fields["triggerId"]), cast(float, record.fields["ts"])), record.fields)

    @property
    def done_at(self) -> float | None:
        return cast(float | None, self.fields.get(DONE_AT))

    @property
    def snoozed_until(self) -> float | None:
        return cast(float | None, self.fields.get(SNOOZED_UNTIL))

    @property
    def is_answered(self) -> bool:
        return self.done_at is not None or self.snoozed_until is not None

    @property
    def owes_snooze(self) -> bool:
        """Whether a snooze was asked for by a button, and the reminder's owner has yet to set it."""
        return self.snoozed_until is not None and self.done_at is None and not self.fields.get("snoozeSet")

    @property
    def nags(self) -> int:
        return cast(int, self.fields.get("nags") or 0)

    @property
    def nagged_at(self) -> float | None:
        return cast(float | None, self.fields.get("naggedAt"))

    @property
    def is_ahead(self) -> bool:
        """Whether the phone's server has been given it in advance."""
        return bool(self.fields.get("ahead"))

    @property
    def is_covered(self) -> bool:
        """Whether that server has said that it holds it."""
        return self.is_ahead and self.fields.get("aheadKeptUntil") is not None


class Fired(NamedTuple):
    """A reminder's latest occurrence that was posted."""

    state: State
    run: str
    fired_at: float


def get(snapshot: Snapshot, ref: Ref) -> State:
    record = snapshot.live(ref.dataset, ref.id)
    return State(ref, record.fields if record else {})


def note(tx: Transaction, ref: Ref, fields: Fields) -> None:
    """Retention counts from `endedAt`, so a record that is still being written to stays."""
    tx.set(ref.dataset, ref.id, {"triggerId": ref.trigger, "ts": ref.at, "endedAt": max(ref.at, tx.now), **fields})


def mark_done(tx: Transaction, ref: Ref, at: float) -> None:
    note(tx, ref, {DONE_AT: at})
    show_on_receipts(tx, get(tx, ref))


def ask_snooze(tx: Transaction, ref: Ref, until: float) -> None:
    """Closes an occurrence, and leaves it to the reminder's owner to set it again."""
    note(tx, ref, {SNOOZED_UNTIL: until})


def note_snooze(tx: Transaction, ref: Ref, until: float) -> None:
    """Closes an occurrence that has been set again."""
    note(tx, ref, {SNOOZED_UNTIL: until, "snoozeSet": True})


def show_on_receipts(tx: Transaction, state: State) -> None:
    """Copies the time at which an occurrence was done to the receipts of its runs."""
    runs = datasets.on_anchor(state.ref.space, datasets.TRIGGER_RUNS)
    for receipt in tx.latest(runs, state.ref.trigger, _RUNS_SEARCHED):
        if receipt.fields.get("scheduledAt") == state.ref.at and DONE_AT not in receipt.fields:
            tx.set(runs, receipt.id, {DONE_AT: state.done_at})


def latest(snapshot: Snapshot, space: str, record: Record) -> Fired | None:
    """Returns the occurrence of a reminder that was last posted, unless a later one or a new schedule has followed."""
    if not reminder.is_reminder(record.fields) or not (last := status.latest(record)) or not last.last_ok:
        return None
    at, fired_at = last.at, last.shown.get("lastRunAt")
    if last.last_ok != last.run:  # It was run by hand.
        receipt = snapshot.live(datasets.on_anchor(space, datasets.TRIGGER_RUNS), last.last_ok)
        if not receipt or trigger.is_once(record) or cast(float, receipt.fields["scheduledAt"]) < at:
            return None
        at, fired_at = cast(float, receipt.fields["scheduledAt"]), receipt.fields["ts"]
    return Fired(get(snapshot, Ref(space, record.id, at)), last.last_ok, cast(float, fired_at))


def open_one(snapshot: Snapshot, space: str, record: Record) -> Fired | None:
    """Returns a reminder's open occurrence, if it has one."""
    fired = latest(snapshot, space, record)
    return fired if fired and not fired.state.is_answered else None


def is_forgotten(snapshot: Snapshot, fired: Fired, now: float) -> bool:
    """Returns whether an occurrence is so old that its answer, if it had one, may have expired."""
    return (
        not fired.state.fields and fired.fired_at < now - settings.of_space(snapshot, fired.state.ref.space).keep_runs_s
    )


def was_overtaken(snapshot: Snapshot, ref: Ref, by: float) -> bool:
    """Returns whether a later occurrence had been posted by this time."""
    record = snapshot.live(datasets.on_anchor(ref.space, datasets.TRIGGERS), ref.trigger)
    fired = record and latest(snapshot, ref.space, record)
    return bool(fired and fired.state.ref.at > ref.at and fired.fired_at <= by)


def zone_name(snapshot: Snapshot, space: str, record: Record) -> str:
    """Returns the zone in which to tell the person of a reminder's times."""
    spec = record.fields.get("spec")
    own = record.fields.get("tz") or (spec.get("tz") if isinstance(spec, dict) else None)
    try:
        return zones.canonical(str(settings.of_person(snapshot, space).zone or own or zones.local_name()))
    except BadInput:
        return "UTC"


def was_due(snapshot: Snapshot, ref: Ref, record: Record) -> str:
    """Returns the words that a reminder adds when it comes after its time."""
    return f"was due {zones.spoken(int(ref.at), zones.zone(zone_name(snapshot, ref.space, record)))}"
