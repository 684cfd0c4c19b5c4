"""Changes when a trigger fires: moves it, snoozes one occurrence, or skips some."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from typing import Annotated

from pydantic import Field

from tickwell import limits
from tickwell.operations import reminders, scheduling, timing
from tickwell.operations.context import CANNOT_FIRE, Context
from tickwell.operations.operation import Operation, Zoned, group
from tickwell.operations.reminders import Phrase
from tickwell.operations.scheduling import Which
from tickwell.operations.timing import Scheduled, Timing, When
from tickwell.records import occurrences
from tickwell.records.triggers import exceptions, kinds, permissions, reminder, status, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.exceptions import Skips
from tickwell.records.triggers.kinds import Cron, Interval, Once
from tickwell.records.triggers.owner_warnings import OwnerWarnings
from tickwell.records.triggers.reminder import REMIND
from tickwell.records.triggers.wording import schedule_of
from tickwell.times import edits, reader, schedules, stretches, zones
from tickwell.times.pattern import instant_of, wall_time
from tickwell.times.speaker import DAY
from tickwell_spaces.errors import BadInput, TooLarge, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.record import Record, Stamp
from tickwell_spaces.values import Fields

_STILL_MEANT_S = 3_600
"""For this long after it has fired, a snooze means the open occurrence, however near the next one is."""


class Move(When, Which):
    when: Phrase


class Snooze(When, Which):
    when: Phrase = "in 10 minutes"


class Skip(Zoned, Which):
    when: Annotated[str | None, Field(description="A day or a range of days. By default, the next occurrence.")] = None
    undo: Annotated[bool | None, Field(description="Take back all its skips instead.")] = None


class Skipped(Model):
    id: str
    skipped: str | None
    """What is passed over, in words. Null after `undo`."""
    next: list[str]
    """The first few times that are left."""
    warnings: list[str]
    assumed: list[str]


def move(context: Context, request: Move) -> Scheduled:
    """Give a trigger a new time or schedule. What the words leave out stays, and "later" counts from its time."""
    found = retimed(context, before := context.trigger(request.id), request)
    warnings = context.write_trigger(request.id, found.fields | _switched_on(before), CANNOT_FIRE)
    carry_skips(context, before)
    return timing.read_back(context, request.id, request, warnings + paused_warning(context, request.id), found.assumed)


def retimed(context: Context, record: Record, request: When) -> Timing:
    """Returns the fields that give a trigger a new time."""
    timing.refuse_bare_number(request.when)
    if kinds.named(record.fields) in ("event", "manual"):
        raise BadInput("request.invalid", "That trigger does not run on a clock, so it has no time to change.")
    defined, speaker = (
        trigger.definition(record),
        timing.speaker(context, request, reminder.text_of(record.fields)),
    )
    old = defined.when.at if isinstance(defined, Definition) and isinstance(defined.when, Once) else None
    if was := old or schedule_of(status.view(record)):
        reading = edits.moved(request.when, was, speaker)
    else:  # Its spec is faulty.
        reading = reader.read(request.when if trigger.is_once(record) else reader.as_interval(request.when), speaker)
    found = timing.of_reading(reading, request)
    starts_recurring = trigger.is_once(record) and found.fields["kind"] == "cron"
    is_reminder = record.fields.get("program") == REMIND
    return found._replace(fields=found.fields | (reminders.RECURRING if starts_recurring and is_reminder else {}))


def carry_skips(context: Context, before: Record) -> None:
    """Keeps an occurrence that was skipped or snoozed from coming back at its trigger's new time of day."""
    record = context.trigger(before.id)
    (old_times, old_zone), (new_times, new_zone) = _times_of_day(before), _times_of_day(record)
    if len(old_times) != len(new_times):
        return
    new_time, skips = dict(zip(old_times, new_times, strict=True)), list[tuple[float, float]]()
    for first, last in exceptions.skips(record):
        day, time = divmod(wall_time(int(first), old_zone), DAY)
        at = instant_of(day * DAY + new_time[time], new_zone) if first == last and time in new_time else None
        skips.append((first, last) if at is None else (at, at))
    if tuple(skips) != exceptions.skips(record):
        context.tx.put(context.triggers, exceptions.with_skips(record, tuple(skips), context.tx.stamp(record)))


