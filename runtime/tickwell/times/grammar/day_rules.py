"""The grammar's rules for single days and dates."""

import re

from tickwell.times import holidays, zones
from tickwell.times.durations import Span
from tickwell.times.grammar.clock_rules import clock
from tickwell.times.grammar.parts import Date, DayRange, Found, Parts, Weekday
from tickwell.times.grammar.rules import NO_MORE, ON, ORDINAL, PERIOD, THROUGH, Either, Match, Rule, Trust
from tickwell.times.words import MONTH, WEEKDAY, month_number, ordinal_number, unclear, weekday_number
from tickwell_spaces.errors import excerpt

_DAY = rf"({ORDINAL}|\d\d?)"
_YEAR = r"(?:(?: , |[ -])(20\d\d|[3-9]\d{3}|2[1-9]\d\d)(?![:\d]| ?[ap]m))?"
_EDGE = "(?:(?:at|by|on|in) )?(?:the )?(start|beginning|middle|end|last day|first day) of "
_EDGES = {"beginning": "start", "first day": "start", "last day": "end", "mid": "middle", "early": "start"}
_WEEK = Span(0, 7, 0)
_FRACTION = "1/[2348]|2/3|3/4|24/7"
_HOLIDAY = "|".join(name.replace("'s", "(?:'?s)?") for name in (*holidays.FIXED, *holidays.MOVABLE))
_PERSONAL = "birthday|anniversary|pay ?day|wedding day|day off|(?:mother|father)'?s day|(?:labou?r|memorial) day"


def _iso(found: Match) -> Found:
    parts: Found = {"date": Date(int(found[1]), int(found[3]), int(found[4]))}
    if found[5] and found[6].startswith("-") and found[5].count(":") == 1 and "t" not in found[0]:
        cause = f"{found[5]}{found[6]} could be a range or a UTC offset."
        raise unclear(f"{cause} Give one time, with a space before any offset.")
    parts |= {"times": (clock(found[5])._replace(half="24"),)} if found[5] else {}
    return parts | ({"zone": zones.canonical(found[6])} if found[6] else {})


def _numeric(found: Match) -> Found | Either | None:
    first, second, year = int(found[1]), int(found[3]), int(found[4]) if found[4] else None
    if min(first, second) > 12 or max(first, second) > 31 or not first * second:
        return None
    noted: Found = {}
    if year is not None and year < 100:
        year += 2000
        noted = {"assumed": f"Took the year in {excerpt(found[0])} as {year}."}
    if first != second and max(first, second) <= 12:
        dates = [{"date": Date(year, second, first)}, {"date": Date(year, first, second)}]
        return Either(f"{first}/{second} could be day/month or month/day.", dates)
    return {"date": Date(year, min(first, second), max(first, second))} | noted


def _named(year: str, month: str, day: str) -> Found:
    return {"date": Date(int(year) if year else None, month_number(month), ordinal_number(day))}


def _between(year: str, month: str, first: str, last: str) -> Found | None:
    if ordinal_number(first) >= ordinal_number(last):
        return None
    return {"start": Parts(**_named(year, month, first)), "until": Parts(**_named(year, month, last))}


def _day_of_month(found: Match) -> Found:
    return {"date": Date(None, None, ordinal_number(found[1]))}


def _possible_day_of_month(found: Match) -> Found | None:
    return _day_of_month(found) if ordinal_number(found[1]) <= 31 else None


def _weekday(found: Match) -> Found:
    return {"weekday": Weekday(weekday_number(found[2]), {"this": "this", "next": "next"}.get(found[1]))}  # type: ignore[arg-type]


def _weekday_and_number(found: Match) -> Found | Either | None:
    weekday, number = {"weekday": Weekday(weekday_number(found[1]))}, int(found[2])
    if not 12 < number <= 31:
        return None
    day = {"date": Date(None, None, number)}
    if number > 23:
        return weekday | day
    return Either(f"{excerpt(found[0])} could give an hour or a date.", [weekday | {"times": (clock(found[2]),)}, day])


def _range(edge: str, which: str, unit: str) -> Found:
    ahead = {"next": 1, "the following": 1, "after next": 2}.get(which, 0)
    return {"within": DayRange(unit, ahead, edge=_EDGES.get(edge, edge) or None)}  # type: ignore[arg-type]


def _month(edge: str, month: str, year: str) -> Found:
    side = _EDGES.get(edge, edge) or None
    return {"within": DayRange("month", 0, month_number(month), int(year) if year else None, side)}  # type: ignore[arg-type]


def _holiday(found: Match) -> Found:
    spelt = re.sub("'|s\\b", "", found[1])
    name = next(name for name in (*holidays.FIXED, *holidays.MOVABLE) if re.sub("'|s\\b", "", name) == spelt)
    if name in holidays.MOVABLE:
        return {"holiday": name}
    return {"date": Date(None, *holidays.FIXED[name])}


def _unknown_day(found: Match) -> Found:
    raise unclear(f"There is no telling when {excerpt(found[1])} is. Give its date.")


def _possessive(found: Match) -> Found:
    return _days_ahead(int(found[1] == "tomorrow")) | ({"periods": ("night",)} if found[1] == "tonight" else {})


def _days_ahead(days: int) -> Found:
    return {"days_ahead": days}


