"""What a recurring trigger does about the occurrences that have fallen due. Pure.

However many there are, they become one run at most, and one record of the rest. There is never a burst.
"""

from dataclasses import dataclass

from tickwell.records.triggers.series import Beats, Series

_CORRECTION_S = {True: 3 * 3_600, False: 300}


@dataclass(frozen=True)
class Fire:
    at: float
    missed_from: float | None = None
    """Set if it stands for every occurrence since this one."""


@dataclass(frozen=True)
class Miss:
    first: float
    last: float


def decide(series: Series, cursor: float, now: float, grace_s: float, window_s: float | None) -> Fire | Miss | None:
    """`window_s` is None unless the trigger catches up. After a `Miss`, ask again."""
    first = series.after(cursor)
    if first is None or series.due(first) > now:
        return None
    last = series.latest(now)
    if series.due(last) > now:
        last = series.before(last)
    last, late_s = max(first, last), now - series.due(max(first, last))
    if first == last and late_s <= grace_s:
        return Fire(last)
    if window_s is not None and late_s <= max(window_s, grace_s):
        return Fire(last, missed_from=first)
    # The last may still be in time. It is not worth starting late if the next comes within the grace too.
    if late_s <= grace_s and (series.following(last) or float("inf")) - last > grace_s:
        return Miss(first, series.before(last))
    return Miss(first, last)


def is_from_the_future(series: Series, cursor: float, now: float) -> bool:
    """The clock has been set back so far that waiting for it would silence the trigger.

    Short of that, nothing is repeated. Three hours is cron's own measure; an interval has no times of day to repeat.
    """
    return cursor > now + _CORRECTION_S[not isinstance(series.times, Beats)]
