"""The grammar's rules for lengths of time, times of day and zones."""

import re
from typing import Literal, cast

from tickwell.times import regions, zones
from tickwell.times.durations import UNIT, Span, read_span
from tickwell.times.grammar.parts import Clock, Found, Period
from tickwell.times.grammar.rules import AND, LENGTH, ORDINAL, PERIOD, THROUGH, Either, Match, Rule, Trust
from tickwell.times.words import MONTH, WEEKDAY, unclear
from tickwell_spaces.errors import excerpt

_ROUGHLY = "(?:(?:about|around|approx|approximately|roughly|exactly|like|another) )?"
_OR_SO = "(?: ?-?ish| sharp| or so| and a bit| on the dot)?"
_AT = f"(?:(?:at|by) {_ROUGHLY}|@ ?|around |sometime around )"
_NAMED = "(?:12 )?(?:noon|midday|midnight)"
_WITH_HALF = r"\d\d?(?:[:. ]?\d\d(?::\d\d)?| oh? \d)? ?[ap]m"
_WITH_COLON = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
_BARE = rf"(?:[01]?\d|2[0-3])(?: oclock|(?! (?:of )?{MONTH}\b| (?:{UNIT})\b))"
_ANY = f"(?:{_NAMED}|{_WITH_HALF}|{_WITH_COLON}|{_BARE})"
_IN_PERIOD = f"(?: (?:in the|at) ({PERIOD}))?"
_PAST = r"(?::[0-5]\d|(?:quarter|half|[1-5]?\d)(?: min(?:ute)?s?)? past(?: the hour)?(?! ?\d))"
_NO_PACE = r"(?!(?<=every )\d+ min)"
"""Tells "20 minutes until 3pm", which is 14:40, from "every 20 minutes until 3pm"."""
_DIGITS = re.compile(r"(\d\d??)(?:[:.h ]?(\d\d)(?::(\d\d(?:[.,]\d+)?))?| oh? (\d))?(?: ?([ap])m?| oclock)?")
_CONTINENT = "africa|america|antarctica|asia|atlantic|australia|etc|europe|indian|pacific|us"

_OCCASIONS: dict[str, Period] = {
    "(?:at|with|after|during) breakfast(?: time)?|before work|(?:when|after) i wake up": "morning",
    "(?:with|during|over) lunch|(?:at|on|during) (?:my )?lunch break": "lunchtime",
    "after (?:lunch|school)": "afternoon",
    "after work|(?:at|with|before|during) (?:dinner|supper)(?: ?time)?": "evening",
    "after (?:dinner|supper)|before bed(?: ?time)?|at bed ?time": "night",
}
"""Words that belong to the text, and choose a part of the day where nothing else does."""


def clock(text: str, period: str = "", minutes_off: int = 0) -> Clock:
    """Parses a time of day that one of this module's patterns has matched."""
    during = cast(Period | None, period or None)
    if text.endswith("midnight"):
        return Clock(0, 0, 0, "midnight", minutes_off, during)
    if text.endswith(("noon", "midday")):
        return Clock(12, 0, 0, "pm", minutes_off, during)
    found = _DIGITS.fullmatch(text)
    assert found
    hour, minute, second = int(found[1]), found[2] or found[4], float((found[3] or "0").replace(",", "."))
    half = cast(Literal["am", "pm"] | None, found[5] and f"{found[5]}m")
    if hour > 23 or int(minute or 0) > 59 or second >= 60 or (half == "am" and hour > 12) or (half and not hour):
        raise unclear(f"{text} is not a time of day.")
    if half and hour > 12 and minute is None:  # "17:30pm" is ordinary, and "13pm" is a slip.
        raise unclear(f"{text} is not a time of day.")
    is_24 = hour > 12 or (text[0] == "0" and not half)
    return Clock(hour, None if minute is None else int(minute), second, "24" if is_24 else half, minutes_off, during)


def _time(found: Match) -> Found:
    return {"times": (clock(found[1], found[2]),)}


def _hhmm(found: Match) -> Found | None:
    is_valid = int(found[1][:-2]) < 24 and int(found[1][-2:]) < 60
    return {"times": (clock(f"{found[1][:-2]}:{found[1][-2:]}", found[2]),)} if is_valid else None


def _minutes_off(found: Match) -> Found | None:
    minutes, is_after = {"quarter": 15, "half": 30}.get(found[1]) or int(found[1]), found[3] in ("past", "after")
    may_be_window = found[1].isdigit() and not found[2] and found[3] in ("to", "until")
    if may_be_window and minutes not in (5, 10, 20, 25):  # "9 to 5pm" is not 16:51.
        return None
    parts: Found = {"times": (clock(found[4], found[5], minutes if is_after else -minutes),)}
    return parts | ({"or_window": (clock(found[1]), clock(found[4]))} if may_be_window and minutes < 24 else {})


def _window(found: Match) -> Found:
    return {"window": (clock(found[1], found[2]), clock(found[3], found[4]))}


