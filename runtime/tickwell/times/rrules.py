"""Reads and writes a calendar rule as RFC 5545 text, such as FREQ=WEEKLY;INTERVAL=2;BYDAY=TU.

dateutil's own parser is not used: it hides what it read, takes a missing DTSTART from the system's clock, and accepts
values, such as INTERVAL=0, on which it never returns.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from tickwell import limits
from tickwell.times import calendar_rule, zones
from tickwell.times.calendar_rule import CalendarRule, day_of
from tickwell.times.grammar.parts import Unit
from tickwell.times.pattern import SEARCH_YEARS, wall_time
from tickwell_spaces.errors import BadInput, excerpt

_DAY = 86_400
_WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
_UNITS: dict[str, Unit] = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_PACES = {"HOURLY": 3_600, "MINUTELY": 60, "SECONDLY": 1}
_EVERY_MAX = {"day": 3_660, "week": 522, "month": 120, "year": 10}
_LISTS = {"BYMONTHDAY": (-31, 31), "BYMONTH": (1, 12), "BYYEARDAY": (-366, 366), "BYWEEKNO": (-53, 53)}
_LISTS |= {"BYSETPOS": (-366, 366), "BYHOUR": (0, 23), "BYMINUTE": (0, 59), "BYSECOND": (0, 59)}
_KNOWN = {*_LISTS, "FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "WKST", "RSCALE", "SKIP", "DTSTART"}
_PROBE = 1_893_456_000  # 2030. A rule with no start is judged from here, so that every device agrees.

IS_RRULE = re.compile(r"\s*(?:rrule\s*:|dtstart\b|(?:[a-z]+=[^;\s]*;\s*)*freq\s*=)", re.IGNORECASE)


class Written(NamedTuple):
    """A rule's text, taken apart."""

    terms: dict[str, str]
    start: int | None
    """DTSTART, as a wall time."""
    tz: str

    @property
    def has_time_of_day(self) -> bool:
        return "BYHOUR" in self.terms or "T" in self.terms.get("DTSTART", "") or self.terms["FREQ"] in _PACES

    @property
    def pace_s(self) -> int | None:
        """The seconds between fires, if the rule is nothing but elapsed time."""
        is_plain = self.terms.keys() <= {"FREQ", "INTERVAL", "COUNT", "UNTIL", "DTSTART", "WKST"}
        return (
            _PACES[self.terms["FREQ"]] * self.number("INTERVAL") if is_plain and self.terms["FREQ"] in _PACES else None
        )

    @property
    def until(self) -> int | None:
        """UNTIL, as a wall time. A date counts whole."""
        if "UNTIL" not in self.terms:
            return None
        wall, is_utc = _moment("UNTIL", text := self.terms["UNTIL"])
        return wall_time(wall, zones.zone(self.tz)) if is_utc else wall if "T" in text else wall + _DAY - 1

    def number(self, name: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text := self.terms.get(name, "1")) or not int(text):
            raise invalid(f"{name} is {excerpt(text)}, and must be a whole number from 1 to 999999999.")
        return int(text)

    def numbers(self, name: str) -> tuple[int, ...]:
        low, high = _LISTS[name]
        items = self.terms[name].split(",") if name in self.terms else []
        for item in items:
            if not re.fullmatch(r"[+-]?[0-9]{1,3}", item) or not low <= int(item) <= high or (low and not int(item)):
                raise invalid(f"{name} has {excerpt(item)}. It takes {low} to {high}{', but not 0' * (low < 0)}.")
        return tuple(sorted({*map(int, items)}))


def split(text: str, tz: str) -> Written:
    """Takes apart an RRULE, with or without its name and a DTSTART line. A zone in DTSTART replaces `tz`."""
    if len(text) > limits.rrule_chars_max:
        raise invalid(f"An RRULE is at most {limits.rrule_chars_max:,} characters.")
    plain = re.sub(r"\s*([=,;:])\s*", r"\1", text.strip().upper().replace("\\N", " "))
    if zone := re.search(r'TZID="?([^:;"]+)"?', plain):
        tz = zones.canonical(zone[1])
    plain = re.sub(r"DTSTART(?:;[^:]*)?:", "DTSTART=", plain).replace("RRULE:", "")
    terms: dict[str, str] = {}
    for term in re.findall(r"[^;\s]+", plain):
        name, _, value = term.partition("=")
        if name.startswith(("EXDATE", "RDATE", "EXRULE")):
            raise invalid("Only RRULE and DTSTART are read. Set the rule, then pass over dates with `tickwell skip`.")
        if name not in _KNOWN or name in terms:
            raise invalid(f"{excerpt(name)} is {'given twice' if name in terms else 'no part of an RRULE'}.")
        terms[name] = value
    if terms.get("FREQ") not in (*_UNITS, *_PACES):
        raise invalid(f"FREQ must be one of {', '.join([*_PACES, *_UNITS])}.")
    start, is_utc = _moment("DTSTART", terms["DTSTART"]) if "DTSTART" in terms else (None, False)
    return Written(terms, start, "UTC" if is_utc else zones.canonical(tz))


