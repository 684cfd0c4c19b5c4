"""Decides which times of day are meant, where am or pm is left out or no hour is given."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tickwell.times.grammar import gathering
from tickwell.times.grammar.parts import Clock, Parts, Period
from tickwell.times.speaker import DAY, HOUR, Speaker, Undecided
from tickwell.times.words import unclear
from tickwell_spaces.errors import excerpt

_SETTLING = {
    r"wake|wakeup|waking|get up|breakfast|sunrise|morning": range(3, 13),
    r"lunch|brunch|afternoon": range(10, 19),
    r"dinner|supper|evening": range(15, 24),
    r"(?<!the )(?<!a )(?<!flower )bed|bedtime|sleep|tonight|night": range(18, 29),
}
"""Words of a subject, and the hours that go with them. A night runs past 24."""
PERIODS: dict[Period, range] = {
    "morning": range(12),
    "lunchtime": range(10, 16),
    "afternoon": range(12, 20),
    "end_of_day": range(14, 25),
    "evening": range(15, 29),
    "night": range(15, 29),
}
WAKING = range(7 * HOUR, DAY)
"""An hour with no day is the next within these seconds of a day."""


def spelt(seconds: float) -> str:
    """Returns a time of day such as "7:30am", which reads back the same beside any word."""
    minutes, second = divmod(int(seconds) % DAY, 60)
    hour, minute = divmod(minutes, 60)
    digits = f"{hour % 12 or 12}" + f":{minute:02}" * bool(minute or second) + f":{second:02}" * bool(second)
    return digits + ("am" if hour < 12 else "pm")


def exact(seconds: float) -> Clock:
    return Clock(int(seconds) // HOUR % 24, int(seconds) // 60 % 60, seconds % 60, "24")


def meanings(clock: Clock, periods: Sequence[Period], speaker: Speaker) -> list[float]:
    """Returns what a time of day may mean, in seconds from the start of its day. A night runs past that day's end.

    Where am or pm is open there are two, and the first is the rule of thumb: 7 to 11 are am, and 12 to 6 are pm.
    """
    period = clock.period or (periods[0] if len(periods) == 1 else None)
    if clock.half:
        hours = [24 if clock.half == "midnight" else clock.hour if clock.half == "24" else clock.hour % 12]
        hours = [hours[0] + 12 * (clock.half == "pm")]
    else:
        hours = sorted((clock.hour % 12, clock.hour % 12 + 12), key=lambda hour: not 7 <= hour <= 18)
    if period:
        is_late = period in ("evening", "night", "end_of_day")
        fitting = [hour for each in hours if (hour := each + 24 * (is_late and each < 5)) in PERIODS[period]]
        if not fitting:
            raise unclear(f"{_written(clock)} is not in the {period.replace('_', ' ')}.")
        hours = [max(fitting)]
    elif len(hours) > 1:
        hours = _settled(hours, clock, speaker)
    return [hour * HOUR + ((clock.minute or 0) + clock.minutes_off) * 60 + clock.second for hour in hours]


def note_half(clock: Clock, seconds: float, speaker: Speaker) -> None:
    speaker.assume(f"Took {_written(clock)} as {spelt(seconds - clock.minutes_off * 60)}.")


def filled_in(periods: Sequence[Period], speaker: Speaker) -> list[float]:
    """Returns the speaker's times for these parts of the day, or their default time if there are none."""
    if not periods:
        speaker.assume(f"No time of day was given, so it is {spelt(speaker.day_times.default_time)}.")
        return [speaker.day_times.default_time]
    times = [float(getattr(speaker.day_times, period)) for period in periods]
    for period, time in zip(periods, times, strict=True):
        speaker.assume(f'Took "{period.replace("_", " ")}" as {spelt(time)}.')
    return times


def in_order(parts: Parts, clocks: Sequence[Clock], speaker: Speaker) -> list[float]:
    """Returns the times of a list or a window. One with no am or pm comes after the one before it."""
    times: list[float] = []
    for index, clock in enumerate(clocks):
        own = parts.periods[index : index + 1] if len(parts.periods) == len(clocks) else parts.periods
        options = meanings(clock, own, speaker)
        if len(options) > 1:
            _ask_if_pm_is_shared(parts, clocks, index, options)
            options = [each for each in options if not times or each > times[-1]] or options
            note_half(clock, options[0], speaker)
        times.append(options[0])
    return times


def _ask_if_pm_is_shared(parts: Parts, clocks: Sequence[Clock], index: int, options: list[float]) -> None:
    """Asks about "7:30 and 9:30pm", where the pm may be meant for both."""
    following = clocks[index + 1] if index + 2 == len(clocks) else None
    if following and following.half == "pm" and options[0] < options[1] < (following.hour % 12 + 12) * HOUR:
        lists = [(*clocks[:index], exact(each), following) for each in options]
        choices = [replace(parts, **{"window" if parts.window else "times": each}) for each in lists]  # type: ignore[arg-type]
        raise Undecided(f"{_written(clocks[index])} could be am or pm here.", choices)


def _settled(hours: list[int], clock: Clock, speaker: Speaker) -> list[int]:
    """Returns the one hour that a word of the subject calls for, or both if none does."""
    subject = speaker.subject[:1_000].lower()
    for words, usual in _SETTLING.items():
        fitting = [hour + 24 * (hour not in usual) for hour in hours if hour in usual or hour + 24 in usual]
        if len(fitting) == 1 and (word := re.search(rf"\b(?:{words})\b", subject)):
            time = spelt(fitting[0] * HOUR + (clock.minute or 0) * 60)
            speaker.assume(f'Took {_written(clock)} as {time}, because of "{word[0]}".')
            return fitting
    return hours


def _written(clock: Clock) -> str:
    half = clock.half if clock.half in ("am", "pm") else ""
    return f"{clock.hour}{'' if clock.minute is None else f':{clock.minute:02}'}{half}"


def parse(text: str, period: Period | None) -> int:
    """Parses a text that is only a time of day, and returns its seconds since midnight."""
    parts = gathering.gather(gathering.of_phrase(text))
    if len(parts.times) != 1 or parts != Parts(times=parts.times):
        raise unclear(f"{excerpt(text)} is not a time of day. Write one like 8am or 18:30.")
    clock = parts.times[0]
    return int(meanings(clock, [period] if period and not clock.half else [], Speaker(0, "UTC"))[0]) % DAY
