"""Cron expressions. The cases, here and in cron.jsonl, are model-labelled."""

import calendar
import json
import math
import random
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.clock import instant
from tests.support.generating import seeded
from tickwell.times import cron, zones
from tickwell_spaces.errors import BadInput

CASES = [json.loads(line) for line in Path(__file__).with_name("cron.jsonl").read_text().splitlines()]
NEW_YEAR = instant("2027-01-01T12:00:00+00:00")


def fires(text, count, at=NEW_YEAR, tz="UTC"):
    return [at := cron.parse(text, tz).after(at) for _ in range(count)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_listed_case_gives_its_times_in_both_directions(case):
    expected = [instant(text) for text in case["next"]]
    assert fires(case["cron"], len(expected), instant(case["after"]), case["tz"]) == expected
    schedule = cron.parse(case["cron"], case["tz"])
    assert [schedule.latest(at) for at in expected] == expected
    assert [schedule.latest(at - 0.001) for at in expected[1:]] == expected[:-1]


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("0 9 ? * MON", "0 9 * * 1"),
        ("0 0 9 1 * ?", "0 9 1 * *"),
        ("0 22-1 * * fri-mon", "0 0,1,22,23 * * 0,1,5,6"),
        ("0 9 * * sat-sun", "0 9 * * 0,6"),
        ("0 9 * * sun-sun", "0 9 * * 0"),
        ("0 9 * * 0-7", "0 9 * * *"),
        ("5/20 * * * *", "5,25,45 * * * *"),
        ("0 9 * January FriL", "0 9 * 1 L5"),
        ("0 9 * * 7#1", "0 9 1-7 * */7"),
        ("@WEEKLY", "0 0 * * 0"),
    ],
)
def test_two_spellings_fire_alike(text, same):
    assert fires(text, 12) == fires(same, 12)


def test_a_sixth_field_is_seconds_and_comes_first():
    assert fires("*/20 1 12 * * *", 4, NEW_YEAR + 0.5) == [NEW_YEAR + s for s in (60, 80, 100, 86_460)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 9 30 2 *", "never fires"),
        ("0 9 31 4,6 *", "never fires"),
        ("0 9 */31 * 1#2", "never fires"),
        ("* 2 * 3 0#2", "clocks go forward"),
        ("R * * * *", "by chance"),
        ("H(0-5) * * * *", "by chance"),
        ("*/90 * * * *", "1 to 60"),
        ("*/0 * * * *", "1 to 60"),
        ("0 22-4/2 * * *", "wraps"),
        ("0 9 * * 1/2", "Sunday"),
        ("@reboot", "@daily"),
        ("0 0 9 * * * 2027", "has 7"),
        ("", "has 0"),
        ("0 24 * * *", "no hour"),
        ("? 9 * * *", "no minute"),
        ("1,,2 9 * * *", "no minute"),
        ("0 9 0 * *", "no day of the month"),
        ("0 9 15W * *", "no day of the month"),
        ("0 9 * mon *", "no month"),
        ("0 9 * * 8", "no day of the week"),
        ("0 9 * * L", "no day of the week"),
        ("0 9 * * 1#6", "no day of the week"),
        ("\u0663 9 * * *", "ASCII"),
        ("1," * 200 + "1 * * * *", "at most"),
    ],
)
def test_a_refusal_names_its_cause_each_time(text, cause):
    for _ in range(2):
        with pytest.raises(BadInput, match=cause):
            cron.parse(text, "America/New_York")


def test_an_unknown_zone_is_refused():
    with pytest.raises(BadInput, match="not a time zone"):
        cron.parse("@daily", "Mars/Olympus")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("30 5 1-7 * 1", "1#1"),
        ("30 5 15-21 * fri", "5#3"),
        ("*/45 * * * *", "each hour"),
        ("0 9 */2 * *", "each month"),
        ("0 9 1 * */2", "both day fields"),
        ("0 9 31 * *", "write L"),
    ],
)
def test_a_likely_surprise_has_a_warning(text, words):
    assert any(words in warning for warning in cron.parse(text).warnings)


@pytest.mark.parametrize("text", ["*/15 9-17/3 * * 1-5", "0 9 L * *", "0 9 31 1 *", "0 9 ? */3 1#1", "@hourly"])
def test_a_plain_expression_has_no_warning(text):
    assert cron.parse(text).warnings == []


def test_an_expression_is_parsed_once():
    assert cron.parse("1 2 * * *", "Europe/Berlin") is cron.parse("1 2 * * *", "Europe/Berlin")


@pytest.mark.parametrize("tz", ["UTC", "Pacific/Kiritimati", "America/Adak"])
@pytest.mark.parametrize("text", ["* * * * * *", "0 9 29 2 *", "0 9 * * 5L"])
def test_the_ends_of_the_calendar_give_none(text, tz):
    schedule = cron.parse(text, tz)
    assert schedule.after(schedule.latest(math.inf)) is None
    assert schedule.latest(schedule.after(-math.inf) - 1) is None
    assert [schedule.after(1e30), schedule.after(math.nan), schedule.latest(math.nan)] == [None] * 3


def test_croniter_is_not_loaded_until_it_is_needed():
    script = "import sys, tickwell.times.cron; print('croniter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60) == "False\n"


