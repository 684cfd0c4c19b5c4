"""Finds the instant that a phrase names. A phrase with two likely readings is refused, and the refusal gives both."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from tickwell.times import grammar
from tickwell.times.durations import Span
from tickwell.times.grammar import Date, Parts, Time, Weekday
from tickwell.times.words import MONTHS, WEEKDAYS, normalize, unclear
from tickwell.times.zones import spoken
from tickwell_spaces.errors import BadInput, excerpt

_DAY = timedelta(days=1)


def resolve(text: str, zone: tzinfo, now: float) -> float:
    """Returns the instant in unix seconds, as an int if it is whole. Refuses one in the past."""
    phrase = normalize(text)
    try:
        if phrase in ("now", "right now"):
            at = now
        elif re.fullmatch(r"@?[0-9]{10}(\.[0-9]+)?", phrase):
            at = float(phrase.removeprefix("@"))
        else:
            at = _instant(grammar.read(phrase), datetime.fromtimestamp(now, zone), now)
        when = spoken(at, zone)
    except (OverflowError, ValueError):
        raise unclear(f"{excerpt(text)} is too far off.") from None
    if at < now:
        raise BadInput("time.past", f"{excerpt(text)} is {when}, which has passed. It is now {spoken(int(now), zone)}.")
    return int(at) if at == int(at) else max(round(at, 3), now)


def _instant(parts: Parts, local_now: datetime, now: float) -> float:
    if parts.span and parts == Parts(span=parts.span):
        span = parts.span
        return (_add_span(local_now, span).timestamp() if span.months or span.days else now) + span.seconds
    if not parts.time:
        raise unclear('Give a time of day too, such as "tomorrow 9am", or a length of time, such as "in 20 minutes".')
    named = [parts.span, parts.days_ahead, parts.date or parts.weekday]
    if sum(part is not None for part in named) > 1 or (parts.span and parts.span.seconds):
        raise unclear("That names more than one time. Give one day and one time of day.")
    zone = parts.zone or local_now.tzinfo or UTC
    since_midnight = time_of_day(parts, parts.time, local_now.astimezone(zone))
    days = _days(parts, local_now, zone)
    to_come = (d for d in days if any(_local_time(d, since_midnight, zone, fold).timestamp() >= now for fold in (0, 1)))
    day = next(to_come, days[-1])
    if parts.date and parts.weekday and day.weekday() != parts.weekday.number:
        raise unclear(f"{_format_date(day)} is not a {WEEKDAYS[parts.weekday.number].title()}.")
    return _unambiguous(day, since_midnight, zone)


def _days(parts: Parts, local_now: datetime, zone: tzinfo) -> list[date]:
    """Returns the days that the phrase may mean, in order. The caller takes the first whose time is still to come."""
    today = local_now.date()
    if parts.span:
        return [_add_span(local_now, parts.span).date()]
    if parts.date:
        return _dates(parts.date, today)
    if parts.weekday:
        return _weekdays(parts.weekday, today)
    if parts.days_ahead is not None:
        # In the small hours, "tonight at 3" is the night that is under way.
        under_way = parts.days_ahead == 0 and parts.period == "night"
        return [today - _DAY] * under_way + [today + parts.days_ahead * _DAY]
    zoned_now = local_now.astimezone(zone).date()
    return [zoned_now + ahead * _DAY for ahead in range(-1, 3)]  # "10 to 12am" falls on the day before its own.


def _dates(wanted: Date, today: date) -> list[date]:
    if wanted.month is None:
        months = [divmod(today.year * 12 + today.month - 1 + ahead, 12) for ahead in range(3)]
        candidates = [(year, month + 1) for year, month in months]
    elif 1 <= wanted.month <= 12:
        years = range(today.year, today.year + 9) if wanted.year is None else [wanted.year]
        candidates = [(year, wanted.month) for year in years]
    else:
        raise unclear(f"There is no month {wanted.month}. Write a date like 2027-04-03: year, month, day.")
    if days := [day for year, month in candidates if (day := _valid_date(year, month, wanted.day))]:
        return days
    month = MONTHS[wanted.month - 1].title() if wanted.month else "any month"
    raise unclear(f"There is no day {wanted.day} in {month}{'' if wanted.year is None else f' {wanted.year:04}'}.")


def _weekdays(wanted: Weekday, today: date) -> list[date]:
    coming = today + (wanted.number - today.weekday()) % 7 * _DAY
    if wanted.which == "next week":
        return [today + (7 - today.weekday() + wanted.number) * _DAY]
    if wanted.which != "next":
        return [coming] if wanted.which == "this" else [coming, coming + 7 * _DAY]
    if coming == today:
        return [today + 7 * _DAY]
    if wanted.number > today.weekday() or today.weekday() == 6:  # Still this week, by one convention or the other.
        name, sooner, later = WEEKDAYS[wanted.number], _format_date(coming), _format_date(coming + 7 * _DAY)
        raise unclear(f'"next {name}" could be {sooner} or {later}. Say "{name}", or the date.')
    return [coming]


def time_of_day(parts: Parts, given: Time, zoned_now: datetime | None) -> timedelta:
    """Returns a time of day, counted from the start of the named day. A night runs past its day's end.

    `zoned_now` is the present in the phrase's zone, or None for a time that recurs.
    """
    hour, period = given.hour, parts.period
    if given.half == "midnight":
        if period != "night" and (parts.date or parts.weekday or parts.span or parts.days_ahead):
            raise unclear("Midnight could start that day or end it. Say 00:00 or 23:59.")
        hour = 24
    elif given.half in ("am", "pm"):
        hour = hour % 12 + 12 * (given.half == "pm")
    elif not given.half and period:
        hour = hour % 12 + 12 * (period != "morning" and not (period == "night" and hour % 12 < 5))
    elif not given.half and _could_be_pm(parts, given, zoned_now):
        clock = f"{hour}{'' if given.minute is None else f':{given.minute:02}'}"
        example = f"{hour:02}:{given.minute or 0:02}"
        raise unclear(f"{clock} could be {clock}am or {clock}pm. Say which, or use 24-hour time, such as {example}.")
    if period == "night" and hour < 5:
        hour += 24
    if period and hour not in {"morning": range(12), "afternoon": range(12, 20)}.get(period, range(15, 29)):
        raise unclear(f"{hour % 24:02}:{given.minute or 0:02} is not in the {period}.")
    return timedelta(hours=hour, minutes=(given.minute or 0) + (parts.minutes_off or 0), seconds=given.second)


def _could_be_pm(parts: Parts, given: Time, zoned_now: datetime | None) -> bool:
    """Returns whether a time with no am or pm is ambiguous, as a bare hour always is.

    "7:30" is 24-hour time, unless it is before 7, or 19:30 would come sooner.
    """
    if given.minute is None or given.hour < 7:
        return True
    undated = not (parts.date or parts.weekday or parts.span or parts.days_ahead)
    return (
        undated
        and zoned_now is not None
        and given.hour < 12
        and time(given.hour, given.minute) < zoned_now.time() < time(given.hour + 12, given.minute)
    )


def _unambiguous(day: date, since_midnight: timedelta, zone: tzinfo) -> float:
    first, second = (_local_time(day, since_midnight, zone, fold) for fold in (0, 1))
    if first.timestamp() > second.timestamp():
        raise unclear(
            f"{first:%H:%M} does not exist on {_format_date(first)} in {zone}: the clocks go forward over it."
        )
    if first.timestamp() < second.timestamp():
        offsets = f"{first:%H:%M %z} or {second:%H:%M %z}"
        raise unclear(
            f"{first:%H:%M} comes twice on {_format_date(first)} in {zone}, as the clocks go back. Say {offsets}."
        )
    return first.timestamp()


def _local_time(day: date, since_midnight: timedelta, zone: tzinfo, fold: int) -> datetime:
    return (datetime.combine(day, time(), zone) + since_midnight).replace(fold=fold)


def _add_span(local_now: datetime, span: Span) -> datetime:
    year, month = divmod(local_now.year * 12 + local_now.month - 1 + span.months, 12)
    if year <= 9999 and not _valid_date(year, month + 1, local_now.day):
        raise unclear(f"{MONTHS[month].title()} {year} has no day {local_now.day}. Give the date.")
    return local_now.replace(year=year, month=month + 1) + span.days * _DAY


def _valid_date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _format_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
