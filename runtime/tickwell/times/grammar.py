"""Splits a time phrase into its parts. The whole phrase must be consumed, and each part may come once, in any order."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

from tickwell.times import zones
from tickwell.times.durations import Span, read_span
from tickwell.times.words import MONTH, WEEKDAY, month_number, unclear, weekday_number
from tickwell_spaces.errors import excerpt


class Date(NamedTuple):
    year: int | None
    month: int | None
    day: int


class Weekday(NamedTuple):
    number: int
    which: str | None
    """One of: this, next, next week."""


class Time(NamedTuple):
    hour: int
    minute: int | None
    second: float = 0
    half: str | None = None
    """One of: am, pm, midnight, or 24 for a spelling that only a 24-hour clock has."""


@dataclass
class Parts:
    span: Span | None = None
    days_ahead: int | None = None
    date: Date | None = None
    weekday: Weekday | None = None
    period: str | None = None
    time: Time | None = None
    minutes_off: int | None = None
    zone: tzinfo | None = None


_PERIOD = "morning|afternoon|evening|night"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?: (\d{4})(?![:\d]))?"
_NOT_A_TIME = r"(?![:.]\d| ?[ap]m\b)"
_Rule = tuple[str, Callable[[re.Match[str]], dict[str, object]]]


def _time(hour: str, minute: str | None, second: str | None = None, half: str | None = None) -> dict[str, object]:
    h, m, s = int(hour), None if minute is None else int(minute), float((second or "0").replace(",", "."))
    if h > 23 or (m or 0) > 59 or s >= 60 or (half in ("am", "pm") and not 1 <= h <= 12):
        raise unclear(
            f"{hour}{':' + minute if minute else ''}{half if half in ('am', 'pm') else ''} is not a time of day."
        )
    return {"time": Time(h, m, s, half or ("24" if hour[0] == "0" or h > 12 else None))}


def _numeric_date(found: re.Match[str]) -> dict[str, object]:
    first, second, year = int(found[1]), int(found[3]), int(found[4]) if found[4] else None
    if found[4] and len(found[4]) != 4:
        raise unclear(f"The year in {found[0]} could be any of its numbers. Write a date like 2027-04-03.")
    if first != second and max(first, second) <= 12:
        raise unclear(f"{found[0]} could be day/month or month/day. Name the month, or write a date like 2027-04-03.")
    return {"date": Date(year, min(first, second), max(first, second))}


def _named_date(year: str | None, month: str, day: str) -> dict[str, object]:
    return {"date": Date(int(year) if year else None, month_number(month), int(day))}


def _minutes_off(found: re.Match[str]) -> dict[str, object]:
    minutes = {"quarter": 15, "half": 30}.get(found[1]) or int(found[1])
    if re.fullmatch(r"\d+ (to|till)", found[0]) and minutes not in (5, 10, 20, 25):  # "9 to 5pm" is not 16:51.
        raise unclear(f"{excerpt(found.string)} looks like a range. Give one time of day.")
    return {"minutes_off": minutes if found[2] in ("past", "after") else -minutes}


_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
_RULES: list[_Rule] = [
    (
        rf"(\d{{4}})([-/.])(\d\d?)\2(\d\d?)(?:[t ]{_CLOCK}(?! ?[ap]m)(z|[+-]\d\d(?::?\d\d)?)?)?",
        lambda m: (
            {"date": Date(int(m[1]), int(m[3]), int(m[4]))}
            | (_time(m[5], m[6], m[7], "24") if m[5] else {})
            | ({"zone": zones.zone(m[8])} if m[8] else {})
        ),
    ),
    (r"(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{4})", _numeric_date),
    (r"(\d\d?)(/)(\d\d?)()", _numeric_date),
    (rf"({MONTH}) (?:the )?{_DAY}{_NOT_A_TIME}{_YEAR}", lambda m: _named_date(m[3], m[1], m[2])),
    (rf"{_DAY}(?: of |[ -]?|\. )({MONTH})(?:[ -](\d{{4}})(?![:\d]))?", lambda m: _named_date(m[3], m[2], m[1])),
    (r"(\d\d?)(?:st|nd|rd|th)", lambda m: {"date": Date(None, None, int(m[1]))}),
    ("day after tomorrow", lambda _: {"days_ahead": 2}),
    ("tomorrow|tmrw", lambda _: {"days_ahead": 1}),
    ("today", lambda _: {"days_ahead": 0}),
    ("yesterday", lambda _: {"days_ahead": -1}),
    ("tonight", lambda _: {"days_ahead": 0, "period": "night"}),
    (f"this ({_PERIOD})", lambda m: {"days_ahead": 0, "period": m[1]}),
    (f"(?:in the )?({_PERIOD})", lambda m: {"period": m[1]}),
    (
        f"next week (?:on )?({WEEKDAY})|({WEEKDAY}) (?:of )?next week",
        lambda m: {"weekday": Weekday(weekday_number(m[1] or m[2]), "next week")},
    ),
    (f"(?:(this|next) )?(?:coming )?({WEEKDAY})", lambda m: {"weekday": Weekday(weekday_number(m[2]), m[1])}),
    (r"(?:a )?(quarter|half|[1-5]?\d)(?: min(?:ute)?s?)? (to|till|before|past|after)", _minutes_off),
    ("(?:12 )?(?:noon|midday)", lambda _: {"time": Time(12, 0, 0, "pm")}),
    ("(?:12 )?midnight", lambda _: {"time": Time(0, 0, 0, "midnight")}),
    (r"(\d\d?)(?:[:. ](\d\d)(?::(\d\d))?)? ?(am|pm)", lambda m: _time(*m.groups())),
    (
        rf"{_CLOCK}(?: ?(?:h|hrs)|(z|[+-]\d\d:\d\d))?",
        lambda m: _time(m[1], m[2], m[3]) | ({"zone": zones.zone(m[4])} if m[4] else {}),
    ),
    (r"(?<=at )(\d\d?)[.h](\d\d)", lambda m: _time(m[1], m[2])),
    (r"(\d\d?)(?: o'?clock)?", lambda m: _time(m[1], None)),
    (
        r"(?:in )?(utc|gmt|z|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?|[a-z]+(?:/[\w+-]+){1,2})",
        lambda m: {"zone": zones.zone(m[1])},
    ),
    ("at|on|the|@|-", lambda _: {}),
]
_SPAN_LEAD, _SPAN_TAIL = re.compile(r"in |after |for |\+ ?"), re.compile(r" (?:from now|later)|'?s?'? time")


def read(text: str) -> Parts:
    """Returns the parts of a phrase that has been through `words.normalize`."""
    if dashed := re.search(r"(?<![t:\d])\d\d?:\d\d-\d\d?(?::\d\d)?(?= |$)", text):
        raise unclear(f"{dashed[0]} could be a range or a UTC offset. Give one time, with a space before any offset.")
    parts, position = Parts(), 0
    while position < len(text):
        found, position = _span(text, position) or _part(text, position)
        for name, value in found.items():
            if getattr(parts, name) not in (None, value):
                raise unclear(f"{excerpt(text)} names more than one time. Give one day and one time of day.")
            setattr(parts, name, value)
        position += 1
    return parts


def _span(text: str, position: int) -> tuple[dict[str, object], int] | None:
    """Reads a length of time at this position.

    Without "in" or "from now", it must be the whole phrase: "tomorrow 9h" is no length.
    """
    lead = _SPAN_LEAD.match(text, position)
    if not (found := read_span(text, lead.end() if lead else position)):
        return None
    span, end = found
    tail = _SPAN_TAIL.match(text, end)
    end = tail.end() if tail else end
    whole = position == 0 and end == len(text)
    return ({"span": span}, end) if (lead or tail or whole) and text[end : end + 1] in ("", " ") else None


def _part(text: str, position: int) -> tuple[dict[str, object], int]:
    for pattern, meaning in _RULES:
        if found := re.compile(f"(?:{pattern})(?= |$)", re.ASCII).match(text, position):
            return meaning(found), found.end()
    rest = text[position:]
    if re.search(r"\b(every|each|daily|hourly|weekly|monthly|yearly)\b", rest):
        raise unclear(f"{excerpt(text)} repeats, and a single time is needed here.")
    if re.match(r"([a-z]{1,2}[sd]t|[ecmp]t|[cew]et)\b", rest) and not rest.startswith(("last", "past")):
        raise unclear(f"{rest.split()[0].upper()} may mean several offsets. Name the zone, such as America/New_York.")
    examples = '"in 20 minutes", "tomorrow 9am", "friday at 14:30" or "2027-04-03 10:00"'
    raise unclear(f"Could not read {excerpt(rest)} as part of a time. Try {examples}.")
