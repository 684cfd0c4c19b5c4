"""A trigger's record: its version, its rollup, its baton, and how it reads. Pure.

People write the definition. The host keeps hidden fields beside it, and gives each a stamp that makes the store's plain
last-writer-wins merge do the right thing:

    $version   the stamp of the write that set `kind` and `spec`, then a count of re-armings. It is its own stamp.
    $rollup    what the last run did, and the version that it ran. Stamped version, occurrence, phase, time: so the
               higher version wins, then the later occurrence, and an ended run beats a waiting one. Where every member
               of a group fires, each has a `$rollup:PEER` of its own.
    $baton     the one device that may start an occurrence. Stamped with the number of times that it has changed hands.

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

_VERSION, _ROLLUP, _BATON = "$version", "$rollup", "$baton"
_SCHEDULE = ("kind", "spec")
_COUNT_DIGITS, _STAMP_DIGITS, _HANDS_DIGITS = 6, 22, 8


class Occurrence(NamedTuple):
    """One due firing, named the same on every device."""

    space: str
    trigger: str
    version: str
    at: float
    member: str = ""
    """Set where every member of a group has an occurrence of its own."""

    @property
    def key(self) -> str:
        return ids.dated(self.at, "occurrence", self.space, self.trigger, self.version, float(self.at), self.member)

    @property
    def position(self) -> str:
        """Text that sorts a trigger's occurrences in order."""
        return position(self.version, self.at)


class Rollup(NamedTuple):
    version: str
    at: float
    ended: bool
    shown: Fields

    @property
    def position(self) -> str:
        return position(self.version, self.at)


class Baton(NamedTuple):
    holder: str = ""
    started: str = ""
    """The position of the last occurrence that an earlier holder started."""
    starter: str = ""
    """That holder."""

    def passed(self, by: str, to: str, started: str) -> "Baton":
        return Baton(to, started, by) if started > self.started else self._replace(holder=to)

    def is_past(self, occurrence: Occurrence) -> bool:
        """It says nothing of a group member's own occurrence."""
        return not occurrence.member and occurrence.position <= self.started


def position(version: str, at: float) -> str:
    return f"{version}{int(at * 1000):012x}"


def version(record: Record) -> str:
    return str(record.fields.get(_VERSION, ""))


def rollup(record: Record, member: str = "") -> Rollup | None:
    """Of whichever version ran last."""
    stored = record.fields.get(_rollup_field(member))
    return Rollup(*cast(Rollup, stored)) if stored else None


def member_rollups(record: Record) -> dict[str, Rollup]:
    """Those of the current version."""
    found = {name.partition(":")[2]: value for name, value in record.fields.items() if name.startswith(_ROLLUP + ":")}
    rollups = {member: Rollup(*cast(Rollup, stored)) for member, stored in found.items()}
    return {member: each for member, each in rollups.items() if each.version == version(record)}


def baton(record: Record) -> Baton:
    return Baton(*cast(Baton, record.fields.get(_BATON) or ()))


def is_spent(record: Record) -> bool:
    return (last := rollup(record)) is not None and last.version == version(record)


def descent(record: Record) -> tuple[int, str]:
    """How many runs stand between a person and this record, and the trigger that began them."""
    origin = cast(Fields, record.fields.get(ORIGIN) or {})
    return cast(int, origin.get("depth", 0)), str(origin.get("chain", record.id))


_last_defined: tuple[Record | None, Definition | Invalid] = (None, Invalid(""))


def definition(record: Record) -> Definition | Invalid:
    """One write asks several times in a row, so the last answer is kept."""
    global _last_defined
    if (last := _last_defined)[0] is not record:
        last = _last_defined = (record, define(record.visible()))
    return last[1]


def summary(rollups: dict[str, Rollup]) -> Rollup:
    """A group's runs as one: a failure if there is one, else the latest."""
    chosen = max(rollups.values(), key=lambda r: (bool(r.shown.get("lastError")), r.shown["lastRunAt"], str(r)))
    return chosen._replace(shown=chosen.shown | {"runCount": len(rollups)})


def view(record: Record) -> Fields:
    shown = record.visible()
    shown.setdefault("enabled", True)
    if (last := rollup(record)) and last.version == version(record):
        return shown | last.shown | {"enabled": False}
    if isinstance(defined := definition(record), Invalid):
        return shown | {"lastStatus": "invalid_spec", "lastError": defined.cause}
    return shown | summary(members).shown if (members := member_rollups(record)) else shown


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
        return with_rollup(edited, Rollup(version(edited), 0, True, carried), lambda _: stamp) or edited
    return edited


def with_rollup(record: Record, new: Rollup, stamp_after: Callable[[Record], Stamp], member: str = "") -> Record | None:
    """None if the record already holds one that outranks it."""
    field = _rollup_field(member)
    held = record.stamps.get(field, "")
    time = stamp_after(Record(record.id, stamps={field: held[-_STAMP_DIGITS:]} if held else {}))
    stamp = f"{new.position}{int(new.ended)}{time}"
    shown: Fields = {name: value for name, value in new.shown.items() if value is not None}
    return record.edited({field: [*new._replace(shown=shown)]}, stamp) if stamp > held else None


def with_baton(record: Record, new: Baton, stamp: Stamp) -> Record:
    hands = int(record.stamps[_BATON][:_HANDS_DIGITS], 16) + 1 if _BATON in record.stamps else 0
    return record.edited({_BATON: [*new]}, f"{hands:0{_HANDS_DIGITS}x}{stamp}")


def _with_version(record: Record, new: str) -> Record:
    return record.edited({_VERSION: new}, new)


def _rollup_field(member: str) -> str:
    return f"{_ROLLUP}:{member}" if member else _ROLLUP
