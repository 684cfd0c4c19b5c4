"""Decides on which days a repeat fires."""

from dataclasses import replace
from datetime import date

from tickwell.times.calendar_rule import CalendarRule
from tickwell.times.grammar.parts import Cycle, Parts
from tickwell.times.speaker import Speaker, Undecided
from tickwell.times.words import WEEKDAYS, listed, ordinal, unclear

_WORKDAYS = (0, 1, 2, 3, 4)


_SPREAD_OVER_A_WEEK = {2: (0, 3), 3: (0, 2, 4), 4: (0, 1, 3, 4), 5: _WORKDAYS}


def without_single_day(parts: Parts, speaker: Speaker) -> Parts:
    """Returns the parts with the words for a single day taken as the repeat's days, or as where it starts."""
    unit, is_daily = parts.cycle.unit if parts.cycle else None, parts.cycle == Cycle("day")
    is_each = parts.each or (parts.weekdays and parts.date and not parts.date.month)  # "every friday the 13th"
    if (day := parts.date) and not day.year and (unit in ("month", "year") or (is_each and not unit)):
        if day.month and unit == "month":
            parts = replace(parts, start=parts.start or Parts(date=day), days=(day.day,), date=None)
        else:
            months = (day.month,) if day.month else parts.months
            parts = replace(parts, days=(*parts.days, day.day), months=months, date=None)
    if (within := parts.within) and within.month and not within.year:
        edge = {"start": (1,), "middle": (15,), "end": (-1,)}.get(within.edge or "", parts.days)
        parts = replace(parts, months=(*parts.months, within.month), days=edge, within=None)
    elif within and within.edge and within.unit == "month" == unit:
        parts = replace(parts, days=({"start": 1, "middle": 15, "end": -1}[within.edge],), within=None)
    if parts.weekday and not parts.weekday.which and not parts.within and (unit != "day" or is_daily):
        parts = replace(parts, weekdays=tuple(sorted({*parts.weekdays, parts.weekday.number})), weekday=None)
    if parts.holiday:
        raise unclear(f"{parts.holiday.title()} moves from year to year, which no schedule can say. Set each year's.")
    one_day = Parts(
        span=parts.span, days_ahead=parts.days_ahead, date=parts.date, weekday=parts.weekday, within=parts.within
    )
    if not one_day.has_day:
        return parts
    if parts.start:
        raise unclear("That says twice when the repeat starts. Give one day.")
    is_all_of_it = parts.within is not None and not parts.weekday and unit in (None, "day")
    until = parts.until or (one_day if is_all_of_it or (parts.pace and not parts.span) else None)
    if not until:
        speaker.assume("Took the single day as where the repeat starts.")
    return replace(parts, span=None, days_ahead=None, date=None, weekday=None, within=None, start=one_day, until=until)


def rule_for(parts: Parts, first: date, speaker: Speaker) -> tuple[CalendarRule, bool]:
    """Returns a rule with no times of day, and whether its day was taken from `first`."""
    in_month = parts.days or parts.nth or parts.business_days
    implied = (
        "month" if in_month else "week" if parts.weekdays else "year" if parts.months and not parts.pace else "day"
    )
    unit, every = parts.cycle or Cycle(implied)  # type: ignore[arg-type]
    if (in_month and unit in ("day", "week")) or sum(map(bool, (parts.days, parts.nth, parts.business_days))) > 1:
        raise unclear("One schedule cannot say all of that. Make two, one for each part.")
    rule = CalendarRule(unit, (), every, parts.weekdays, tuple(sorted(parts.nth)), parts.days, months=parts.months)
    if parts.business_days:
        rule = replace(
            rule, unit="month" if unit == "year" else unit, weekdays=_WORKDAYS, positions=parts.business_days
        )
    if parts.per_cycle and unit != "day":
        rule = _spread(rule, parts.per_cycle, first, speaker)
    if unit in ("month", "year") and rule.weekdays and not (in_month or rule.months):
        nth = [replace(parts, weekdays=(), nth=tuple((n, day) for day in rule.weekdays)) for n in (1, -1)]
        raise Undecided(f"That does not say which {WEEKDAYS[rule.weekdays[0]].title()} of the month.", nth)
    has_day = unit == "day" or bool(rule.weekdays or rule.nth or rule.days)
    if not has_day:
        day = 1 if parts.months and not parts.start else first.day
        rule = replace(rule, weekdays=(first.weekday(),)) if unit == "week" else replace(rule, days=(day,))
        if not parts.start:
            speaker.assume(f"No day was given, so it is {f'{first:%A}' if unit == 'week' else f'the {ordinal(day)}'}.")
    if unit == "year" and not rule.months:
        rule = replace(rule, months=(first.month,))
    return _without_exceptions(_clamped(rule, parts, speaker), parts), not has_day


def _spread(rule: CalendarRule, count: int, first: date, speaker: Speaker) -> CalendarRule:
    """Returns the rule for "twice a week" and the like."""
    named = len(rule.weekdays or rule.nth or rule.days if rule.unit != "year" else rule.months)
    if named == count:
        return rule
    if not named and rule.unit == "week" and (weekdays := _SPREAD_OVER_A_WEEK.get(count)):
        speaker.assume(f"No days were given, so they are {listed(WEEKDAYS[day].title() for day in weekdays)}.")
        return replace(rule, weekdays=weekdays)
    if not named and (rule.unit, count) == ("month", 2):
        speaker.assume("No days were given, so they are the 1st and the 15th.")
        return replace(rule, days=(1, 15))
    if not named and rule.unit == "year" and 12 % count == 0:
        return replace(rule, months=tuple(n for n in range(1, 13) if (n - first.month) % (12 // count) == 0))
    raise unclear(f"That says {count} times a {rule.unit}, and names {named or 'none'} of them. Name each day.")


def _clamped(rule: CalendarRule, parts: Parts, speaker: Speaker) -> CalendarRule:
    """Returns the rule falling back to a short month's last day, where it needs to."""
    rule, day = replace(rule, days=tuple(sorted(set(rule.days)))), max(rule.days, default=0)
    lengths = [{2: 29, 4: 30, 6: 30, 9: 30, 11: 30}.get(month, 31) for month in rule.months or range(1, 13)]
    if (min(rule.days, default=0) if parts.skips_short_months else day) > max(lengths) or 0 in rule.days:
        raise unclear(f"That never fires: there is no day {day} in {'its months' if rule.months else 'any month'}.")
    if parts.skips_short_months or rule.weekdays or day <= min(28 if each == 29 else each for each in lengths):
        return rule
    speaker.assume(f"In a month with no {ordinal(day)}, it is the last day.")
    return replace(rule, clamps=True)


def _without_exceptions(rule: CalendarRule, parts: Parts) -> CalendarRule:
    weekdays = tuple(day for day in rule.weekdays or range(7) if day not in parts.not_weekdays)
    months = tuple(month for month in rule.months or range(1, 13) if month not in parts.not_months)
    if not weekdays or not months or any(day in parts.not_weekdays for _, day in rule.nth):
        raise unclear("That never fires: its exceptions leave no day.")
    rule = replace(rule, weekdays=weekdays) if parts.not_weekdays and not rule.nth else rule
    return replace(rule, months=months) if parts.not_months else rule
