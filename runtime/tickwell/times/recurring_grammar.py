"""Splits a recurring phrase into its parts. As with a single time, all of it must be consumed, in any order."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tickwell.times import zones
from tickwell.times.durations import Span, read_span
from tickwell.times.words import MONTH, WEEKDAY, WEEKDAYS, month_number, unclear, weekday_number
from tickwell_spaces.errors import BadInput, excerpt


@dataclass
class Parts:
    every: Span | None = None
    hourly: bool = False
    cycle: str | None = None
    """One of: day, week, month, year."""
    weekdays: frozenset[int] | None = None
    """The days of the week. As in cron, Sunday is 0."""
    nth_weekday: tuple[str, int] | None = None
    """A weekday by its place in the month, such as ("last", 5) for the last Friday."""
    days: tuple[int, ...] | None = None
    last_day: bool = False
    month: int | None = None
    period: str | None = None
    times: tuple[str, ...] | None = None
    window: tuple[str, str] | None = None
    minutes_past: tuple[int, ...] | None = None
    zone: str | None = None


ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
ORDINALS |= {"1st": 1, "2nd": 2, "3rd": 3, "4th": 4, "5th": 5}

_CYCLES = {"daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annually": "year"}
_PERIOD = "morning|afternoon|evening|night"
_AND = "(?: and | & |,| )"
_THROUGH = "(?: ?- ?| to | through | thru | until | till )"
_WEEKDAYS = rf"(?:({WEEKDAY})s?(?:{_THROUGH}({WEEKDAY})s?)?|(week ?day|weekend)s?)\b"
_ORDINAL = r"\d\d?(?:st|nd|rd|th)"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_CLOCK = r"(?:(?:12 )?(?:noon|midday|midnight)|\d\d?(?:[:. ]\d\d)? ?[ap]m|\d\d?(?::\d\d){0,2}(?: ?[ap]m| o'?clock)?)"
_TIME = rf"(?:(?:quarter|half|\d\d?) past |quarter to )?{_CLOCK}(?: in the (?:{_PERIOD})| at night)?(?![\w:])"
_PAST = r"(?::[0-5]\d|(?:quarter|half|[1-5]?\d)(?: min(?:ute)?s?)? past(?: the hour)?(?! ?\d))"
_UNEVEN = r"bi-?(?:weekly|monthly|annually)|semi-?\w+|quarterly|fortnightly|twice|thrice|\d+ times|alternate"
_RECURS = re.compile(
    rf"\b(?:every(?:day)?|each|hourly|nightly|{'|'.join(_CYCLES)}|{_UNEVEN}|once (?:an?|per)|week ?days?|weekends"
    rf"|(?:{'|'.join(WEEKDAYS)}|{_PERIOD})s|{WEEKDAY}{_THROUGH}{WEEKDAY}|of the month)\b"
)
_Found = dict[str, object]


def _weekdays(found: re.Match[str]) -> _Found:
    days = set[int]()
    for first, last, group in re.findall(_WEEKDAYS, found[0]):
        start, end = (5, 6) if group == "weekend" else (0, 4) if group else map(weekday_number, (first, last or first))
        days.update((start + ahead + 1) % 7 for ahead in range((end - start) % 7 + 1))
    return {"weekdays": frozenset(days)}


def _times(found: re.Match[str]) -> _Found:
    if re.search(r"(?<![:\d])\d\d? \d\d(?!\d| ?[ap]m)", found[0]):
        raise unclear(f'{excerpt(found[0])} could be one time or two. Write 07:15, or put "and" between them.')
    return {"times": tuple(re.findall(_TIME, found[0]))}


def _minutes_past(found: re.Match[str]) -> _Found:
    words = re.findall(r"quarter|half|\d+", found[0])
    return {"minutes_past": tuple({"quarter": 15, "half": 30}.get(word) or int(word) for word in words)}


def _no_unit(found: re.Match[str]) -> _Found:
    raise unclear(f'{excerpt(found[0])} needs a unit, as in "every 15 minutes" or "every 2 days".')


_RULES: list[tuple[str, Callable[[re.Match[str]], _Found]]] = [
    ("hourly|once (?:an|per) hour", lambda _: {"hourly": True}),
    ("|".join(_CYCLES), lambda m: {"cycle": _CYCLES[m[0]]}),
    ("everyday", lambda _: {"cycle": "day"}),
    ("nightly", lambda _: {"period": "night"}),
    ("(?:every|each|once a|once per) (?:1 )?(day|week|month|year)", lambda m: {"cycle": m[1]}),
    ("of the month", lambda _: {"cycle": "month"}),
    (
        f"({'|'.join(ORDINALS)}|last) ({WEEKDAY})",
        lambda m: {"nth_weekday": (m[1], (weekday_number(m[2]) + 1) % 7)},
    ),
    ("last day", lambda _: {"last_day": True}),
    ("first(?: day)?", lambda _: {"days": (1,)}),
    (f"{_WEEKDAYS}(?:(?:{_AND}|/){_WEEKDAYS})*", _weekdays),
    (
        rf"({MONTH}) (?:the )?{_DAY}(?! ?[ap]m\b)",
        lambda m: {"month": month_number(m[1]), "days": (int(m[2]),)},
    ),
    (f"{_DAY} (?:of )?({MONTH})", lambda m: {"month": month_number(m[2]), "days": (int(m[1]),)}),
    (
        f"{_ORDINAL}(?:{_AND}(?:the )?{_ORDINAL})*(?: day)?",
        lambda m: {"days": tuple(map(int, re.findall(r"\d+", m[0])))},
    ),
    (f"(?:of (?:every )?|in |every )({MONTH})(?! (?:the )?{_DAY}(?= |$))", lambda m: {"month": month_number(m[1])}),
    (f"(?:in the )?({_PERIOD})s?", lambda m: {"period": m[1]}),
    ("on the hour", lambda _: {"minutes_past": (0,)}),
    (f"{_PAST}(?:{_AND}{_PAST})*", _minutes_past),
    (f"between ({_TIME}) and ({_TIME})", lambda m: {"window": (m[1], m[2])}),
    (f"(?:from )?({_TIME}){_THROUGH}({_TIME})", lambda m: {"window": (m[1], m[2])}),
    (f"{_TIME}(?:{_AND}(?:at )?{_TIME})*", _times),
    (
        r"(?:in )?(utc|gmt|z|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?|[a-z]+(?:/[\w+-]+){1,2})",
        lambda m: {"zone": zones.canonical(m[1])},
    ),
    (rf"(?:every|each) \d+(?! (?:[ap]m|of|{MONTH})\b)", _no_unit),
    (f"every|each|of(?= every| each)|from(?= {WEEKDAY}{_THROUGH})|at|on|the|@", lambda _: {}),
]


def recurs(text: str) -> bool:
    return bool(_RECURS.search(text))


def read(text: str) -> Parts:
    """Returns the parts of a phrase that has been through `words.normalize`."""
    if vague := re.search(rf"\b(?:{_UNEVEN}|every (?:other|(?:second|{_ORDINAL}) day(?! of)))\b", text):
        raise unclear(
            f'{excerpt(vague[0])} does not say which days or times. Name them, as in "the 1st and 15th of every month '
            'at 9am", or give an interval, such as "every 2 weeks", which counts from when it is made.'
        )
    parts, position = Parts(), 0
    while position < len(text):
        found, position = _interval(text, position) or _part(text, position)
        for name, value in found.items():
            if getattr(parts, name) not in (None, False, value):
                raise needs_two_schedules()
            setattr(parts, name, value)
        position += 1
    return parts


def needs_two_schedules() -> BadInput:
    return unclear("One schedule cannot say all of that. Make two, one for each part.")


def _interval(text: str, position: int) -> tuple[_Found, int] | None:
    """Reads an interval at this position. A single day, week, month or year is none: it goes by the calendar."""
    lead = re.compile(r"(?:once )?(?:every|each) ").match(text, position)
    if not lead or re.match(rf"(?:1 )?(?:day|week|month|year)(?: (?!and )|$)|second {WEEKDAY}\b", text[lead.end() :]):
        return None
    for article in ("", "a "):  # "every hour" is "every a hour".
        rest = article + text[lead.end() :]
        if (found := read_span(rest, 0)) and rest[found[1] : found[1] + 1] in ("", " "):
            return {"every": found[0]}, lead.end() + found[1] - len(article)
    return None


def _part(text: str, position: int) -> tuple[_Found, int]:
    for pattern, meaning in _RULES:
        if found := re.compile(f"(?:{pattern})(?= |$)", re.ASCII).match(text, position):
            return meaning(found), found.end()
    if text.startswith("and ", position):
        raise needs_two_schedules()
    examples = '"every weekday at 7:30", "every 15 minutes" or "the 1st of every month at 9am in Europe/Berlin"'
    raise unclear(f"Could not read {excerpt(text[position:])} as part of a schedule. Try {examples}.")
