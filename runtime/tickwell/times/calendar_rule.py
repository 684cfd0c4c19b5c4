"""A repeat as calendars have it: the days of an RFC 5545 rule, and a list of times of day.

dateutil expands a rule from its start, and searches until the year 9999 for one that never matches. So it is asked for
one month or year at a time, and the interval is applied here. Finding a fire then takes the same time however old the
rule is, and a rule that never fires is found out quickly.
"""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from functools import lru_cache, partial

from tickwell.times.grammar.parts import Unit
from tickwell.times.pattern import SEARCH_YEARS, Pattern

_DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_ONCE = 120_000  # As an interval, this ends a search after its first month or year.


@dataclass(frozen=True)
class CalendarRule:
    """A day fires if it meets every condition that is given."""

    unit: Unit
    times: tuple[int, ...] = ()
    """Seconds since midnight, in order."""
    every: int = 1
    """It fires in one unit of this many, counted from that of `start`."""
    weekdays: tuple[int, ...] = ()
    """Monday is 0."""
    nth: tuple[tuple[int, int], ...] = ()
    """Further weekdays, by their place: (-1, 4) is the last Friday."""
    days: tuple[int, ...] = ()
    """Days of the month. -1 is the last."""
    clamps: bool = False
    """Whether a short month's last day stands in for a day that it lacks."""
    months: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    """If given, only these of each month's or year's days fire."""
    week_start: int = 0
    start: int | None = None
    """The wall time before which it does not fire."""
    end: int | None = None
    """The wall time after which it does not."""


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def day_of(wall: int) -> date:
    return date.fromordinal(wall // _DAY + _EPOCH)


@lru_cache(maxsize=16_384)
def pattern(rule: CalendarRule, zone: tzinfo) -> Pattern:
    conditions = replace(rule, times=(), every=1, start=None, end=None)
    made = Pattern(zone, rule.times, partial(_nearest_day, rule, conditions))
    return replace(
        made,
        first_wall=made.first_wall if rule.start is None else rule.start,
        last_wall=made.last_wall if rule.end is None else rule.end,
    )


def _nearest_day(rule: CalendarRule, conditions: CalendarRule, start: int, direction: int) -> int | None:
    if not 1 <= start + _EPOCH <= date.max.toordinal():
        return None
    origin, first_year = _unit_number(rule, (rule.start or 0) // _DAY), day_of(start * _DAY).year
    for year in range(first_year, max(0, min(10_000, first_year + direction * SEARCH_YEARS)), direction):
        days = _days_in(conditions, year)
        nearby = days[bisect_left(days, start) :] if direction > 0 else days[: bisect_right(days, start)][::-1]
        for day in nearby:
            if rule.every == 1 or (_unit_number(rule, day) - origin) % rule.every == 0:
                return day
    return None


def _unit_number(rule: CalendarRule, day: int) -> int:
    if rule.unit in ("day", "week"):
        return day if rule.unit == "day" else (day + 3 - rule.week_start) // 7  # 1970 began on a Thursday.
    found = day_of(day * _DAY)
    return found.year if rule.unit == "year" else found.year * 12 + found.month


@lru_cache(maxsize=4_096)
def _days_in(rule: CalendarRule, year: int) -> tuple[int, ...]:
    """Returns the days of one year that meet a rule's conditions, in order."""
    from dateutil import rrule  # Only here: a device with no such trigger never loads it.

    weekdays = [rrule.weekday(weekday, place) for place, weekday in rule.nth]
    if rule.nth:  # dateutil would take plain weekdays and placed ones as two conditions.
        places = range(1, 54 if rule.unit == "year" and not rule.months else 6)
        weekdays += [rrule.weekday(weekday, place) for weekday in rule.weekdays for place in places]
    else:
        weekdays = [rrule.weekday(weekday) for weekday in rule.weekdays or range(7)]
    expand = partial(
        rrule.rrule,
        interval=_ONCE,
        wkst=rule.week_start,
        byweekday=weekdays,
        byyearday=rule.year_days or None,
        byweekno=rule.weeks or None,
        bysetpos=rule.positions or None,
    )
    if rule.clamps or (rule.unit == "month" and (rule.nth or rule.positions)):
        found = [
            moment
            for month in rule.months or range(1, 13)
            for days in [[min(day, monthrange(year, month)[1]) for day in rule.days] if rule.clamps else rule.days]
            for moment in expand(rrule.MONTHLY, datetime(year, month, 1), bymonthday=days or None)  # noqa: DTZ001
        ]
    else:
        first = datetime(year, 1, 1)  # noqa: DTZ001
        found = [*expand(rrule.YEARLY, first, bymonth=rule.months or None, bymonthday=rule.days or None)]
    return tuple(day_number(moment) for moment in found)