def agrees(schedule, expected, probes):
    for at in probes:
        if expected[0] <= at < expected[-1]:
            assert schedule.after(at) == next(fire for fire in expected if fire > at), at
            assert schedule.latest(at) == next(fire for fire in reversed(expected) if fire <= at), at


def daemon(readings, minutes, hours, follows_clocks):
    """Wakes each minute and looks at the clock, as cron does."""
    reached = readings[0][1]
    for at, shown in readings[1:]:
        passed = [reached + timedelta(minutes=n + 1) for n in range((shown - reached) // timedelta(minutes=1))]
        if any(t.minute in minutes and t.hour in hours for t in ([shown] if follows_clocks else passed)):
            yield at
        reached = max(reached, shown)


@pytest.mark.parametrize(
    ("tz", "day"),
    [
        ("America/New_York", "2027-03-14"),
        ("America/New_York", "2027-11-07"),
        ("Europe/Dublin", "2027-03-28"),
        ("Europe/Dublin", "2027-10-31"),
        ("Australia/Lord_Howe", "2027-04-03"),
        ("Australia/Lord_Howe", "2027-10-02"),
        ("America/Santiago", "2027-04-04"),
        ("America/Santiago", "2027-09-05"),
        ("Antarctica/Troll", "2027-10-31"),
        ("America/St_Johns", "2006-10-29"),  # Back over midnight.
        ("Pacific/Apia", "2011-12-30"),  # A whole day skipped.
    ],
)
def test_fires_match_a_minute_by_minute_model_across_a_change_of_the_clocks(tz, day):
    chance, start = random.Random(tz + day), int(instant(f"{day}T00:00:00+00:00")) - 86_400
    moments = [datetime.fromtimestamp(at, zones.zone(tz)) for at in range(start, start + 3 * 86_400, 60)]
    readings = [(moment.timestamp(), moment.replace(tzinfo=UTC)) for moment in moments]
    change = next(moment.timestamp() for moment in moments if moment.utcoffset() != moments[0].utcoffset())

    def field(size, likely):
        if chance.random() < 0.3:
            step = chance.choice([1, 2, 3, 7, 20])
            return f"*/{step}", range(0, size, step)
        values = chance.sample(likely, chance.randint(1, 3))
        return ",".join(map(str, values)), values

    for _ in range(12):
        (minute, minutes), (hour, hours) = field(60, [0, 1, 15, 30, 45, 59]), field(24, [23, 0, 1, 2, 3])
        expected = list(daemon(readings, minutes, hours, "*" in minute + hour))
        probes = [change + n * 900 + nudge for n in range(-9, 10) for nudge in (-0.5, 0, chance.uniform(0, 900))]
        agrees(cron.parse(f"{minute} {hour} * * *", tz), expected, probes)


def test_days_match_a_day_by_day_model():
    chance = random.Random(1)
    dates = [date(2027, 1, 1) + timedelta(n) for n in range(6 * 365)]
    last = {d: calendar.monthrange(d.year, d.month)[1] for d in dates}
    days = {
        "*": lambda d: True,
        "*/10": lambda d: d.day % 10 == 1,
        "L": lambda d: d.day == last[d],
        "15,30,L": lambda d: d.day in (15, 30, last[d]),
        "29": lambda d: d.day == 29,
        "30": lambda d: d.day == 30,
        "1,31": lambda d: d.day in (1, 31),
        "29-31": lambda d: d.day >= 29,
    }
    weekdays = {
        "*": lambda d: True,
        "*/3": lambda d: d.isoweekday() in (7, 3, 6),
        "mon": lambda d: d.isoweekday() == 1,
        "0L": lambda d: d.isoweekday() == 7 and d.day + 7 > last[d],
        "2#5,3": lambda d: (d.isoweekday() == 2 and d.day > 28) or d.isoweekday() == 3,
        "1#1,5L": lambda d: (d.isoweekday() == 1 and d.day < 8) or (d.isoweekday() == 5 and d.day + 7 > last[d]),
    }
    for day, on_day in days.items():
        for weekday, on_weekday in weekdays.items():
            combine = all if "*" in day + weekday else any
            matching = [d for d in dates if combine([on_day(d), on_weekday(d)])]
            for months in (range(1, 13), [2, 3, chance.randint(4, 12)]):
                expected = [calendar.timegm(d.timetuple()) + 9 * 3_600 for d in matching if d.month in months]
                march = [instant(f"{year}-03-01T08:00:00+00:00") for year in (2028, 2029)]
                probes = march + [NEW_YEAR + chance.uniform(0, 6 * 365 * 86_400) for _ in range(8)]
                agrees(cron.parse(f"0 9 {day} {','.join(map(str, months))} {weekday}"), expected, probes)


ITEMS = st.sampled_from("* * * * 1 2 5 7 0 31 */2 */7 1-5 5-1 2/3 L 5L 1#5 ? feb sun - / # R".split())  # noqa: SIM905
FIELDS = st.lists(st.lists(ITEMS, min_size=1, max_size=2).map(",".join), min_size=5, max_size=6).map(" ".join)


@seeded(300)
@given(FIELDS | st.text(), st.floats(0, 4e9))
def test_any_text_is_refused_or_has_a_fire_on_each_side_of_any_time(text, at):
    try:
        schedule = cron.parse(text, "Europe/Berlin")
    except BadInput:
        return
    before, after = schedule.latest(at), schedule.after(at)
    assert before <= at < after
    assert (schedule.after(before), schedule.latest(after - 0.5)) == (after, before)
