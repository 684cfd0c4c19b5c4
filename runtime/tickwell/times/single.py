"""Finds the instant that the parts of a single time name."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from tickwell.times import days, hours, zones
from tickwell.times.days import ONE_DAY
from tickwell.times.durations import Span
from tickwell.times.grammar.parts import Clock, Parts
from tickwell.times.speaker import DAY, HOUR, Speaker, Undecided
from tickwell.times.words import unclear

_LONG_AHEAD = timedelta(days=300)


def instant(parts: Parts, speaker: Speaker) -> float:
    """Returns unix seconds, which may be in the past."""
    if parts.instant is not None:
        return parts.instant
    parts = _as_one_time(parts, speaker)
    if parts.span is not None and not (parts.has_time_of_day or parts.weekday):
        return counted_from(speaker.now, parts.span, speaker)
    if not (parts.has_day or parts.has_time_of_day):
        raise _no_time(parts, speaker)
    zone, shift = zones.zone(parts.zone or speaker.tz), parts.shift or Span(0, 0, 0)
    if shift.seconds and not parts.has_time_of_day:
        raise unclear(f"Give a time of day, to count {zones.length(shift.seconds)} from.")
    day, since_midnight = _first_to_come(parts, shift, zone, speaker)
    return _unambiguous(day, since_midnight, zone, shift.seconds) + shift.seconds


def counted_from(at: float, span: Span, speaker: Speaker) -> float:
    """Returns the instant a length of time after another. Months and days keep the time of day."""
    if span.months or span.days:
        then = replace(speaker, now=at)
        at = datetime.combine(days.after_span(span, then), then.local_now.timetz()).timestamp()
    return at + span.seconds


def local_time(day: date, since_midnight: float, zone: tzinfo, fold: int = 0) -> float:
    return (datetime.combine(day, time(), zone) + timedelta(seconds=since_midnight)).replace(fold=fold).timestamp()


def _as_one_time(parts: Parts, speaker: Speaker) -> Parts:
    """Returns the parts without what only a repeat has. "until 5pm" is then 5pm, and "for 20 minutes" a length."""
    if end := parts.start or (None if parts.has_day or parts.has_time_of_day else parts.until):
        own: dict[str, Any] = {name: value for name, value in vars(parts).items() if value != getattr(Parts, name)}
        own |= {"start": None, "until": parts.until if parts.start else None}
        parts = replace(end, **own)
    if parts.window or parts.until:
        speaker.assume("That is a range, so the reminder is at its start.")
    if parts.window:
        start = hours.in_order(parts, parts.window, replace(speaker, assumed=[]))[0]
        parts = replace(parts, times=(hours.exact(start),), window=None, periods=())
    if parts.moved and min(parts.moved) < 0:
        raise unclear("That counts back from a time that is not given.")
    if (span := parts.moved or parts.lasting) and not parts.span:
        if parts.lasting and (span.seconds or parts.has_day) and (parts.has_day or parts.has_time_of_day):
            raise unclear("That says for how long, and not how often. Say how often too, or leave it out.")
        parts = replace(parts, span=span, moved=None, lasting=None)
    if parts.count or parts.not_weekdays or parts.not_months or parts.minutes_past or parts.follows:
        raise unclear('That goes with a repeat. Say how often too, such as "every day".')
    return parts


def _first_to_come(parts: Parts, shift: Span, zone: tzinfo, speaker: Speaker) -> tuple[date, float]:
    """Returns the first day and time of day that the parts allow and that has not passed, or else the last."""
    today, clock = speaker.local_now.date(), parts.times[0] if parts.times else None
    times = hours.meanings(clock, parts.periods, speaker) if clock else hours.filled_in(parts.periods, speaker)
    is_open = len(times) > 1
    if not parts.has_day:
        zoned_today = datetime.fromtimestamp(speaker.now, zone).date()
        named = [zoned_today + ahead * ONE_DAY for ahead in range(-1, 3)]  # A night may have begun yesterday.
        times = sorted(each for each in times if each in hours.WAKING or not is_open)
    else:
        if (
            clock
            and clock.half == "midnight"
            and parts.days_ahead != 0
            and "night" not in (*parts.periods, clock.period)
        ):
            raise _which_midnight(parts, clock)
        named = days.candidates(parts, speaker)
        is_only_today = [days.plus(day, shift) for day in named] == [today]
        times = times if is_only_today else times[:1]
    options = [(days.plus(day, shift), each) for day in named for each in times]
    coming = [each for each in options if max(local_time(*each, zone, fold) for fold in (0, 1)) >= speaker.now]
    chosen = coming[0] if coming else options[-1]
    is_any_such_day = not parts.has_day or (parts.weekday and not parts.weekday.which and not parts.within)
    if not clock and not is_any_such_day and chosen[0] != today and today in dict(options):
        raise _today_has_passed(parts, times[0], speaker)
    if not clock and not coming and chosen[0] == today:
        raise _today_has_passed(parts, times[0], speaker)
    if clock and is_open:
        hours.note_half(clock, chosen[1], speaker)
    if parts.date and not parts.date.year and chosen[0] - today > _LONG_AHEAD and options[0][0] <= today:
        speaker.assume(f"That has passed this year, so it is in {chosen[0].year}.")
    return chosen


def _which_midnight(parts: Parts, clock: Clock) -> Undecided:
    clocks = [clock._replace(half="24"), clock._replace(period="night")]
    options = [replace(parts, times=(each,)) for each in clocks]
    return Undecided("Midnight could start that day or end it.", options)


def _today_has_passed(parts: Parts, usual: float, speaker: Speaker) -> Undecided:
    tomorrow = replace(Parts(days_ahead=1, zone=parts.zone), times=(hours.exact(usual),))
    return Undecided(f"{hours.spelt(usual)} has passed today.", [*_later_today(speaker), tomorrow], must_ask=True)


def _no_time(parts: Parts, speaker: Speaker) -> Exception:
    if parts.vague:
        return Undecided(f'"{parts.vague}" does not say when.', [*_later_today(speaker), Parts(days_ahead=1)])
    if parts.shift:
        return unclear("That counts from a time that is not given. Give that time too.")
    return unclear("That names no day, time of day or length of time.")


def _later_today(speaker: Speaker) -> list[Parts]:
    """Returns a round time in about an hour, and up to two of the speaker's own times after that."""
    soon, today, own = (speaker.now + HOUR + 450) // 900 * 900, speaker.local_now.date(), speaker.day_times
    later = [local_time(today, each, speaker.zone) for each in sorted({own.afternoon, own.end_of_day, own.night})]
    return [Parts(instant=at) for at in [soon, *(at for at in later if at > soon)][:3]]


def _unambiguous(day: date, since_midnight: float, zone: tzinfo, shift_s: float) -> float:
    first, second = (local_time(day, since_midnight, zone, fold) for fold in (0, 1))
    if first == second:
        return first
    said, on = hours.spelt(since_midnight), f"on {days.spelt(day + since_midnight // DAY * ONE_DAY)} in {zone}"
    cause = f"{said} comes twice {on}, as the clocks go back."
    if first > second:
        cause = f"{said} does not exist {on}: the clocks go forward over it."
    raise Undecided(cause, [Parts(instant=at + shift_s, zone=str(zone)) for at in sorted((first, second))])
