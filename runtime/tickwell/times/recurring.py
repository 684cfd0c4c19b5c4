"""Turns a recurring phrase or a cron expression into a spec. What one spec cannot say exactly is refused."""

import re
from collections.abc import Collection
from typing import TypedDict, final

from tickwell import limits
from tickwell.times import cron, durations, grammar, phrases, recurring_grammar, zones
from tickwell.times.durations import Span
from tickwell.times.recurring_grammar import ORDINALS, Parts, needs_two_schedules
from tickwell.times.words import MONTH, collapse_spaces, normalize, unclear
from tickwell_spaces.errors import excerpt

_DAY = 86_400
_EITHER_HALF = re.compile(r"(?:[1-9]|1[0-2]):\d\d")
# Loose, so that faulty cron is refused as cron, but not so loose as to take "1 h 30 m 10 s".
_CRON_START = re.compile(
    rf"@[a-z]+$|.*\*|(?:[\d,/-]+ [\d,/-]+|[hr]\S* [\dhr,/-]+) [\d,/?lw-]+ (?:[\d,/?l-]|{MONTH}\b)+ \S", re.ASCII
)


@final
class Cron(TypedDict):
    cron: str
    tz: str


@final
class Interval(TypedDict):
    every_s: float


def read(text: str, tz: str) -> Cron | Interval | None:
    """Returns the spec that the text names, or None if it does not recur. A bare length, such as "15m", does not."""
    expression = collapse_spaces(text)
    if _CRON_START.match(expression[: limits.phrase_chars_max].lower()):
        return _cron_spec(expression, tz)
    phrase = normalize(text)
    if not recurring_grammar.recurs(phrase):
        return None
    parts = recurring_grammar.read(phrase)
    if parts.every and parts == Parts(every=parts.every):
        zones.zone(tz)  # An interval needs no zone, but a wrong one is still refused.
        return _interval_spec(parts.every)
    times = _fields_for_interval(parts) if parts.every or parts.hourly else _fields_for_times(parts)
    return _cron_spec(f"{times} {_day_fields(parts)}", parts.zone or tz)


def schedule(text: str, tz: str) -> Cron | Interval:
    """Returns the spec that the text names, and refuses a text that does not recur. A bare length is an interval."""
    if spec := read(text, tz):
        return spec
    phrase = normalize(text)
    if (found := durations.read_span(phrase, 0)) and found[1] == len(phrase):
        zones.zone(tz)
        return _interval_spec(found[0])
    raise unclear(
        f'{excerpt(text)} does not repeat. Try "every weekday at 7:30", 15m, or cron in quotes: "30 7 * * 1-5". '
        "For a single time, use a reminder."
    )


def upcoming(spec: Cron | Interval, after: float, count: int) -> list[float]:
    """Returns the next fires, or fewer if the calendar ends. An interval counts from `after`."""
    if "every_s" in spec:
        return [at for n in range(1, count + 1) if cron.FIRST < (at := after + n * spec["every_s"]) <= cron.LAST]
    expression, fires = cron.parse(spec["cron"], spec["tz"]), list[float]()
    while len(fires) < count and (fire := expression.after(fires[-1] if fires else after)) is not None:
        fires.append(fire)
    return fires


def _cron_spec(expression: str, tz: str) -> Cron:
    cron.parse(expression, tz)
    return {"cron": expression, "tz": zones.canonical(tz)}


def _interval_spec(span: Span) -> Interval:
    if span.months:
        raise unclear('Months differ in length. Say "the 1st of every month at 9am", or use cron: "0 9 1 */3 *".')
    seconds = round(span.days * _DAY + span.seconds, 6)
    if not 1 <= seconds <= limits.sleep_seconds_max:
        raise unclear(f"An interval is from 1 second to {limits.sleep_seconds_max // _DAY:,} days.")
    return {"every_s": int(seconds) if seconds == int(seconds) else seconds}


def _fields_for_times(parts: Parts) -> str:
    """Returns cron's time fields for named times of day."""
    if parts.window or parts.minutes_past:
        raise unclear('Say how often too, as in "every hour at :15" or "every 30 minutes from 9am to 5pm".')
    if not parts.times:
        raise unclear('Give a time of day too, as in "every day at 9am", or an interval, such as "every 24 hours".')
    _refuse_shared_pm(parts.times)
    times = [_since_midnight(text, parts.period) for text in parts.times]
    if _on_some_days(parts) and not all(0 <= time < _DAY for time in times):
        raise unclear("Around midnight it is unclear which day is meant. Name the day it falls on, with 24-hour time.")
    if not (fields := _time_fields({time % _DAY for time in times})):
        raise unclear("One schedule cannot hold those times, as their minutes differ. Make two, one for each time.")
    return fields


