"""Between instants and what a zone's clocks show. Both are whole seconds since 1970; a wall time counts as if in UTC.

Where the clocks go back, a wall time has two instants: fold 0 is the first and fold 1 the second. Within one fold,
later wall times are later instants.
"""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def instants(wall: int, zone: tzinfo) -> tuple[int, int]:
    """One for each fold. They are equal on an ordinary day, and out of order if the clocks skip this wall time."""
    shown = (_EPOCH + timedelta(seconds=wall)).replace(tzinfo=zone)
    return int(shown.timestamp()), int(shown.replace(fold=1).timestamp())


def shown(at: int, zone: tzinfo) -> int:
    return at + _offset(at, zone)


def reached(at: int, zone: tzinfo, fold: int) -> int:
    """The last wall time whose instant in this fold is at or before `at`."""
    wall = shown(at, zone)
    both = instants(wall, zone)
    if both[fold] == at:
        return wall
    moved = change(*both, zone)
    return shown(moved, zone) - 1 if fold else shown(moved - 1, zone)


def change(before: int, after: int, zone: tzinfo) -> int:
    """The instant at which the clocks change, given one on each side of it."""
    old = _offset(before, zone)
    return before + bisect_left(range(before, after + 1), True, key=lambda at: _offset(at, zone) != old)


def _offset(at: int, zone: tzinfo) -> int:
    return int((datetime.fromtimestamp(at, zone).utcoffset() or timedelta()).total_seconds())