def _marked_window(found: Match) -> Found | None:
    """Reads "9 to 5pm", but not "2 to 3", which is more likely a quantity."""
    return None if found[1].isdigit() and found[3].isdigit() else _window(found)


def _with_offset(found: Match) -> Found:
    return {"times": (clock(found[1]),), "zone": zones.canonical(found[2])}


def _minutes_past(found: Match) -> Found:
    words = re.findall(r"quarter|half|\d+", found[0])
    return {"minutes_past": tuple({"quarter": 15, "half": 30}.get(word) or int(word) for word in words)}


def _region(found: Match) -> Found | Either | None:
    name = found[1]
    if len(names := regions.zones_of(name)) > 1:
        return Either(f"{name.upper()} is the name of several time zones.", [{"zone": each} for each in names])
    return {"zone": names[0], "assumed": f"Took {excerpt(found[0])} as the clock in {names[0]}."} if names else None


def _hours_and_minutes(found: Match) -> Found:
    return {"span": Span(0, 0, int(found[1] or 1) * 3_600 + int(found[2]) * 60)}


def _shorter_length(found: Match) -> Found | None:
    """Reads "in 10 to 15 minutes"."""
    length = read_span(text := f"{found[1]} {found[3]}", 0)
    is_range = int(found[1]) < int(found[2])
    return {"span": length[0], "assumed": f"Took {excerpt(found[0])} as {text}."} if length and is_range else None


def _deadline(found: Match) -> Found:
    return {"times": (clock(found[1]),), "assumed": f"Took {excerpt(found[0])} as at {found[1]}."}


def _bare_minutes(found: Match) -> Found:
    return {"span": Span(0, 0, int(found[1]) * 60), "assumed": f"Took {excerpt(found[0])} as minutes."}


def _zone(found: Match) -> Found:
    return {"zone": zones.canonical(found[1])}


def _occasion(found: Match) -> Found:
    return {"occasion": next(name for words, name in _OCCASIONS.items() if re.fullmatch(words, found[0]))}


def _period(name: str) -> Found:
    return {"periods": (name,)}