def _fields_for_interval(parts: Parts) -> str:
    """Returns cron's time fields for an interval that is tied to days, a window or minutes past the hour."""
    if parts.every and parts.hourly:
        raise needs_two_schedules()
    step = _interval_spec(parts.every)["every_s"] if parts.every else 3_600
    if parts.times or parts.period or step >= _DAY or step % 1 or (_DAY % step and not parts.window):
        raise unclear(
            "That interval is elapsed time, and cannot be tied to a day, a zone or a time of day. Give it alone, name "
            'the times, as in "mondays and thursdays at 9am", or give hours: "every 2 hours from 9am to 5pm".'
        )
    start, end = _window(parts) if parts.window else (0, _DAY - 1)
    if parts.minutes_past and (step % 3_600 or start % 3_600):
        raise unclear('Minutes past the hour go with whole hours, as in "every 2 hours at :15".')
    offsets = [60 * minute for minute in parts.minutes_past or [0]]
    times = [at + offset for at in range(start, end + 1, int(step)) for offset in offsets]
    for last in (end, end - 1):  # The window's end is included where cron can say so.
        if fields := _time_fields({time % _DAY for time in times if time <= last}, is_interval=True):
            return fields
    raise unclear("One schedule cannot keep that pace, as its minutes differ from hour to hour. Make two, or more.")


def _window(parts: Parts) -> tuple[int, int]:
    assert parts.window
    _refuse_shared_pm(parts.window)
    start, end = (_since_midnight(text, None) % _DAY for text in parts.window)
    if end > start:
        return start, end
    if _EITHER_HALF.fullmatch(parts.window[1]):
        raise unclear(f"{parts.window[1]} could be am or pm here. Say which.")
    if end and _on_some_days(parts):
        raise unclear("Those hours run into the next day. Make two schedules, one on each side of midnight.")
    return start, end + _DAY - (end == 0 and _on_some_days(parts))


def _refuse_shared_pm(times: tuple[str, ...]) -> None:
    """Refuses times such as "9:30 and 10:30pm", where the pm may be meant for both."""
    for text in times[:-1]:
        if times[-1].endswith("pm") and _EITHER_HALF.fullmatch(text):
            raise unclear(f"{text} could be am or pm here. Say which.")


def _since_midnight(text: str, period: str | None) -> int:
    parts = grammar.read(text)
    if not parts.time or (period and parts.period not in (None, period)):
        raise unclear(f"{excerpt(text)} is not a time of {period or 'day'}.")
    parts.period = parts.period or period
    return int(phrases.time_of_day(parts, parts.time, None).total_seconds())


def _time_fields(times: set[int], is_interval: bool = False) -> str | None:
    """Returns the cron fields that fire at exactly these times, or None if there are none.

    Cron fires at every combination of its fields, so the times must be all of those.
    """
    hours, minutes, seconds = {t // 3_600 for t in times}, {t // 60 % 60 for t in times}, {t % 60 for t in times}
    if not times or len(hours) * len(minutes) * len(seconds) != len(times):
        return None
    fields = [(seconds, 60)] * (seconds != {0}) + [(minutes, 60), (hours, 24)]
    # A * makes a job follow the clocks when they change, which suits an interval and not a named time.
    return " ".join((is_interval and _as_step(values, size)) or _as_list(values) for values, size in fields)


def _as_step(values: set[int], size: int) -> str | None:
    step = size // len(values)
    return None if len(values) == 1 or values != set(range(0, size, step)) else "*" if step == 1 else f"*/{step}"


def _as_list(values: Collection[int]) -> str:
    firsts = sorted(value for value in set(values) if value - 1 not in values)
    lasts = sorted(value for value in set(values) if value + 1 not in values)
    return ",".join(
        str(a) if a == b else f"{a}{',' if b == a + 1 else '-'}{b}" for a, b in zip(firsts, lasts, strict=True)
    )


def _on_some_days(parts: Parts) -> bool:
    return _day_fields(parts) != "* * *"


def _day_fields(parts: Parts) -> str:
    """Returns cron's day, month and weekday fields."""
    in_month = parts.days or parts.last_day or parts.nth_weekday
    if sum(map(bool, (parts.weekdays, parts.days, parts.last_day, parts.nth_weekday))) > 1:
        raise needs_two_schedules()
    if parts.cycle == "week" and not parts.weekdays:
        raise unclear('Name the day of the week, as in "every monday at 9am".')
    if parts.cycle == "month" and (parts.month or not in_month):
        raise unclear('Name one day of each month, as in "the 1st of every month" or "last friday of the month".')
    if parts.cycle == "year" and not (parts.month and in_month):
        raise unclear('Name the date, as in "every 3 March at 9am".')
    if parts.month and not (in_month or parts.weekdays or parts.cycle or parts.every or parts.hourly):
        raise unclear('Name the day too, as in "every 3 March at 9am" or "every day in March at 9am".')
    if parts.cycle == "day" and in_month:
        raise needs_two_schedules()
    month = parts.month or "*"
    if parts.nth_weekday:
        ordinal, weekday = parts.nth_weekday
        if ordinal != "last" and ORDINALS[ordinal] > 1 and not (parts.cycle or parts.month):
            raise unclear(f'"{ordinal}" could count weeks, or within the month. For the latter, add "of the month".')
        return f"* {month} {weekday}{'L' if ordinal == 'last' else f'#{ORDINALS[ordinal]}'}"
    if parts.days and not parts.month and 28 < max(parts.days) <= 31:
        raise unclear(
            f'Not every month has a day {max(parts.days)}. Say "last day of the month", or use cron to skip the '
            f'shorter months: "0 9 {max(parts.days)} * *".'
        )
    day = "L" if parts.last_day else _as_list(parts.days) if parts.days else "*"
    return f"{day} {month} {_as_list(parts.weekdays) if parts.weekdays and len(parts.weekdays) < 7 else '*'}"
