"""What the words of a time can say, as one value."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from tickwell.times.durations import Span

Unit: TypeAlias = Literal["day", "week", "month", "year"]
Period: TypeAlias = Literal["morning", "lunchtime", "afternoon", "end_of_day", "evening", "night"]

Found: TypeAlias = dict[str, Any]
"""Some fields of `Parts`, by name."""


class Clock(NamedTuple):
    """A time of day, as it was written."""

    hour: int
    minute: int | None = None
    second: float = 0
    half: Literal["am", "pm", "midnight", "24"] | None = None
    """24 is for a spelling that only a 24-hour clock has."""
    minutes_off: int = 0
    """As in "quarter to"."""
    period: Period | None = None


class Date(NamedTuple):
    year: int | None
    month: int | None
    day: int


class Weekday(NamedTuple):
    number: int
    """Monday is 0."""
    which: Literal["this", "next"] | None = None


class DayRange(NamedTuple):
    """Days that are named together, such as "next week" or "the end of March"."""

    unit: Literal["weekend", "week", "month", "year"]
    ahead: int = 0
    """0 for this one, and 1 for the next."""
    month: int | None = None
    year: int | None = None
    edge: Literal["start", "middle", "end"] | None = None


class Cycle(NamedTuple):
    unit: Unit
    every: int = 1


@dataclass(frozen=True)
class Parts:
    # Counted from the present.
    instant: float | None = None
    span: Span | None = None
    moved: Span | None = None
    """As in "an hour later". In a change it counts from the old time."""
    vague: str | None = None
    """A word such as "later", which says no time."""

    # The day.
    days_ahead: int | None = None
    date: Date | None = None
    holiday: str | None = None
    weekday: Weekday | None = None
    within: DayRange | None = None
    shift: Span | None = None
    """As in "2 days before". It counts from the rest."""

    # The time of day.
    times: tuple[Clock, ...] = ()
    periods: tuple[Period, ...] = ()
    window: tuple[Clock, Clock] | None = None
    or_window: tuple[Clock, Clock] | None = None
    """What "10 to 5pm" means beside a pace."""
    minutes_past: tuple[int, ...] = ()
    zone: str | None = None
    follows: bool = False

    # The repeat.
    each: bool = False
    """The word "every", or a plural such as "mondays"."""
    cycle: Cycle | None = None
    elapsed: Span | None = None
    """What the cycle means if nothing ties it to the calendar."""
    pace: Span | None = None
    """A repeat that is no whole number of days."""
    by_the_clock: bool = False
    per_cycle: int | None = None
    """As in "twice a day"."""
    weekdays: tuple[int, ...] = ()
    nth: tuple[tuple[int, int], ...] = ()
    """Weekdays by their place in the month: (-1, 4) is the last Friday."""
    business_days: tuple[int, ...] = ()
    """Working days by their place in the month."""
    days: tuple[int, ...] = ()
    """Days of the month. -1 is the last."""
    skips_short_months: bool = False
    months: tuple[int, ...] = ()
    not_weekdays: tuple[int, ...] = ()
    not_months: tuple[int, ...] = ()

    # The ends of a repeat.
    start: "Parts | None" = None
    until: "Parts | None" = None
    lasting: Span | None = None
    count: int | None = None

    @property
    def repeats(self) -> bool:
        by_position = (self.nth or self.business_days or self.days) and self.each
        return bool(self.each or self.cycle or self.pace or self.weekdays or by_position)

    @property
    def has_day(self) -> bool:
        named = self.date or self.holiday or self.weekday or self.within or self.nth or self.business_days or self.days
        return bool(named or self.span or self.moved) or self.days_ahead is not None

    @property
    def has_time_of_day(self) -> bool:
        return bool(self.times or self.periods or self.window)
