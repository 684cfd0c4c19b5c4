"""A stretch of each day in which nothing may nag, written as 22:00-07:00. Pure."""

import re
from datetime import datetime, time, timedelta, tzinfo

from tickwell.times import hours
from tickwell.times.words import unclear
from tickwell_spaces.errors import excerpt


def canonical(text: str) -> str:
    """Reads "10pm to 7am" and the like."""
    ends = re.split(r"\s*[-\u2013\u2014]\s*|\s+(?:to|until|till)\s+", text.strip().lower().removeprefix("from "))
    if len(ends) != 2:
        raise unclear(f"{excerpt(text)} is not two times of day. Write them like 22:00-07:00.")
    first, last = _on_a_24_hour_clock(ends) or (hours.parse(ends[0], "night"), hours.parse(ends[1], "morning"))
    if first // 60 == last // 60:
        raise unclear("Quiet hours must start and end at different times.")
    return "-".join(f"{seconds // 3_600:02}:{seconds // 60 % 60:02}" for seconds in (first, last))


def _on_a_24_hour_clock(ends: list[str]) -> list[int] | None:
    """Returns the seconds since midnight of "12:00-14:00" or "9-17". None for "10 to 7", which means the night."""
    found = [match for end in ends if (match := re.fullmatch(r"([01]?\d|2[0-3])(?::([0-5]\d))?", end))]
    is_plain = all(len(end) == len("00:00") for end in ends) or any(int(each[1]) > 12 for each in found)
    return [3_600 * int(each[1]) + 60 * int(each[2] or 0) for each in found] if is_plain and len(found) == 2 else None


def put_off(at: float, quiet: str | None, zone: tzinfo) -> float:
    """Returns this instant, or the end of the quiet hours if it falls within them."""
    if not quiet:
        return at
    first, last = map(time.fromisoformat, quiet.split("-"))
    local = datetime.fromtimestamp(at, zone)
    is_quiet = first <= local.time() < last if first < last else not last <= local.time() < first
    if not is_quiet:
        return at
    end = datetime.combine(local.date() + timedelta(days=local.time() >= last), last, zone)
    return max(end.timestamp(), end.replace(fold=1).timestamp())
