"""Days that have a name."""

from collections.abc import Callable
from datetime import date, timedelta

FIXED = {
    "christmas eve": (12, 24),
    "christmas": (12, 25),
    "boxing day": (12, 26),
    "new year's eve": (12, 31),
    "new year's": (1, 1),
    "valentine's": (2, 14),
    "st patrick's": (3, 17),
    "april fool's": (4, 1),
    "halloween": (10, 31),
}


def _easter(days_after: int) -> Callable[[int], date]:
    def find(year: int) -> date:
        from dateutil.easter import easter

        return easter(year) + timedelta(days=days_after)

    return find


def _thanksgiving(year: int) -> date:
    """Returns the fourth Thursday of November, as in the United States."""
    return date(year, 11, 22 + (3 - date(year, 11, 22).weekday()) % 7)


MOVABLE = {
    "good friday": _easter(-2),
    "easter monday": _easter(1),
    "easter sunday": _easter(0),
    "easter": _easter(0),
    "thanksgiving": _thanksgiving,
}
"""Each gives its date in a year."""