RULES = [
    Rule(
        rf"{ON}(\d{{4}})([-/.])(\d\d?)\2(\d\d?)"
        r"(?:[t ](\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(?! ?[ap]m)(z|[+-]\d\d(?::?\d\d)?)?)?",
        _iso,
    ),
    Rule(rf"{ON}(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{{4}})", _numeric),
    Rule(rf"{ON}(?=(?:{_FRACTION})(?: |$))(\d\d?)(/)(\d\d?)()", _numeric, Trust.SHY),
    Rule(rf"{ON}(?:the )?(?!(?:{_FRACTION})(?: |$))(\d\d?)(/)(\d\d?)()", _numeric),
    Rule(rf"{ON}({MONTH})[ -]?(?:the )?{_DAY}{NO_MORE}{_YEAR}", lambda m: _named(m[3], m[1], m[2])),
    Rule(rf"{ON}(?:the )?{_DAY}(?: day)?(?: of |[ -]?)({MONTH}){_YEAR}", lambda m: _named(m[3], m[2], m[1])),
    Rule(rf"(?:from )?(?:the )?{_DAY}{THROUGH}(?:the )?{_DAY}(?: of)? ({MONTH}){_YEAR}",
         lambda m: _between(m[4], m[3], m[1], m[2])),
    Rule(rf"(?:from )?({MONTH}) {_DAY}{THROUGH}{_DAY}{NO_MORE}(?! (?:of )?{MONTH}\b){_YEAR}",
         lambda m: _between(m[4], m[1], m[2], m[3])),
    Rule(f"on (?:the )?({ORDINAL})(?: day)?", _day_of_month, Trust.SHY),
    Rule(f"(?:by )?the ({ORDINAL})(?: day)?", _possible_day_of_month, Trust.SHY),
    Rule(r"(\d\d?(?:st|nd|rd|th))(?: day)?", _day_of_month, Trust.WEAK),
    Rule("(?:by )?(?:the )?day after tomorrow|overmorrow", lambda _: _days_ahead(2), Trust.SURE),
    Rule("(?:by )?tomorrow", lambda _: _days_ahead(1), Trust.SURE),
    Rule("(?:by |later )?today", lambda _: _days_ahead(0), Trust.SURE),
    Rule("yesterday", lambda _: _days_ahead(-1), Trust.WEAK),
    Rule("(?:by |later )?tonight", lambda _: _days_ahead(0) | {"periods": ("night",)}, Trust.SURE),
    Rule(f"(?:by |later )?this ({PERIOD}|lunchtime)", lambda m: _days_ahead(0) | {"periods": (m[1],)}, Trust.SURE),
    Rule("(?:on )?the (day|week|night|evening) (before|after|ahead of|prior to)",
         lambda m: {"shift": Span(0, (7 if m[1] == "week" else 1) * (1 if m[2] == "after" else -1), 0)}
         | ({"periods": (m[1],)} if m[1] in ("night", "evening") else {}), Trust.SURE),
    Rule(f"{ON}({WEEKDAY}) (\\d\\d){NO_MORE}(?! (?:of )?{MONTH}\\b| \\d\\d\\b)", _weekday_and_number),
    Rule(f"{ON}(?:the )?(this|next|coming|upcoming|following) (?:coming )?({WEEKDAY})", _weekday, Trust.SURE),
    Rule(f"{ON}({WEEKDAY}) after next",
         lambda m: {"weekday": Weekday(weekday_number(m[1])), "shift": _WEEK}, Trust.SURE),
    Rule(f"{ON}({WEEKDAY}) week", lambda m: {"weekday": Weekday(weekday_number(m[1])), "shift": _WEEK}, Trust.SHY),
    Rule(f"()({WEEKDAY})'s", _weekday),
    Rule("(today|tonight|tomorrow)'s", _possessive),
    Rule(f"{ON}()(sun|sat|wed)", _weekday, Trust.SHY),
    Rule(f"{ON}()(?!(?:sun|sat|wed)\\b)({WEEKDAY})", _weekday),
    Rule(f"{_EDGE}(?!(?<=day of )the month)(?:the |(this|next) |(the following) )?(week|month|year)",
         lambda m: _range(m[1], m[2] or m[3], m[4])),
    Rule("(?:(?:by|of|in|on|sometime|(early|mid)) )?(this|next) (?:coming )?(weekend|week|month|year)",
         lambda m: _range(m[1], m[2], m[3]), Trust.SURE),
    Rule("(?:the )?(weekend|week|month) after next", lambda m: _range("", "after next", m[1]), Trust.SURE),
    Rule("(?:at|on|over|during|by) the weekend", lambda _: _range("", "this", "weekend"), Trust.SURE),
    Rule(f"{_EDGE}({MONTH}){_YEAR}", lambda m: _month(m[1], m[2], m[3])),
    Rule(f"(?:in )?(mid|early)[ -]({MONTH}){_YEAR}", lambda m: _month(m[1], m[2], m[3])),
    Rule(f"(?:in|next|this|during|by) ({MONTH}){_YEAR}", lambda m: _month("", m[1], m[2]), Trust.SHY),
    Rule(f"(?:of )?({MONTH}){_YEAR}", lambda m: _month("", m[1], m[2]), Trust.WEAK),
    Rule(f"(?:on |by |at )?({_HOLIDAY})(?: day)?", _holiday, Trust.SHY),
    Rule(f"(?:on )?({_HOLIDAY})(?:(?<=eve)|(?<=day)| day)", _holiday),
    Rule(f"on ((?:(?:my|his|her|our|their|your|\\w+'s) )?(?:{_PERSONAL}))", _unknown_day, Trust.SURE),
]  # fmt: skip