def _times_of_day(record: Record) -> tuple[tuple[int, ...], tzinfo]:
    """Returns the seconds of the day at which a trigger fires, if it is on the calendar, and their zone."""
    defined, schedule = trigger.definition(record), schedule_of(status.view(record))
    rule = schedules.rule_of(schedule.spec) if schedule else None
    if not rule or isinstance(defined, Invalid) or not isinstance(defined.when, Cron):
        return (), UTC
    return rule.times, zones.zone(exceptions.zone_name(record, defined.when.pattern))


def paused_warning(context: Context, trigger_id: str) -> list[str]:
    is_on = status.view(context.trigger(trigger_id))["enabled"] is True
    return [] if is_on else ["It is paused, and will not fire until it is resumed."]


def snooze(context: Context, request: Snooze) -> Scheduled:
    """Give a once a new time, fired or not. Of a recurring reminder, one occurrence moves and the schedule stays."""
    timing.refuse_bare_number(request.when)
    record = context.trigger(request.id)
    defined = trigger.definition(record)
    if (
        reminder.is_reminder(record.fields)
        and isinstance(defined, Definition)
        and isinstance(defined.when, Cron | Interval)
    ):
        return _snooze_occurrence(context, record, defined, request)
    if not trigger.is_once(record):
        advice = "See `tickwell skip` and `tickwell pause`."
        raise BadInput(
            "trigger.not_once", f"{excerpt(request.id)} is no reminder and no once, so it cannot be snoozed. {advice}"
        )
    due = status.view(record).get("nextRunAt")
    at, assumed = _snooze_time(context, request, due if isinstance(due, int | float) else context.asked_at)
    _close_open_one(context, record, at)
    return scheduling.arm(context, request.id, request, Timing({"spec": {"at": at}}, assumed))


def skip(context: Context, request: Skip) -> Skipped:
    """Pass over a recurring trigger's next occurrence, or all those on a day or in a range of days."""
    record, now = context.trigger(request.id), context.tx.now
    defined = trigger.definition(record)
    if isinstance(defined, Invalid) or not isinstance(defined.when, Cron | Interval):
        advice = "A once can be snoozed or cancelled, and any trigger paused."
        raise BadInput("trigger.not_recurring", f"{excerpt(request.id)} has no schedule to skip part of. {advice}")
    words, assumed = None, list[str]()
    if request.undo:
        _depart(context, record, "trigger.unskip", lambda held, stamp: exceptions.with_skips(held, (), stamp))
    else:
        stretch, words, assumed = _to_skip(context, record, defined, request)
        _add_skip(context, record, stretch)
    record = context.trigger(request.id)
    left = [zones.spoken(at, request.zone, now) for at in timing.coming(record, defined, now)]
    return Skipped(id=request.id, skipped=words, next=left, warnings=_outdated(context, record), assumed=assumed)


def _switched_on(record: Record) -> Fields:
    """A once that was paused after it fired would otherwise never fire at its new time."""
    return {"enabled": True} if trigger.is_spent(record) else {}


def _snooze_time(context: Context, request: Snooze, due: float) -> tuple[float, list[str]]:
    return reader.single_time(request.when, edits.put_off(request.when, due, timing.speaker(context, request)))


