"""Who says a time: when and where they are, and what they mean by a part of the day."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from tickwell.times import zones
from tickwell.times.grammar.parts import Parts

HOUR, DAY = 3_600, 86_400


class DayTimes(NamedTuple):
    """The times of day that are filled in, in seconds since midnight."""

    default_time: int = 9 * HOUR
    morning: int = 9 * HOUR
    lunchtime: int = 12 * HOUR
    afternoon: int = 14 * HOUR
    end_of_day: int = 17 * HOUR
    evening: int = 18 * HOUR
    night: int = 20 * HOUR

    @classmethod
    def of_settings(cls, settings: Mapping[str, Any]) -> "DayTimes":
        """Returns the times in a space's settings, which have names such as endOfDay and values such as "17:00"."""
        written = {name: settings.get(re.sub("_(.)", lambda found: found[1].upper(), name)) for name in cls._fields}
        return cls(**{name: int(text[:2]) * HOUR + int(text[3:]) * 60 for name, text in written.items() if text})


@dataclass(frozen=True)
class Speaker:
    now: float
    tz: str
    day_times: DayTimes = field(default_factory=DayTimes)
    subject: str = ""
    """What the time is for. A word in it, such as "dinner", may settle am or pm."""
    assumed: list[str] = field(default_factory=list)
    """Grows by a sentence for each choice that is made on the speaker's behalf."""

    @property
    def zone(self) -> tzinfo:
        return zones.zone(self.tz)

    @property
    def local_now(self) -> datetime:
        return datetime.fromtimestamp(self.now, self.zone)

    def assume(self, note: str) -> None:
        if note not in self.assumed:
            self.assumed.append(note)


class Undecided(Exception):
    """A time has several readings that are about equally likely."""

    def __init__(self, cause: str, options: list[Parts], *, must_ask: bool = False) -> None:
        """Unless `must_ask`, an option that alone can be met is taken."""
        self.cause, self.options, self.must_ask = cause, options, must_ask
