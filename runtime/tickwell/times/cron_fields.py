"""Parses a cron expression strictly, into the values that each field allows.

croniter's own reading is not used: it takes `9-9` for every value and `*/90` for hourly, and draws `R` at random.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from tickwell.times.words import MONTHS, WEEKDAYS, collapse_spaces
from tickwell_spaces.errors import BadInput, excerpt

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class _Kind(NamedTuple):
    name: str
    low: int
    high: int
    cycle: str
    names: tuple[str, ...] = ()


_DAY = _Kind("day of the month", 1, 31, "month")
_WEEKDAY = _Kind("day of the week", 0, 6, "week", (WEEKDAYS[6], *WEEKDAYS[:6]))
_KINDS = (
    _Kind("second", 0, 59, "minute"),
    _Kind("minute", 0, 59, "hour"),
    _Kind("hour", 0, 23, "day"),
    _DAY,
    _Kind("month", 1, 12, "year", tuple(MONTHS)),
    _WEEKDAY,
)
_ITEM = re.compile(r"(?:\*|([a-z]+|[0-9]+)(?:-([a-z]+|[0-9]+))?)(?:/([0-9]+))?")
_POSITIONAL_WEEKDAY = re.compile(r"([a-z]+|[0-9]+)#([1-5])|([0-9]+|[a-z]{3})l|l([0-9])")


class Field(NamedTuple):
    values: tuple[int, ...]
    """The allowed values, in order. Sunday is 0."""
    positional: tuple[str, ...]
    """Days named by their place in the month, as croniter spells them: `l`, `l5`, `1#2`."""
    starred: bool
    """Whether it begins with `*`. That decides how the day fields combine, and what a change of the clocks does."""
    warnings: tuple[str, ...]


class Fields(NamedTuple):
    second: Field
    minute: Field
    hour: Field
    day: Field
    month: Field
    weekday: Field

    @property
    def either_day(self) -> bool:
        """Whether a day need match only one day field. As in Debian cron, that is so unless one begins with `*`."""
        return not (self.day.starred or self.weekday.starred)


def read(text: str) -> Fields:
    if not (text := collapse_spaces(text)).isascii():
        raise invalid(f"{excerpt(text)} has a character that cron does not use. Retype it in plain ASCII.")
    words = text.lower().split()
    if len(words) == 1 and words[0].startswith("@"):
        if words[0] not in _NICKNAMES:
            raise invalid(f"{excerpt(words[0])} names no times on the calendar. Use one of {', '.join(_NICKNAMES)}.")
        words = _NICKNAMES[words[0]].split()
    if len(words) not in (5, 6):
        raise invalid(
            f"Cron has five fields (minute, hour, day, month, weekday), or six with seconds first, and {excerpt(text)} "
            f'has {len(words)}. Write one like "30 7 * * mon-fri", in quotes.'
        )
    return Fields(*map(_field, ["0", *words][-6:], _KINDS))


def warnings(fields: Fields) -> list[str]:
    """Returns a warning for each thing that cron will do and its author may not expect."""
    found = [warning for field in fields for warning in field.warnings]
    days, weekdays = fields.day.values, fields.weekday.values
    if fields.either_day:
        weeks = {tuple(range(7 * n - 6, 7 * n + 1)): n for n in range(1, 5)}
        weekday = weekdays[0] if len(weekdays) == 1 else 1
        found.append(
            "Both day fields are restricted, so it fires on days that match either one. For one weekday in the month, "
            f"put * for the day of the month and {weekday}#{weeks.get(days, 1)} for the day of the week."
        )
    elif len(days) < 31 and len(weekdays) < 7:
        found.append("One day field begins with *, so it fires only on days that match both day fields.")
    shortest = min(28 if month == 2 else 30 if month in (4, 6, 9, 11) else 31 for month in fields.month.values)
    if not (fields.day.starred or fields.day.positional) and days[0] > shortest:
        found.append(f"A month with no day {days[0]} is skipped. For the last day of the month, write L.")
    return found


def invalid(message: str) -> BadInput:
    return BadInput("time.bad_cron", message)


@lru_cache(maxsize=1024)
def _field(text: str, kind: _Kind) -> Field:
    text = "*" if text == "?" and kind in (_DAY, _WEEKDAY) else text
    values, positional, uneven = set[int](), set[str](), list[str]()
    for item in text.split(","):
        if kind is _DAY and item == "l":
            positional.add(item)
        elif kind is _WEEKDAY and (found := _POSITIONAL_WEEKDAY.fullmatch(item)):
            weekday = _value(found[1] or found[3] or found[4], kind) % 7
            positional.add(f"{weekday}#{found[2]}" if found[2] else f"l{weekday}")
        else:
            expanded, even = _expand(item, kind)
            values.update(value % 7 if kind is _WEEKDAY else value for value in expanded)
            if not even:
                uneven.append(
                    f"{item} starts again each {kind.cycle}, so its gaps are uneven. "
                    'For even ones use an interval, such as "every 45 minutes" or "every 2 days".'
                )
    return Field(tuple(sorted(values)), tuple(sorted(positional)), text.startswith("*"), tuple(uneven))


def _expand(item: str, kind: _Kind) -> tuple[list[int], bool]:
    """Returns the values of a single value, range or step, and whether its gaps stay even from cycle to cycle."""
    if re.match(r"[rh]\b", item):
        raise invalid(f"{excerpt(item.upper())} picks a {kind.name} by chance, and devices must agree. Give a number.")
    if not (found := _ITEM.fullmatch(item)):
        raise _unreadable(item, kind)
    first, last, step = found[1], found[2], int(found[3] or 1)
    open_ended = not first or bool(found[3] and not last)
    if kind is _WEEKDAY and first and open_ended:
        raise invalid(f"{excerpt(item)} may or may not reach Sunday. Give a range, such as 1-5/2.")
    low = _value(first, kind) if first else kind.low
    high = kind.high if open_ended else _value(last or first, kind)
    if kind is _WEEKDAY and high == 0 < low:
        high = 7
    if low > high and found[3]:
        raise invalid(f"{excerpt(item)} steps through a range that wraps round. List the values.")
    expanded = [*range(low, high + 1)] if low <= high else [*range(low, kind.high + 1), *range(kind.low, high + 1)]
    if not 1 <= step <= len(expanded):
        raise invalid(
            f"The step in {excerpt(item)} must be from 1 to {len(expanded)}, as it starts again each {kind.cycle}. "
            'For a longer one use an interval, such as "every 90 minutes".'
        )
    even = step == 1 or not open_ended or (kind is not _DAY and (kind.high - kind.low + 1) % step == 0)
    return expanded[::step], even


def _value(word: str, kind: _Kind) -> int:
    if word.isdigit() and kind.low <= int(word) <= kind.high + (kind is _WEEKDAY):
        return int(word)
    for number, name in enumerate(kind.names, kind.low):
        if word in (name, name[:3]):
            return number
    raise _unreadable(word, kind)


def _unreadable(text: str, kind: _Kind) -> BadInput:
    others = {_DAY: ", or L", _WEEKDAY: ", a name, 5L or 1#2"}.get(kind, ", or a name" * bool(kind.names))
    return invalid(
        f"{excerpt(text)} is no {kind.name} in cron. Use {kind.low} to {kind.high + (kind is _WEEKDAY)}{others}; "
        "* is any, and lists, ranges and steps look like 1,3 and 1-5 and */2."
    )
