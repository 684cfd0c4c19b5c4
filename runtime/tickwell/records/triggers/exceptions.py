"""Departures from a trigger's schedule, which the host keeps in hidden fields of its record. Pure.

$skips    stretches of time in which its occurrences are passed over.
$resume   when a pause ends. It lapses if `enabled` is written later.
$snoozes  for each occurrence of a recurring reminder that was snoozed: the id of the once that stands in for it.
$zone     where a trigger that follows the person has moved to, and how far it had come by then.
"""

from itertools import count
from typing import Any, NamedTuple

from tickwell.records.triggers import trigger
from tickwell.times import zones
from tickwell.times.pattern import Pattern, instant_of, wall_time
from tickwell_spaces import ids
from tickwell_spaces.record import Dataset, Record, Stamp
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.values import Fields

_SKIPS, _RESUME, _SNOOZES, _ZONE = "$skips", "$resume", "$snoozes", "$zone"
_COPIED_TO_A_SNOOZE = ("name", "program", "args", "owner", "failover", "autonomy", "grants", "tz")

Skips = tuple[tuple[float, float], ...]
"""The first and last instant of each stretch, in order."""


class Move(NamedTuple):
    tz: str
    reached_wall: int
    """The latest time on any zone's clocks that the trigger has dealt with."""
    since: float
    """Nothing fires before this. It is just after the last occurrence that was dealt with."""


def skips(record: Record) -> Skips:
    stored: Any = record.fields.get(_SKIPS)
    return tuple((first, last) for first, last in stored) if stored else ()


def with_skips(record: Record, new: Skips, stamp: Stamp) -> Record:
    return record.edited({_SKIPS: [[*each] for each in sorted(set(new))] or None}, stamp)


def resumes_at(record: Record) -> float | None:
    at = record.fields.get(_RESUME)
    if not isinstance(at, int | float) or record.fields.get("enabled") is not False:
        return None
    return at if record.stamps[_RESUME] >= record.stamps["enabled"] else None


def with_resume(record: Record, at: float | None, stamp: Stamp) -> Record:
    """Returns the record paused afresh, so that this outranks the end of an earlier pause on another device."""
    return record.edited({"enabled": False, _RESUME: at}, stamp)


def resumed(record: Record, at: float) -> Record:
    """Returns the record at the end of its pause.

    The stamp comes just after the pause's own. So every device writes the same, and anything that a person has done
    since outranks it.
    """
    stamp = record.stamps[_RESUME] + "0"
    switched_on = record.edited({"enabled": True, _RESUME: None}, stamp)
    if trigger.is_once(record) or trigger.arming(record) > stamp:
        return switched_on
    return trigger.armed(switched_on, at, stamp)


def snoozes(record: Record) -> dict[str, float]:
    """Returns the time of the occurrence that each once stands in for, by the once's id."""
    stored: Any = record.fields.get(_SNOOZES)
    return dict(stored or {})


def with_snoozes(record: Record, new: dict[str, float], stamp: Stamp) -> Record:
    return record.edited({_SNOOZES: {**new}}, stamp)


def stand_in(snapshot: Snapshot, triggers: Dataset, record: Record, occurrence: float) -> str:
    """Returns the id for a once that stands in for an occurrence. Every device finds the same, so two snoozes merge."""
    made = (f"snooze-{ids.derive(triggers.space, record.id, float(occurrence), n)[:10]}" for n in count())
    return next(each for each in made if not (held := snapshot.get(triggers, each)) or not held.deleted)


def stand_in_fields(record: Record, at: float) -> Fields:
    copied = {name: record.fields[name] for name in _COPIED_TO_A_SNOOZE if record.fields.get(name) is not None}
    return copied | {"kind": "once", "spec": {"at": at}}


def move(record: Record) -> Move | None:
    stored: Any = record.fields.get(_ZONE)
    return Move(*stored[1:4]) if stored and trigger.is_current(record, stored[0]) else None


def zone_name(record: Record, pattern: Pattern) -> str:
    """Returns the zone in which a trigger fires now."""
    return last.tz if (last := move(record)) else str(pattern.zone)


def moved(record: Record, pattern: Pattern, tz: str, cursor: float, stamp: Stamp) -> Record:
    """Returns the record in another zone. `cursor` is how far it has come. Its skips keep their times on the clock."""
    last, old, new = move(record), zones.zone(zone_name(record, pattern)), zones.zone(tz)
    reached = wall_time(int(cursor), old)
    if last:
        reached = max(reached, last.reached_wall) if cursor >= last.since else last.reached_wall
    record = record.edited({_ZONE: [trigger.version(record), tz, reached, int(cursor) + 1]}, stamp)
    kept = [[instant_of(wall_time(int(at), old), new) for at in each] for each in skips(record)]
    return with_skips(record, tuple((first, end) for first, end in kept), stamp) if kept else record
