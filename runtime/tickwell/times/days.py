"""Decides which calendar days are meant by words that name one day."""

from calendar import monthrange
from dataclasses import replace
from datetime import date, timedelta

from tickwell.times import holidays
from tickwell.times.durations import Span
from tickwell.times.grammar.parts import Date, DayRange, Parts, Weekday
from tickwell.times.speaker import Speaker, Undecided
from tickwell.times.words import MONTHS, WEEKDAYS, unclear

ONE_DAY = timedelta(days=1)
_SMALL_HOURS = 4
_RECENT = 31 * ONE_DAY
"""A start that was at most this long ago is not next year's."""


def spelt(day: date) -> str:
    return f"{day.day} {MONTHS[day.month - 1].title()} {day.year:04}"


def on(parts: Parts, day: date) -> Parts:
    """Returns the parts with this day in place of the one that they name."""
    cleared = replace(parts, span=None, days_ahead=None, weekday=None, within=None, holiday=None)
    return replace(cleared, date=Date(day.year, day.month, day.day))


def candidates(parts: Parts, speaker: Speaker) -> list[date]:
    """Returns the days that the parts may mean, in order. The caller takes the first whose time is still to come."""
    today = speaker.local_now.date()
    if parts.nth or parts.business_days or parts.days:
        return [day for month in _months(parts, today) for day in _by_position(parts, month)] or _none_such(parts)
    days = _named(parts, speaker)
    if not parts.weekday or not (parts.date or parts.holiday or parts.days_ahead is not None):
        return days
    coming = next((day for day in days if day >= today), days[-1])
    if coming.weekday() == parts.weekday.number:
        return [coming]
    cause = f"{spelt(coming)} is not a {WEEKDAYS[parts.weekday.number].title()}."
    if parts.date and not parts.date.month and (later := [d for d in days if d.weekday() == parts.weekday.number]):
        speaker.assume(f"{cause} Took {spelt(later[-1])}, which is.")
        return later
    nearest = coming + ((parts.weekday.number - coming.weekday() + 3) % 7 - 3) * ONE_DAY
    raise Undecided(cause, [on(parts, day) for day in sorted((coming, nearest))], must_ask=True)


def first_and_last(parts: Parts, speaker: Speaker, is_start: bool = False) -> tuple[date, date]:
    """Returns the first and last of the days that parts with no time of day name."""
    today = speaker.local_now.date()
    if not parts.has_day:
        raise unclear("That names no day.")
    if parts.within and parts == Parts(within=parts.within._replace(edge=None)):
        first, last = bounds(parts.within, today)
        return max(first, today), last
    named = [plus(day, parts.shift or Span(0, 0, 0)) for day in candidates(parts, speaker)]
    earliest = today - _RECENT if is_start and parts.date and parts.date.month else today
    day = next((day for day in named if day >= earliest), named[-1])
    return day, day


def bounds(within: DayRange, today: date) -> tuple[date, date]:
    """Returns the first and the last day of a range."""
    if within.unit in ("week", "weekend"):
        monday = today + (7 * within.ahead - today.weekday()) * ONE_DAY
        return monday + 5 * ONE_DAY * (within.unit == "weekend"), monday + 6 * ONE_DAY
    if within.unit == "year":
        return date(today.year + within.ahead, 1, 1), date(today.year + within.ahead, 12, 31)
    first = plus(today.replace(day=1), Span(within.ahead, 0, 0))
    if within.month:
        first = date(within.year or today.year + (within.month < today.month), within.month, 1)
    return first, first.replace(day=monthrange(first.year, first.month)[1])


def plus(day: date, span: Span) -> date:
    """Returns the day that many months and days on. Where that month is too short, its last day stands in."""
    year, month = divmod(day.year * 12 + day.month - 1 + span.months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])) + span.days * ONE_DAY


def after_span(span: Span, speaker: Speaker) -> date:
    today = speaker.local_now.date()
    if (month_on := plus(today, Span(span.months, 0, 0))).day != today.day:
        speaker.assume(f"{month_on:%B %Y} has no day {today.day}, so its last day stands in.")
    return plus(today, span)