RULES = [
    Rule(r"@?(\d{10}(?:\.\d+)?)", lambda m: {"instant": float(m[1])}, Trust.WEAK),
    Rule("right now|right away|immediately", lambda _: {"span": Span(0, 0, 0)}),
    Rule("now", lambda _: {"span": Span(0, 0, 0)}, Trust.WEAK),
    Rule("later(?: on)?|soon|shortly|some ?time|in a (?:bit|(?:little )?while)", lambda m: {"vague": m[0]}, Trust.SHY),
    Rule(r"in (?:(\d\d?) ?|an )(?:h|hrs?|hours?)(?: and)? ?([1-5]\d)", _hours_and_minutes, Trust.SURE),
    Rule(rf"in {_ROUGHLY}(\d\d?)(?:-| to | or )(\d\d?) ({UNIT})", _shorter_length, Trust.SURE),
    Rule(f"(?:in |after |within |\\+ ?){_ROUGHLY}{LENGTH}(?: from now|(?:'?s?'?) time(?! to))?{_OR_SO}",
         lambda m: {"span": m.span}, Trust.SURE),
    Rule(f"{LENGTH}(?: from now|'?s?'? time(?! to)){_OR_SO}", lambda m: {"span": m.span}, Trust.SURE),
    Rule(r"in ([1-9]\d?)", _bare_minutes, Trust.WEAK),
    Rule(f"(?:in |by )?{LENGTH} later", lambda m: {"moved": m.span}, Trust.SURE),
    Rule(f"(?:later|back|on) (?:by )?{LENGTH}", lambda m: {"moved": m.span}, Trust.WEAK),
    Rule(f"(?:by )?{LENGTH} (?:earlier|sooner)", lambda m: {"shift": -m.span}, Trust.WEAK),
    Rule(f"(?:earlier|sooner|forward) (?:by )?{LENGTH}", lambda m: {"moved": -m.span}, Trust.WEAK),
    Rule(
        rf"{_NO_PACE}{_AT}?(?:a )?(quarter|half|[1-5]?\d)( min(?:ute)?s?)? (to|until|before|past|after) "
        f"({_ANY}){_IN_PERIOD}",
        _minutes_off,
    ),
    Rule(f"{_ROUGHLY}{LENGTH} (?:before(?:hand)?|ahead(?: of(?: time)?)?|prior(?: to)?|in advance(?: of)?|early)",
         lambda m: {"shift": -m.span}, Trust.SURE),
    Rule(f"(?:in )?{_ROUGHLY}{LENGTH} (?:after|from)", lambda m: {"shift": m.span}, Trust.SURE),
    Rule(f"for (?:the next |the following |another )?{LENGTH}", lambda m: {"lasting": m.span}, Trust.WEAK),
    Rule(f"(?:by )?{LENGTH}", lambda m: {"span": m.span}, Trust.WEAK),
    Rule(rf"{_AT}?({_WITH_COLON})(z|\+\d\d:\d\d|(?<=:\d\d:\d\d)-\d\d:\d\d)", _with_offset),
    Rule(f"between ({_ANY}){_IN_PERIOD} and ({_ANY}){_IN_PERIOD}", _window, Trust.SURE),
    Rule(f"from ({_ANY}){_IN_PERIOD}{THROUGH}({_ANY}){_IN_PERIOD}", _window, Trust.SURE),
    Rule(f"{_AT}?({_ANY}){_IN_PERIOD}{THROUGH}({_ANY}){_IN_PERIOD}", _marked_window),
    Rule(f"({_ANY}){_IN_PERIOD}{THROUGH}({_ANY}){_IN_PERIOD}", _window, Trust.WEAK),
    Rule(f"{_AT}?({_NAMED}|{_WITH_HALF}){_OR_SO}{_IN_PERIOD}", _time),
    Rule(rf"{_AT}?({_WITH_COLON}|\d\d? oclock)(?: ?(?:h|hrs))?{_OR_SO}{_IN_PERIOD}", _time),
    Rule(rf"{_AT}?(\d\d?(?:[:. ]?\d\d)?) (?:in the|at) ({PERIOD})", _time),
    Rule(rf"{_AT}(\d\d?(?:[.h ]\d\d| oh? \d)?(?:[ap])?){_OR_SO}()", _time, Trust.SHY),
    Rule(rf"{_AT}half (\d\d?)()", lambda m: {"times": (clock(m[1], minutes_off=30),)}),
    Rule(rf"{_AT}(\d{{3,4}})(?: ?(?:h|hrs|hours))?()", _hhmm, Trust.SHY),
    Rule(rf"{_AT}(?:(?:oh|0) (\d)|(1\d|2[0-3])) hundred(?: hours)?",
         lambda m: {"times": (clock(f"{m[1] or m[2]:0>2}:00")._replace(half="24"),)}, Trust.SHY),
    Rule(r"(?:(?<=tomorrow )|(?<=day ))(?:before|after) (1[0-2]|[1-9])", _deadline, Trust.SHY),
    Rule(r"(?:before|after) (1[0-2]|[1-9])(?=$| (?:\||today|tomorrow|tonight|please|on |to [a-z]))",
         _deadline, Trust.SHY),
    Rule(r"(\d\d?:\d\d[ap])()", _time),
    Rule(r"(\d\d?) ?-?ish()", _time, Trust.SHY),
    Rule(r"(\d\d?(?:[. ]\d\d)?[ap]?)()", _time, Trust.WEAK),
    Rule("on the hour", lambda _: {"minutes_past": (0,)}, Trust.SHY),
    Rule(f"(?:at )?{_PAST}(?:{AND}{_PAST})*", _minutes_past, Trust.WEAK),
    Rule(f"(?:in|during) the ({PERIOD})|at (night)", lambda m: _period(m[1] or m[2]), Trust.SURE),
    Rule(rf"(?:on |in )?the ({PERIOD}) of(?= (?:the )?(?:{MONTH}|{WEEKDAY}|{ORDINAL}|\d\d? {MONTH})\b)",
         lambda m: _period(m[1])),
    Rule("first thing(?: in the morning)?|in the am", lambda _: _period("morning")),
    Rule(f"{_AT}(?:lunch ?time|lunch)|lunch ?time", lambda _: _period("lunchtime")),
    Rule(f"{_AT}?(?:(?:the )?(?:end of (?:the )?(?:work ?|business )?day|close of business)|eod)",
         lambda _: _period("end_of_day")),
    Rule(f"(?:early |late |mid[- ]?)?({PERIOD})", lambda m: _period(m[1]), Trust.WEAK),
    Rule("|".join(_OCCASIONS), _occasion),
    Rule(rf"(?:in )?(utc|gmt|(?:utc|gmt)[+-]\d\d?(?::?\d\d)?|(?:{_CONTINENT})(?:/[\w+-]+){{1,2}})", _zone, Trust.WEAK),
    Rule(r"(?:in )?(z|[+-]\d\d?(?::?\d\d)?|[a-z]+(?:/[\w+-]+){1,2})", _zone, Trust.WEAK),
    Rule("(?:in )?(?:my|local) time(?: zone)?", lambda _: {"is_local": True}, Trust.WEAK),
    Rule(f"({regions.SHORT})(?: (?:standard|daylight|summer))?(?: time(?! to))?", _region, Trust.WEAK),
    Rule("(?:in )?([a-z]+ [a-z]+) time(?: zone)?", _region, Trust.WEAK),
    Rule("(?:in )?([a-z]+) time(?: zone)?", _region, Trust.WEAK),
    Rule("wherever i (?:am|go)", lambda _: {"follows": True}, Trust.SURE),
]  # fmt: skip
