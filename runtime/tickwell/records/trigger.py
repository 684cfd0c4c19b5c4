"""A trigger's record: its version, its rollup, and how it reads. Pure.

People write the definition. The host keeps two hidden fields beside it, and gives each a stamp that makes the store's
plain last-writer-wins merge do the right thing:

    $version   the stamp of the write that set `kind` and `spec`, then a count of re-armings. It is its own stamp.
    $rollup    what the last run did, and the version that it ran. Stamped version, occurrence, phase, time: so the
               higher version wins, then the later occurrence, and an ended run beats a waiting one.

A once is *spent* while its rollup names its current version. Nothing writes `enabled` but people, so an old receipt can
never consume a newer snooze.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

from tickwell.records.definition import Definition, Invalid, define
from tickwell_spaces import ids
from tickwell_spaces.layout import Shape
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Record, Stamp
from tickwell_spaces.values import Fields

ROLLUP_FIELDS = (
    "lastRunAt",
    "lastStatus",
    "lastError",
    "lastRunRef",
    "lastDurationMs",
    "runCount",
    "consecutiveFailures",
)

_VERSION, _ROLLUP = "$version", "$rollup"
_SCHEDULE = ("kind", "spec")
_COUNT_DIGITS, _STAMP_DIGITS = 6, 22


class Occurrence(NamedTuple):
    """One due firing, named the same on every device."""

    space: str
    trigger: str
    version: str
    at: float

    @property
    def key(self) -> str:
        return ids.dated(self.at, "occurrence", self.space, self.trigger, self.version, float(self.at))


def version(record: Record) -> str:
    return str(record.fields.get(_VERSION, ""))


def rollup(record: Record) -> Fields:
    """The rollup of the current version; empty if that has not run."""
    stored = record.fields.get(_ROLLUP)
    return cast(Fields, stored["shown"]) if isinstance(stored, dict) and stored["version"] == version(record) else {}


def is_spent(record: Record) -> bool:
    return bool(rollup(record))


def descent(record: Record) -> tuple[int, str]:
    """How many runs stand between a person and this record, and the trigger that began them."""
    origin = cast(Fields, record.fields.get(ORIGIN) or {})
    return cast(int, origin.get("depth", 0)), str(origin.get("chain", record.id))


def definition(record: Record) -> Definition | Invalid:
    return define(record.visible())


def view(record: Record) -> Fields:
    shown = record.visible()
    shown.setdefault("enabled", True)
    if is_spent(record):
        return shown | rollup(record) | {"enabled": False}
    if isinstance(defined := define(shown), Invalid):
        return shown | {"lastStatus": "invalid_spec", "lastError": defined.cause}
    return shown


SHAPE = Shape(view)


def edit(record: Record, changed: Fields, carried: Fields, stamp: Stamp) -> Record:
    """Apply a writer's changes. `carried` holds the rollup fields that came in the same write."""
    edited = record.edited(changed, stamp)
    if not record.fields or not changed.keys().isdisjoint(_SCHEDULE):
        # Stamped together, so that a merge never pairs one device's version with another's schedule.
        edited = edited.edited({name: edited.fields.get(name) for name in _SCHEDULE}, stamp)
        edited = _with_version(edited, stamp + "0" * _COUNT_DIGITS)
    elif changed.keys().isdisjoint(("program", "args")):
        return edited
    elif is_spent(record):
        # Counted, not stamped: the same fix made on two devices is one re-arming, and any new schedule outranks it.
        base, count = version(record)[:-_COUNT_DIGITS], int(version(record)[-_COUNT_DIGITS:], 16)
        edited = _with_version(edited, f"{base}{count + 1:0{_COUNT_DIGITS}x}")
    if carried.get("lastRunAt"):
        return with_rollup(edited, version(edited), 0, carried, ended=True, stamp_after=lambda _: stamp) or edited
    return edited


def with_rollup(
    record: Record, ran: str, at: float, shown: Fields, *, ended: bool, stamp_after: Callable[[Record], Stamp]
) -> Record | None:
    """The record with this rollup for version `ran`; None if it already holds one that outranks it."""
    held = record.stamps.get(_ROLLUP, "")
    time = stamp_after(Record(record.id, stamps={_ROLLUP: held[-_STAMP_DIGITS:]} if held else {}))
    stamp = f"{ran}{int(at * 1000):012x}{int(ended)}{time}"
    shown = {name: value for name, value in shown.items() if value is not None}
    return record.edited({_ROLLUP: {"version": ran, "shown": shown}}, stamp) if stamp > held else None


def _with_version(record: Record, new: str) -> Record:
    return record.edited({_VERSION: new}, new)
