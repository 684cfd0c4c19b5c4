"""Finds the schedule that the parts of a repeat name, and where it starts and ends."""

from dataclasses import replace
from itertools import islice

from tickwell.times import calendar_rule, days, hours, repeat_days, repeat_times, rrules, schedules, single, zones
from tickwell.times.calendar_rule import CalendarRule, day_number, day_of
from tickwell.times.grammar.parts import Parts
from tickwell.times.pattern import instant_of, wall_time
from tickwell.times.schedules import Schedule
from tickwell.times.speaker import DAY, Speaker, Undecided
from tickwell.times.words import unclear
from tickwell_spaces.errors import BadInput


def schedule(parts: Parts, speaker: Speaker) -> Schedule:
    parts = _with_ends(repeat_days.without_single_day(parts, speaker), speaker)
    tz, step = parts.zone or speaker.tz, parts.pace or parts.elapsed
    if parts.shift:
        raise unclear("A repeat cannot count from another time. Name its own days and times.")
    if step and _is_elapsed_time(parts):
        start = _end(parts, replace(speaker, tz=tz), "start", with_time=True) if parts.start else None
        spec = schedules.interval(step.elapsed_s, None if start is None or start == speaker.now else start)
    else:
        rule = _rule(parts, replace(speaker, tz=tz))
        spec = schedules.of_rule(rule, tz, speaker.now, is_paced=bool(parts.pace))
    if parts.follows and "every_s" in spec:
        raise unclear("An interval is the same in every zone. Only a repeat at times of day can follow you.")
    endless = Schedule(spec | ({"follow": True} if parts.follows else {}))
    return ended(endless._replace(until=_until(parts, endless, replace(speaker, tz=tz)), max_runs=parts.count), speaker)


def ended(found: Schedule, speaker: Speaker) -> Schedule:
    """Returns the schedule, and refuses one that has no fire left."""
    if found.max_runs == 0:
        raise unclear("A repeat of 0 times never fires.")
    if next(found.fires(speaker.now), None) is None:
        when = f", {zones.spoken(int(found.until), speaker.zone)}," if found.until else ""
        raise BadInput("time.past", f"That never fires: its end{when} comes before its first time.")
    return found


def _with_ends(parts: Parts, speaker: Speaker) -> Parts:
    """Returns the parts with each time of day where it belongs: to the repeat, or to one of its ends."""
    start, until = parts.start, parts.until
    if parts.pace:
        if parts.or_window:
            parts = replace(parts, window=parts.or_window, times=())
        if start and start.window and not until:  # "starting at 3pm until 4pm"
            start, until = [replace(start, window=None, times=(each,)) for each in start.window]
            parts = replace(parts, until=until)
        if len(parts.times) == 1 and not (start and start.times):  # "every 8 hours at 6am" starts then.
            start, parts = replace(start or Parts(), times=parts.times, periods=parts.periods), replace(parts, times=())
            parts = replace(parts, periods=())
        is_on_days = not _is_elapsed_time(replace(parts, start=None))
        ends = [end.times[0] if end and end.times and not end.has_day else None for end in (start, until)]
        if not parts.window and (all(ends) or (is_on_days and any(ends))):
            window = (ends[0] or hours.exact(0), ends[1] or hours.exact(DAY - 1))
            return replace(parts, window=window, start=None if ends[0] else start, until=None if ends[1] else until)
        return replace(parts, start=start)
    for name, end in (("start", start), ("until", until)):
        if end and end.has_time_of_day and not parts.has_time_of_day and not (parts.elapsed and end is until):
            rest = replace(end, times=(), periods=())
            parts = replace(parts, times=end.times, periods=end.periods, **{name: rest if rest.has_day else None})  # type: ignore[arg-type]
    return parts


def _is_elapsed_time(parts: Parts) -> bool:
    """Returns whether nothing ties a repeat to the calendar or the clock."""
    step = parts.pace or parts.elapsed
    alone = Parts(pace=parts.pace, elapsed=None if parts.pace else step, cycle=None if parts.pace else parts.cycle)
    ends = {"until": None, "lasting": None, "count": None, "each": False, "follows": False}
    ends |= {"zone": None} if parts.start or parts.until else {}  # Then it is the zone of that end.
    has_start = parts.start is not None and not parts.pace
    return not has_start and replace(parts, start=None, **ends) == alone  # type: ignore[arg-type]


def _rule(parts: Parts, speaker: Speaker) -> CalendarRule:
    zone, now = speaker.zone, wall_time(int(speaker.now), speaker.zone) + 1
    start = wall_time(int(_end(parts, speaker, "start")), zone) if parts.start else None
    rule, counts_from_start = repeat_days.rule_for(parts, day_of(now if start is None else start), speaker)
    rule = repeat_times.with_times(rule, parts, speaker)
    if rule.every == 1:
        return replace(rule, start=start)
    if counts_from_start:
        return replace(rule, start=now - now % DAY if start is None else start)
    rrules.require_fires(each_one := replace(rule, every=1, start=now if start is None else start), zone)
    first = calendar_rule.pattern(each_one, zone).match(each_one.start or 0, 1) or 0
    if start is None:
        speaker.assume(f"It counts from the first one to come, on {days.spelt(day_of(first))}.")
    return replace(rule, start=first)


def _until(parts: Parts, endless: Schedule, speaker: Speaker) -> float | None:
    if parts.until and parts.lasting:
        raise unclear("That says twice when the repeat ends. Give one end.")
    first = next(endless.fires(speaker.now), None)
    if parts.until and first is not None:
        # "from 28 March until friday" is the Friday after that start.
        until = parts.until
        is_from_now = until.days_ahead is not None or until.span or (until.within and not until.within.month)
        is_from_start = parts.start and parts.start != until and not is_from_now
        return schedules.whole(_end(parts, replace(speaker, now=first) if is_from_start else speaker, "until"))
    if parts.lasting and first is not None:
        end = int(single.counted_from(first, parts.lasting, speaker)) - 1
        if next(islice(endless.fires(speaker.now), 1, None), end) > end:
            raise unclear("That ends before it repeats. If the length belongs to the text, leave it out of the time.")
        return end - end % 60 if not parts.pace or parts.pace.elapsed_s > 120 else end
    return None


def _end(parts: Parts, speaker: Speaker, which: str, with_time: bool = False) -> float:
    """Returns the instant of a repeat's `start` or `until`. A day counts whole, unless `with_time`."""
    end: Parts = getattr(parts, which)
    span = end.span or end.lasting
    try:
        if end.has_time_of_day or end.instant or (span is not None and (with_time or not any(span[:2]))):
            return single.instant(end, speaker)
        day = days.first_and_last(replace(end, span=span), speaker, is_start=which == "start")[which == "until"]
    except Undecided as doubt:
        options = [replace(parts, **{which: each}) for each in doubt.options]  # type: ignore[arg-type]
        raise Undecided(doubt.cause, options, must_ask=doubt.must_ask) from None
    if which == "until":
        return instant_of((day_number(day) + 1) * DAY, speaker.zone) - 1
    if with_time and day == speaker.local_now.date():
        return speaker.now
    return single.local_time(day, hours.filled_in((), speaker)[0] if with_time else 0, speaker.zone)
