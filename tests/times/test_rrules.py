"""Calendar rules, against dateutil's own expansion from the rule's start."""

from datetime import UTC, datetime
from itertools import islice

import pytest
from dateutil.rrule import rrulestr
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.clock import instant
from tests.support.generating import seeded
from tickwell import limits
from tickwell.times import reader, schedules
from tickwell.times.speaker import Speaker
from tickwell_spaces.errors import BadInput

NOW = instant("2027-03-03T14:10:00")
WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]


def some(name, values, most=3):
    return st.lists(st.sampled_from(values), min_size=1, max_size=most, unique=True).map(
        lambda chosen: f";{name}={','.join(map(str, chosen))}"
    )


PLAIN, MONTHS, DAYS = (
    some("BYDAY", WEEKDAYS, 6),
    some("BYMONTH", range(1, 13)),
    some("BYMONTHDAY", [1, 13, 29, 31, -1, -2]),
)
PLACED = some("BYDAY", [f"{n}{day}" for n in (1, 3, 5, -1, -2) for day in WEEKDAYS])
POSITIONS = st.tuples(PLAIN, some("BYSETPOS", [1, 2, -1])).map("".join)
CONDITIONS = {
    "DAILY": [PLAIN, MONTHS, DAYS],
    "WEEKLY": [PLAIN, st.tuples(PLAIN, some("WKST", WEEKDAYS, 1)).map("".join), MONTHS],
    "MONTHLY": [DAYS, PLACED, POSITIONS, PLAIN],
    "YEARLY": [MONTHS, st.tuples(MONTHS, DAYS | PLACED).map("".join), PLACED, some("BYYEARDAY", [1, 100, -1])],
}
TIMES = st.just("") | st.tuples(some("BYHOUR", range(24)), some("BYMINUTE", [0, 15, 45], 2)).map("".join)


@st.composite
def rules(draw):
    frequency = draw(st.sampled_from(sorted(CONDITIONS)))
    start = draw(st.datetimes(datetime(2020, 1, 1), datetime(2029, 1, 1))).replace(second=0)  # noqa: DTZ001
    conditions = draw(st.one_of(st.just(""), *CONDITIONS[frequency]))
    times = "" if "BYSETPOS" in conditions else draw(TIMES)
    interval = draw(st.sampled_from([1, 1, 2, 3, 5]))
    return f"DTSTART:{start:%Y%m%dT%H%M%S}Z\nRRULE:FREQ={frequency};INTERVAL={interval}{conditions}{times}"


def read(text, tz="UTC"):
    return reader.schedule(text, Speaker(NOW, tz))[0]


def fires_or_nothing(text):
    try:
        return read(text)
    except BadInput as refusal:
        assert "never fires" in refusal.message
        assume(False)  # dateutil would search until the year 9999.


@seeded(150)
@given(rules())
def test_a_rule_fires_when_dateutil_says_and_is_found_from_either_side(text):
    schedule = fires_or_nothing(text)
    fires = reader.upcoming(schedule, NOW, 5)
    expected = islice(rrulestr(text).xafter(datetime.fromtimestamp(NOW, UTC)), len(fires))
    assert fires == [each.timestamp() for each in expected]
    assert [schedules.pattern_of(schedule.spec).latest(at - 1) for at in fires[1:]] == fires[:-1]


def test_a_rule_keeps_crons_rule_when_the_clocks_change():
    rule = {
        "rrule": "FREQ=DAILY;INTERVAL=7",
        "times": ["01:30", "02:30"],
        "start": "2027-03-07",
        "tz": "America/New_York",
    }
    line = {"cron": "30 1,2 * * 0", "tz": "America/New_York"}
    for day in ("2027-03-13", "2027-11-06"):
        found, expected = (
            reader.upcoming(schedules.Schedule(spec), instant(f"{day}T12:00:00"), 4) for spec in (rule, line)
        )
        assert found == expected


def test_plain_and_placed_weekdays_add_up():
    fires = reader.upcoming(read("FREQ=MONTHLY;INTERVAL=5;BYDAY=1FR,SU;BYHOUR=9"), NOW, 3)
    assert [datetime.fromtimestamp(at, UTC).day for at in fires] == [5, 7, 14]


def test_case_spacing_and_line_ends_change_nothing():
    assert read(" rrule: freq = weekly; interval=2 ;byday=tu;\r\n") == read("FREQ=WEEKLY;INTERVAL=2;BYDAY=TU")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "never fires"),
        ("FREQ=SECONDLY;BYMONTH=2;BYMONTHDAY=30", "long to expand"),
        ("FREQ=MONTHLY;BYDAY=6MO", "never fires"),
        ("FREQ=MONTHLY;BYDAY=MO;BYSETPOS=9", "never fires"),
        ("DTSTART:20270301T090000 RRULE:FREQ=DAILY;INTERVAL=7;BYDAY=TU", "never fires"),
        ("DTSTART:20270301T090000 RRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=10", "never fires"),
        ("DTSTART:20200301T090000 RRULE:FREQ=DAILY;COUNT=3", "never fires"),
        ("FREQ=YEARLY;COUNT=60", "within 50 years"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL is '0'"),
        ("FREQ=DAILY;BYHOUR=24", "BYHOUR has '24'"),
        ("FREQ=DAILY;BYDAY=XX", "no weekday"),
        ("FREQ=WEEKLY;BYDAY=2TU", "MONTHLY or YEARLY"),
        ("FREQ=FORTNIGHTLY", "FREQ must be"),
        ("FREQ=DAILY;FREQ=WEEKLY", "given twice"),
        ("FREQ=DAILY;UNTIL=soon", "UNTIL is"),
        ("RRULE:FREQ=DAILY EXDATE:20270401", "tickwell skip"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


@pytest.mark.limit("rrule_count_max")
def test_a_count_is_bounded():
    assert read(f"FREQ=DAILY;COUNT={limits.rrule_count_max}").until
    with pytest.raises(BadInput, match="COUNT is at most"):
        read(f"FREQ=DAILY;COUNT={limits.rrule_count_max + 1}")


@pytest.mark.limit("rrule_times_max")
def test_the_times_of_day_are_bounded():
    times = [f"{n // 60:02}:{n % 60:02}" for n in range(limits.rrule_times_max)]
    assert schedules.pattern_of({"rrule": "FREQ=DAILY", "times": times}).after(NOW) == NOW + 60
    with pytest.raises(BadInput, match="at most 1,440"):
        schedules.pattern_of({"rrule": "FREQ=DAILY", "times": [*times, "00:00:30"]})


@pytest.mark.limit("rrule_chars_max")
def test_a_rules_text_is_bounded():
    assert read("FREQ=DAILY".ljust(limits.rrule_chars_max, ";"))
    with pytest.raises(BadInput, match="at most 1,000 characters"):
        read("FREQ=DAILY".ljust(limits.rrule_chars_max + 1, ";"))
