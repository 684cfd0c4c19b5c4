"""Turns a cron expression into a pattern. croniter finds its days.

As in Debian cron, an expression follows the clocks if `*` begins its minute or its hour.
"""

from collections.abc import Sequence
from datetime import tzinfo
from functools import lru_cache, partial
from typing import Any

from tickwell import limits
from tickwell.times import cron_fields, zones
from tickwell.times.cron_fields import Fields, invalid
from tickwell.times.pattern import SEARCH_YEARS, Pattern
from tickwell_spaces.errors import BadInput, excerpt

_DAY = 86_400
_PROBE = 1_893_456_000  # 2030. Whether an expression can fire is judged from here, so that every device agrees.


class _Times(Sequence[int]):
    """An expression's times of day, in seconds. They are computed and not stored, since there may be 86,400."""

    def __init__(self, fields: Fields) -> None:
        self._seconds, self._minutes, self._hours = fields.second.values, fields.minute.values, fields.hour.values

    def __len__(self) -> int:
        return len(self._hours) * len(self._minutes) * len(self._seconds)

    def __getitem__(self, index: Any) -> Any:
        rest, second = divmod(index, len(self._seconds))
        hour, minute = divmod(rest, len(self._minutes))
        return self._hours[hour] * 3_600 + self._minutes[minute] * 60 + self._seconds[second]


def parse(text: str, tz: str = "UTC") -> Pattern:
    """Parses an expression, and refuses one that is malformed or can never fire, whatever the present time."""
    if len(text) > limits.phrase_chars_max:
        raise invalid(f"A cron expression is at most {limits.phrase_chars_max} characters. Use ranges and steps.")
    found = _parsed(text, zones.zone(tz))
    if isinstance(found, str):
        raise invalid(found)
    return found


@lru_cache(maxsize=16_384)
def _parsed(text: str, zone: tzinfo) -> Pattern | str:
    """Returns the pattern, or the message that refuses the expression.

    Refusals are cached too, since finding that something never fires is the slowest case.
    """
    try:
        fields = cron_fields.read(text)
    except BadInput as refusal:
        return refusal.message
    follows_clocks, nearest_day = (
        fields.minute.starred or fields.hour.starred,
        partial(_nearest_day, _day_rules(fields)),
    )
    pattern = Pattern(zone, _Times(fields), nearest_day, follows_clocks, warnings=cron_fields.warnings(fields))
    if pattern.after(_PROBE) is not None:
        return pattern
    if pattern.match(_PROBE, 1) is None:
        return f"{excerpt(text)} never fires: none of its months has such a day. For a month's last day, write L."
    return f"{excerpt(text)} never fires in {zone}: the clocks go forward over all its times. Choose another hour."


def _day_rules(fields: Fields) -> tuple[str, ...]:
    """Returns expressions for croniter, in plain lists. A day fires if it matches all the fields of any one of them."""
    days = ",".join([*map(str, fields.day.values), *fields.day.positional])
    months = ",".join(map(str, fields.month.values))
    # croniter cannot mix plain weekdays with positional ones.
    weekdays = [
        text for text in (",".join(map(str, fields.weekday.values)), ",".join(fields.weekday.positional)) if text
    ]
    if fields.either_day:
        return (f"0 0 {days} {months} *", *(f"0 0 * {months} {text}" for text in weekdays))
    return tuple(f"0 0 {days} {months} {text}" for text in weekdays)


@lru_cache(maxsize=16_384)
def _nearest_day(rules: tuple[str, ...], start: int, direction: int) -> int | None:
    """Returns the nearest day that a rule matches, which may be `start` itself. Days count from 1970."""
    from croniter import CroniterBadDateError, croniter  # Only here: a device with no cron trigger never loads it.

    days: list[int] = []
    for rule in rules:
        walk = croniter(rule, start * _DAY - direction * 60, day_or=False, max_years_between_matches=SEARCH_YEARS)
        try:
            days.append(int(walk.get_next() if direction > 0 else walk.get_prev()) // _DAY)
        except CroniterBadDateError:
            continue
    return (min if direction > 0 else max)(days, default=None)
