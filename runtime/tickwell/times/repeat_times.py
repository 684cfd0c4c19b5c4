"""Decides at which times of day a repeat fires."""

from dataclasses import replace

from tickwell.times import hours, schedules
from tickwell.times.calendar_rule import CalendarRule
from tickwell.times.durations import Span
from tickwell.times.grammar.parts import Parts, Period
from tickwell.times.speaker import DAY, HOUR, Speaker, Undecided
from tickwell.times.words import unclear

_SPREAD_OVER_A_DAY: dict[int, tuple[Period, ...]] = {
    2: ("morning", "night"),
    3: ("morning", "afternoon", "night"),
    4: ("morning", "lunchtime", "end_of_day", "night"),
}


def with_times(rule: CalendarRule, parts: Parts, speaker: Speaker) -> CalendarRule:
    is_daily = rule == CalendarRule(rule.unit, every=1, weekdays=rule.weekdays) and len(rule.weekdays) in (0, 7)
    times = _paced(parts, parts.pace, is_daily, speaker) if parts.pace else _named(parts, is_daily, speaker)
    days_on = {int(time // DAY) for time in times}
    if days_on != {0} and not is_daily:  # A night runs into the next day.
        if len(days_on) > 1 or rule.nth or rule.days or rule.positions or rule.months:
            raise unclear("That runs past midnight into the next day. Make two schedules, or name the day it falls on.")
        rule = replace(rule, weekdays=tuple(sorted((day + min(days_on)) % 7 for day in rule.weekdays)))
    return replace(rule, times=tuple(sorted({int(time % DAY) for time in times})))


def _named(parts: Parts, is_daily: bool, speaker: Speaker) -> list[float]:
    if parts.minutes_past:
        raise unclear('Minutes past the hour go with a pace, such as "every 2 hours".')
    if parts.window:
        speaker.assume("That is a range with no pace, so it fires at the range's start.")
        return hours.in_order(parts, parts.window, speaker)[:1]
    if not is_daily and not parts.periods and any(each.half == "midnight" and not each.period for each in parts.times):
        ends = [{"half": "24"}, {"period": "night"}]
        lists = [tuple(t._replace(**end) if t.half == "midnight" else t for t in parts.times) for end in ends]  # type: ignore[arg-type]
        raise Undecided("Midnight could start that day or end it.", [replace(parts, times=each) for each in lists])
    wanted = parts.per_cycle if parts.cycle and parts.cycle.unit == "day" else None
    periods = parts.periods or _SPREAD_OVER_A_DAY.get(wanted or 0, ())
    times = hours.in_order(parts, parts.times, speaker) if parts.times else hours.filled_in(periods, speaker)
    if wanted and len(set(times)) != wanted:
        raise unclear(f"That says {wanted} times a day. Name each of those times.")
    return times


def _paced(parts: Parts, pace: Span, is_daily: bool, speaker: Speaker) -> list[float]:
    """Returns the times of day for a pace that is tied to days, to a window or to minutes past the hour."""
    step = schedules.interval(pace.elapsed_s)["every_s"]
    if not isinstance(step, int) or step >= DAY or parts.times:
        raise unclear(
            "That pace is elapsed time, so it cannot be tied to days or times. Give it alone, or with a start."
        )
    start, end = _window(parts, is_daily, speaker)
    if parts.minutes_past and (step % HOUR or start % HOUR):
        raise unclear('Minutes past the hour go with a pace of whole hours, such as "every 2 hours".')
    if DAY % step and not parts.window:
        speaker.assume("The pace starts again at each midnight.")
    times = [at + 60 * minute for at in range(start, end + 1, step) for minute in parts.minutes_past or [0]]
    whole, open_ended = [time for time in times if time <= end], [time for time in times if time < end]
    # A window's end is left out where that lets one cron line say it.
    is_cron = [schedules.is_one_cron_line([time % DAY for time in each]) for each in (whole, open_ended)]
    if is_cron != [False, True]:
        return [*whole]
    speaker.assume(f"The last of each day is at {hours.spelt(open_ended[-1])}.")
    return [*open_ended]


def _window(parts: Parts, is_daily: bool, speaker: Speaker) -> tuple[int, int]:
    if parts.window:
        start, end = (int(time % DAY) for time in hours.in_order(replace(parts, periods=()), parts.window, speaker))
        return start, end if end > start else end + DAY - (end == 0 and not is_daily)
    if parts.periods:
        raise unclear(f'Give the hours of the {parts.periods[0].replace("_", " ")}, such as "from 6pm to 10pm".')
    return 0, DAY - 1