def _named(parts: Parts, speaker: Speaker) -> list[date]:
    today = speaker.local_now.date()
    if parts.date:
        first = bounds(parts.within, today)[0] if parts.within else None
        month = parts.date.month or (first.month if first and parts.within and parts.within.unit == "month" else None)
        return _dates(
            Date(first.year if first and parts.date.year is None else parts.date.year, month, parts.date.day), today
        )
    if parts.holiday:
        years = [bounds(parts.within, today)[0].year] if parts.within else [today.year, today.year + 1]
        days = [holidays.MOVABLE[parts.holiday](year) for year in years]
        speaker.assume(f"Took {parts.holiday.title()} as {spelt(next((d for d in days if d >= today), days[-1]))}.")
        return days
    if parts.days_ahead is not None:
        if parts.days_ahead == 1 and speaker.local_now.hour < _SMALL_HOURS:
            speaker.assume(f'It is past midnight, so "tomorrow" is {today + ONE_DAY:%A}. Say "today" for {today:%A}.')
        is_under_way = parts.days_ahead == 0 and parts.periods == ("night",)  # "tonight at 3", said at 1.
        return [today - ONE_DAY] * is_under_way + [today + parts.days_ahead * ONE_DAY]
    if parts.span:
        day = after_span(parts.span, speaker)
        return [day + (parts.weekday.number - day.weekday()) * ONE_DAY] if parts.weekday else [day]
    if parts.within:
        return _within(parts, parts.within, speaker)
    assert parts.weekday
    return _weekdays(parts, parts.weekday, today)


def _dates(wanted: Date, today: date) -> list[date]:
    if wanted.month is None:
        months = [(day.year, day.month) for day in (plus(today.replace(day=1), Span(n, 0, 0)) for n in range(3))]
    elif 1 <= wanted.month <= 12:
        years = range(today.year, today.year + 9) if wanted.year is None else [wanted.year]
        months = [(year, wanted.month) for year in years]
    else:
        raise unclear(f"There is no month {wanted.month}. Write a date as year, month and day.")
    if days := [date(*month, wanted.day) for month in months if month[0] and 1 <= wanted.day <= monthrange(*month)[1]]:
        return days
    month = MONTHS[wanted.month - 1].title() if wanted.month else "any month"
    raise unclear(f"There is no day {wanted.day} in {month}{'' if wanted.year is None else f' {wanted.year:04}'}.")


def _weekdays(parts: Parts, wanted: Weekday, today: date) -> list[date]:
    coming = today + (wanted.number - today.weekday()) % 7 * ONE_DAY
    if wanted.which != "next":
        return [coming] if wanted.which == "this" else [coming, coming + 7 * ONE_DAY]
    if coming == today:
        return [today + 7 * ONE_DAY]
    if wanted.number > today.weekday() or today.weekday() == 6:  # Still this week, by one convention or the other.
        cause = f'"next {WEEKDAYS[wanted.number]}" could be {spelt(coming)} or {spelt(coming + 7 * ONE_DAY)}.'
        raise Undecided(cause, [on(parts, coming), on(parts, coming + 7 * ONE_DAY)])
    return [coming]


def _within(parts: Parts, within: DayRange, speaker: Speaker) -> list[date]:
    today = speaker.local_now.date()
    first, last = bounds(within, today)
    if parts.weekday:
        start = max(first, today) if within.unit in ("month", "year") else first
        return [start + (parts.weekday.number - start.weekday()) % 7 * ONE_DAY]
    if within.unit == "weekend" and within.ahead == 1 and today.weekday() < 5:
        raise Undecided('"next weekend" could be either.', [on(parts, first - 7 * ONE_DAY), on(parts, first)])
    last = max(last - 2 * ONE_DAY, today) if within.unit == "week" else last
    middle = first + {"week": 2, "year": 181}.get(within.unit, 14) * ONE_DAY
    day = {"end": last, "middle": middle}.get(within.edge or "", first)
    if within.unit == "weekend":
        day = max(day, today)
    elif day < today and within.edge == "start" and not within.month:
        day = bounds(within._replace(ahead=1), today)[0]
    elif day < today:
        options = [on(parts, each) for each in sorted({min(today + ONE_DAY, last), last})]
        raise Undecided(f"That does not say which day of the {within.unit}.", options)
    speaker.assume(f"No day of the {within.unit} was given, so it is {day:%A} {spelt(day)}.")
    return [day, day + ONE_DAY] if within.unit == "weekend" and day.weekday() == 5 else [day]


def _months(parts: Parts, today: date) -> list[date]:
    """Returns the first days of the months in which to look for a day that is named by its position."""
    if parts.within:
        first, last = bounds(parts.within, today)
        return [first.replace(month=month) for month in range(first.month, max(first.month, last.month) + 1)]
    months = [plus(today.replace(day=1), Span(ahead, 0, 0)) for ahead in range(13)]
    return [month for month in months if not parts.months or month.month in parts.months]


def _by_position(parts: Parts, first: date) -> list[date]:
    days = [first + n * ONE_DAY for n in range(monthrange(first.year, first.month)[1])]
    wanted = [(days, place) for place in parts.days]
    wanted += [([day for day in days if day.weekday() < 5], place) for place in parts.business_days]
    wanted += [([day for day in days if day.weekday() == weekday], place) for place, weekday in parts.nth]
    return sorted(among[place - (place > 0)] for among, place in wanted if 0 < abs(place) <= len(among))


def _none_such(parts: Parts) -> list[date]:
    raise unclear(f"There is no such day in {'that' if parts.within or parts.months else 'any'} month.")
