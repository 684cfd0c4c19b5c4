"""Finds when a cron expression fires in a zone.

croniter finds the days, on a calendar with no zone; times of day are a sorted list. Debian cron's rule then turns wall
times into instants. A fixed time that the clocks skip fires once, as they change, and one that they repeat fires the
first time. If `*` begins the minute or the hour, the job follows the clocks: skipped times are lost, and repeated ones
fire twice.

A *wall time* is what a zone's clocks show. Like an instant it is whole seconds since 1970, counted as if in UTC. Where
the clocks go back, a wall time has two instants: fold 0 is the first and fold 1 the second. Within one fold, later wall
times are later instants.
"""

import math
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from tickwell import limits
from tickwell.times import cron_fields, zones
from tickwell.times.cron_fields import Fields, invalid
from tickwell_spaces.errors import BadInput, excerpt

_DAY = 86_400
# Far enough inside the years that `datetime` has for any zone's offset.
FIRST, LAST = (int(datetime(*day, tzinfo=UTC).timestamp()) for day in ((2, 1, 1), (9999, 12, 28)))
_SEARCH_YEARS = 50  # The rarest day, a given weekday on 29 February, may be 40 years away.
_PROBE = 1_893_456_000  # 2030. Whether an expression can fire is judged from here, so that every device agrees.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Expression:
    """A cron expression in a zone, as `parse` makes it. It never changes, so threads may share it."""

    def __init__(self, fields: Fields, zone: tzinfo) -> None:
        self._fields, self._zone, self._days = fields, zone, _day_rules(fields)
        self._follows_clocks = fields.minute.starred or fields.hour.starred
        self._daily = range(len(fields.hour.values) * len(fields.minute.values) * len(fields.second.values))

    @property
    def warnings(self) -> list[str]:
        return cron_fields.warnings(self._fields)

    def after(self, at: float) -> float | None:
        """Returns the first fire strictly after `at`, or None once the calendar runs out, late in 9999."""
        return _nearest(self, math.floor(max(at, FIRST)), 1) if at < LAST else None

    def latest(self, at: float) -> float | None:
        """Returns the last fire at or before `at`."""
        return _nearest(self, math.floor(min(at, LAST)), -1) if at > FIRST else None

    def _search(self, at: int, direction: int, fold: int) -> int | None:
        """Returns the nearest fire in one fold. `direction` is 1 for after `at`, and -1 for at or before it."""
        start = _last_wall_time(at, self._zone, fold) + (direction > 0)
        while (match := self._match(start, direction)) is not None and abs(match - at) < _SEARCH_YEARS * 366 * _DAY:
            both = _instants(match, self._zone)
            if both[0] <= both[1]:
                return both[fold]
            gap_end = _transition(both[1], both[0], self._zone)
            if not self._follows_clocks:
                return gap_end
            start = _wall_time(gap_end - (direction < 0), self._zone)
        return None

    def _match(self, start: int, direction: int) -> int | None:
        """Returns the nearest wall time that the fields allow, counting `start` itself."""
        today, second = divmod(start, _DAY)
        if direction > 0:
            index = bisect_left(self._daily, second, key=self._time_of_day)
        else:
            index = bisect_right(self._daily, second, key=self._time_of_day) - 1
        day = _nearest_day(self._days, today if index in self._daily else today + direction, direction)
        if day is None or not FIRST - _DAY <= day * _DAY <= LAST + _DAY:
            return None
        return day * _DAY + self._time_of_day(index if day == today else self._daily[0 if direction > 0 else -1])

    def _time_of_day(self, index: int) -> int:
        """Returns one of the day's fires, in seconds. They are computed and not stored, since there may be 86,400."""
        seconds, minutes, hours = self._fields.second.values, self._fields.minute.values, self._fields.hour.values
        rest, second = divmod(index, len(seconds))
        hour, minute = divmod(rest, len(minutes))
        return hours[hour] * 3_600 + minutes[minute] * 60 + seconds[second]


def parse(text: str, tz: str = "UTC") -> Expression:
    """Parses an expression, and refuses one that is malformed or can never fire, whatever the present time."""
    if len(text) > limits.phrase_chars_max:
        raise invalid(f"A cron expression is at most {limits.phrase_chars_max} characters. Use ranges and steps.")
    found = _parsed(text, zones.zone(tz))
    if isinstance(found, str):
        raise invalid(found)
    return found


@lru_cache(maxsize=16_384)
def _parsed(text: str, zone: tzinfo) -> Expression | str:
    """Returns the expression, or the message that refuses it.

    Refusals are cached too, since finding that something never fires is the slowest case.
    """
    try:
        cron = Expression(cron_fields.read(text), zone)
    except BadInput as refusal:
        return refusal.message
    if cron.after(_PROBE) is not None:
        return cron
    if cron._match(_PROBE, 1) is None:
        return f"{excerpt(text)} never fires: none of its months has such a day. For a month's last day, write L."
    return f"{excerpt(text)} never fires in {zone}: the clocks go forward over all its times. Choose another hour."


@lru_cache(maxsize=16_384)
def _nearest(cron: Expression, at: int, direction: int) -> float | None:
    fires = [
        fire for fold in range(1 + cron._follows_clocks) if (fire := cron._search(at, direction, fold)) is not None
    ]
    fire = (min if direction > 0 else max)(fires, default=None)
    return float(fire) if fire is not None and FIRST < fire <= LAST else None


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
        walk = croniter(rule, start * _DAY - direction * 60, day_or=False, max_years_between_matches=_SEARCH_YEARS)
        try:
            days.append(int(walk.get_next() if direction > 0 else walk.get_prev()) // _DAY)
        except CroniterBadDateError:
            continue
    return (min if direction > 0 else max)(days, default=None)


def _instants(wall: int, zone: tzinfo) -> tuple[int, int]:
    """Returns a wall time's instant in each fold.

    The two are equal on an ordinary day, and out of order if the clocks skip this wall time.
    """
    shown = (_EPOCH + timedelta(seconds=wall)).replace(tzinfo=zone)
    return int(shown.timestamp()), int(shown.replace(fold=1).timestamp())


def _wall_time(at: int, zone: tzinfo) -> int:
    return at + _offset(at, zone)


def _last_wall_time(at: int, zone: tzinfo, fold: int) -> int:
    """Returns the last wall time whose instant in this fold is at or before `at`."""
    wall = _wall_time(at, zone)
    both = _instants(wall, zone)
    if both[fold] == at:
        return wall
    moved = _transition(*both, zone)
    return _wall_time(moved, zone) - 1 if fold else _wall_time(moved - 1, zone)


def _transition(before: int, after: int, zone: tzinfo) -> int:
    """Returns the instant at which the clocks change, given an instant on each side of it."""
    old = _offset(before, zone)
    return before + bisect_left(range(before, after + 1), True, key=lambda at: _offset(at, zone) != old)


def _offset(at: int, zone: tzinfo) -> int:
    return int((datetime.fromtimestamp(at, zone).utcoffset() or timedelta()).total_seconds())