def rule_of(
    written: Written, start: int | None, times: tuple[int, ...] = (), counts_from: int | None = None
) -> CalendarRule:
    """Returns the rule, and refuses one that never fires. What it leaves out comes from `start`, a wall time.

    `times` replaces the rule's own times of day. `counts_from` is where COUNT begins, if not at the start.
    """
    terms, frequency = written.terms, written.terms["FREQ"]
    if terms.get("RSCALE", "GREGORIAN") != "GREGORIAN" or terms.get("SKIP", "OMIT") not in ("OMIT", "BACKWARD"):
        raise invalid("Only RSCALE=GREGORIAN is read, with SKIP=OMIT or SKIP=BACKWARD.")
    placed = [_weekday(item) for item in terms["BYDAY"].split(",")] if "BYDAY" in terms else []
    rule = CalendarRule(
        unit=_UNITS.get(frequency, "day"),
        times=times or _times(written, start),
        every=1 if frequency in _PACES else written.number("INTERVAL"),
        weekdays=tuple(sorted({weekday for place, weekday in placed if not place})),
        nth=tuple(sorted({each for each in placed if each[0]})),
        days=written.numbers("BYMONTHDAY"),
        clamps=terms.get("SKIP") == "BACKWARD",
        months=written.numbers("BYMONTH"),
        year_days=written.numbers("BYYEARDAY"),
        weeks=written.numbers("BYWEEKNO"),
        positions=written.numbers("BYSETPOS"),
        week_start=_weekday(terms.get("WKST", "MO"))[1],
        start=start,
        end=written.until,
    )
    rule = _completed(rule)
    require_fires(rule, zones.zone(written.tz))
    if "COUNT" not in terms:
        return rule
    if (first := counts_from or start) is None:
        raise invalid("COUNT counts from the rule's start, so it needs one.")
    return replace(rule, end=_last_counted(rule, first, written.number("COUNT"), zones.zone(written.tz)))


def require_fires(rule: CalendarRule, zone: tzinfo) -> None:
    if rule.every > _EVERY_MAX[rule.unit]:
        raise invalid(f"A repeat is at most ten years apart, which is {_EVERY_MAX[rule.unit]:,} {rule.unit}s.")
    if len(rule.times) > limits.rrule_times_max:
        raise too_many_times()
    if calendar_rule.pattern(rule, zone).match(_PROBE if rule.start is None else rule.start, 1) is None:
        cause = "no day meets all its conditions" if rule.end is None else "it ends before any day meets its conditions"
        raise invalid(f"That rule never fires: {cause}.")


def text_of(rule: CalendarRule) -> str:
    """Returns a rule's days as text. Its start, end and times of day are left out."""
    weekdays = [*(_WEEKDAYS[day] for day in rule.weekdays), *(f"{n}{_WEEKDAYS[day]}" for n, day in rule.nth)]
    terms: dict[str, Iterable[object]] = {
        "FREQ": [name for name, unit in _UNITS.items() if unit == rule.unit],
        "INTERVAL": [rule.every] * (rule.every > 1),
        "BYMONTH": rule.months,
        "BYWEEKNO": rule.weeks,
        "BYYEARDAY": rule.year_days,
        "BYMONTHDAY": rule.days,
        "BYDAY": weekdays,
        "BYSETPOS": rule.positions,
        "WKST": [_WEEKDAYS[rule.week_start]] * bool(rule.week_start),
        "RSCALE": ["GREGORIAN"] * rule.clamps,
        "SKIP": ["BACKWARD"] * rule.clamps,
    }
    return ";".join(f"{name}={','.join(map(str, values))}" for name, values in terms.items() if values)


def too_many_times() -> BadInput:
    advice = "Use fewer, a plain interval, or cron."
    return invalid(f"That is over {limits.rrule_times_max:,} times a day, and would take long to expand. {advice}")


def invalid(message: str) -> BadInput:
    return BadInput("time.bad_rule", message)