def _snooze_occurrence(context: Context, record: Record, defined: Definition, request: Snooze) -> Scheduled:
    """Moves one occurrence to a once that stands in for it. Snoozing it again moves that same once."""
    tx, series = context.tx, status.series(record, defined)
    last = rollup.at if (rollup := trigger.current(record)) and rollup.run else None
    last = fired.state.ref.at if (fired := occurrences.latest(tx, context.space, record)) else last
    coming = series.after(max(tx.now, status.cursor(record)))
    waiting = {
        once.id: occurrence
        for each, occurrence in exceptions.snoozes(record).items()
        if (once := tx.live(context.triggers, each)) and (not trigger.is_spent(once) or occurrence >= (last or 0))
    }
    # It is the occurrence that was snoozed before, unless another has fired since; otherwise the nearer one.
    once_id = max((each for each in waiting if waiting[each] >= (last or 0)), key=waiting.__getitem__, default=None)
    held = once_id and context.trigger(once_id)
    due = status.view(held).get("nextRunAt") if held else None
    is_open = fired is not None and not fired.state.is_answered and tx.now - fired.fired_at < _STILL_MEANT_S
    is_ahead = not (held or is_open) and coming is not None and (last is None or coming - tx.now < tx.now - last)
    at, assumed = _snooze_time(
        context, request, due if isinstance(due, int | float) else coming if is_ahead and coming else tx.now
    )
    if not once_id:
        occurrence = coming if is_ahead and coming and (last is None or at > coming) else last or tx.now
        once_id = exceptions.stand_in(tx, context.triggers, record, occurrence)
        kept = waiting | {once_id: occurrence}
        _depart(context, record, "trigger.snooze", lambda held, stamp: exceptions.with_snoozes(held, kept, stamp))
        if occurrence == coming:
            _add_skip(context, context.trigger(record.id), (occurrence, occurrence))
            assumed.append(f"It moves the one that was due on {zones.spoken(int(occurrence), request.zone)}.")
        else:
            _close_open_one(context, record, at)
    elif held:
        _close_open_one(context, held, at)
    scheduled = scheduling.arm(context, once_id, request, Timing(exceptions.stand_in_fields(record, at), assumed))
    scheduled.warnings.extend(_outdated(context, context.trigger(record.id)))
    return scheduled


def _close_open_one(context: Context, record: Record, until: float) -> None:
    if fired := occurrences.open_one(context.tx, context.space, record):
        occurrences.note_snooze(context.tx, fired.state.ref, until)


def _to_skip(
    context: Context, record: Record, defined: Definition, request: Skip
) -> tuple[tuple[float, float], str, list[str]]:
    """Returns the first and last instant to skip, those in words, and what was assumed."""
    series, after = status.series(record, defined), max(context.tx.now, status.cursor(record))
    if request.when is None:
        if (at := series.after(after)) is None:
            raise BadInput("trigger.never_fires", "It has no occurrence left to skip.")
        return (at, at), zones.spoken(int(at), request.zone), []
    stretch, _, assumed = stretches.read(request.when, timing.speaker(context, request))
    if (at := stretches.first_within(stretch, series.after, after, request.zone)) is None:
        asked = request.when if stretch.times else stretches.in_words(stretch, request.zone_name)
        raise BadInput("trigger.nothing_to_skip", f"Nothing is due then, or it is skipped already: {asked}.")
    if stretch.times:
        return (at, at), zones.spoken(int(at), request.zone), assumed
    return (stretch.first, stretch.last), stretches.in_words(stretch, request.zone_name), assumed


def _add_skip(context: Context, record: Record, stretch: tuple[float, float]) -> None:
    skips: Skips = (*(each for each in exceptions.skips(record) if each[1] > status.cursor(record)), stretch)
    if len(skips) > limits.skips_max:
        advice = "Skip a range of days instead, or pause it."
        raise TooLarge("trigger.too_many_skips", f"A trigger has at most {limits.skips_max} skips ahead. {advice}")
    _depart(context, record, "trigger.skip", lambda held, stamp: exceptions.with_skips(held, skips, stamp))


def _depart(context: Context, record: Record, action: str, edit: Callable[[Record, Stamp], Record]) -> None:
    """Writes a trigger's hidden fields, with the authority that an edit of it needs."""
    permissions.forbid_automation(context.caller, record.id)
    permissions.require_authority(context.caller, record.id, record.fields)
    context.tx.put(context.triggers, edit(record, context.tx.stamp(record)))
    context.audit(action, [record.id])


def _outdated(context: Context, record: Record) -> list[str]:
    notice = OwnerWarnings(context.tx, context.device.mesh.presence).outdated_notice(status.view(record))
    return [notice] if notice else []


OPERATIONS = group(
    "triggers",
    "/v1/spaces/{space}/triggers",
    Operation(snooze, "POST /snooze"),
    Operation(move, "POST /move"),
    Operation(skip, "POST /skip"),
)