def _completed(rule: CalendarRule) -> CalendarRule:
    """Returns the rule with the day that it leaves to its start, and refuses conditions that do not go together."""
    if rule.nth and (rule.unit in ("day", "week") or rule.weeks):
        raise invalid("A numbered BYDAY, such as 2TU, goes with FREQ=MONTHLY or YEARLY, and without BYWEEKNO.")
    if any(abs(place) > (53 if rule.unit == "year" and not rule.months else 5) for place, _ in rule.nth):
        raise invalid("That rule never fires: BYDAY counts further than there are weeks.")
    if rule.positions and (len(rule.times) > 1 or rule.unit == "day" or (rule.unit == "week" and rule.months)):
        raise invalid("BYSETPOS is read only with one time of day, for the days of a week, a month or a year.")
    names_days = rule.weekdays or rule.nth or rule.days or rule.year_days or rule.weeks or rule.unit == "day"
    if rule.start is None and (rule.every > 1 or not names_days):
        raise invalid("That rule counts from its start, so it needs one.")
    if not names_days and rule.start is not None:
        day = day_of(rule.start)
        months = rule.months or (day.month,) * (rule.unit == "year")
        rule = replace(rule, weekdays=(day.weekday(),)) if rule.unit == "week" else replace(rule, days=(day.day,))
        rule = replace(rule, months=months)
    if rule.unit == "week" and rule.positions:
        week = sorted(rule.weekdays, key=lambda day: (day - rule.week_start) % 7)
        if not (chosen := {week[n - (n > 0)] for n in rule.positions if abs(n) <= len(week)}):
            raise invalid("That rule never fires: BYSETPOS counts further than BYDAY has days.")
        rule = replace(rule, weekdays=tuple(sorted(chosen)), positions=())
    return rule


def _last_counted(rule: CalendarRule, first: int, count: int, zone: tzinfo) -> int:
    """Returns the wall time of the last of that many fires."""
    pattern, wall = calendar_rule.pattern(rule, zone), first - 1
    too_far = invalid(f"COUNT is at most {limits.rrule_count_max:,}, within {SEARCH_YEARS} years. Use UNTIL instead.")
    if count > limits.rrule_count_max:
        raise too_far
    for _ in range(count):
        if (following := pattern.match(wall + 1, 1)) is None:
            break
        if (wall := following) - first > SEARCH_YEARS * 366 * _DAY:
            raise too_far
    return wall


def _times(written: Written, start: int | None) -> tuple[int, ...]:
    """Returns the times of day. A field that is left out and is finer than FREQ comes from the start."""
    pace, since = _PACES.get(written.terms["FREQ"], _DAY), (start or 0) % _DAY
    if start is None and pace == _DAY and "BYHOUR" not in written.terms:
        raise invalid("That rule has no time of day. Give BYHOUR, or a start.")
    hours, minutes, seconds = (
        written.numbers(name) or (range(count) if size >= pace else [since // size % count])
        for name, size, count in (("BYHOUR", 3_600, 24), ("BYMINUTE", 60, 60), ("BYSECOND", 1, 60))
    )
    every = written.number("INTERVAL") if pace < _DAY else 1
    if _DAY % (pace * every):
        raise invalid("An INTERVAL that does not divide the day is read only alone, with no BY part.")
    times = (hour * 3_600 + minute * 60 + second for hour in hours for minute in minutes for second in seconds)
    if not (found := tuple(time for time in times if (time // pace - since // pace) % every == 0)):
        raise invalid("That rule never fires: its INTERVAL steps over all its times of day.")
    return found


def _weekday(text: str) -> tuple[int, int]:
    """Returns the place, or 0 for none, and the weekday of a text such as -1FR."""
    if not (found := re.fullmatch(rf"([+-]?[1-9][0-9]?)?({'|'.join(_WEEKDAYS)})", text)):
        raise invalid(f"{excerpt(text)} is no weekday in an RRULE. Write one like MO, 2TU or -1FR.")
    return int(found[1] or 0), _WEEKDAYS.index(found[2])


def _moment(name: str, text: str) -> tuple[int, bool]:
    """Returns a date or a date and time as a wall time, and whether it is in UTC."""
    try:
        return wall_of(text.removesuffix("Z")), text.endswith("Z")
    except ValueError:
        raise invalid(
            f"{name} is {excerpt(text)}. Write a date like 20270403, or a time like 20270403T090000."
        ) from None


def wall_of(text: str) -> int:
    """Parses an ISO date, or a date and time with no offset, as a wall time. Raises ValueError."""
    if (moment := datetime.fromisoformat(text)).tzinfo or not 1900 <= moment.year < 9000:
        raise ValueError(text)
    return int(moment.replace(tzinfo=UTC).timestamp())
