"""Recurring phrases, and their preview. The cases are model-labelled."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tests.support.generating import seeded
from tickwell.cli import times
from tickwell.times import recurring
from tickwell_spaces.errors import BadInput

ONE_OFFS = [json.loads(line) for line in Path(__file__).with_name("when.jsonl").read_text().splitlines()]
LOOK_ALIKES = ["15m", "monday 9am", "tues 9am", "1 h 30 m 10 s", "2027-04-03 10 30 pm utc", "@1804168800"]
LINES = {
    "every weekday at 7:30": "30 7 * * 1-5",
    "Every day at 9 a.m. and 9 P.M.": "0 9,21 * * *",
    "every day at 9am, 1pm, and 5pm": "0 9,13,17 * * *",
    "daily at 00:00 and 12:00": "0 0,12 * * *",
    "daily at 08:00": "0 8 * * *",
    "daily at 08:00:30": "30 0 8 * * *",
    "every day at seven thirty pm": "30 19 * * *",
    "every day at quarter to 6pm": "45 17 * * *",
    "every day at half past 7 in the evening": "30 19 * * *",
    "every day at midnight": "0 0 * * *",
    "every morning at 8": "0 8 * * *",
    "every night at 1": "0 1 * * *",
    "weekday evenings at 6": "0 18 * * 1-5",
    "at 9am every day": "0 9 * * *",
    "mondays and thursdays at 18:00": "0 18 * * 1,4",
    "every mon, wed & fri 9am": "0 9 * * 1,3,5",
    "every mon-fri 9am": "0 9 * * 1-5",
    "friday to monday at 9am": "0 9 * * 0,1,5,6",
    "weekly on sunday at 10am": "0 10 * * 0",
    "weekends at noon": "0 12 * * 0,6",
    "hourly": "0 * * * *",
    "every hour at :15": "15 * * * *",
    "hourly at :15 and :45": "15,45 * * * *",
    "every 2 hours at half past": "30 */2 * * *",
    "every 10 seconds on sundays": "*/10 * * * * 0",
    "on the 1st of every month at 9am": "0 9 1 * *",
    "monthly on the 1st and 15th at 9am": "0 9 1,15 * *",
    "last day of the month at 17:00": "0 17 L * *",
    "first monday of every month at 10am": "0 10 * * 1#1",
    "every second tuesday of the month at 10am": "0 10 * * 2#2",
    "the last friday of each month at 4pm": "0 16 * * 5L",
    "every 4th thursday of november at noon": "0 12 * 11 4#4",
    "every 3 March at 9am": "0 9 3 3 *",
    "every march 3 at 9am": "0 9 3 3 *",
    "every year on feb 29th at 9am": "0 9 29 2 *",
    "every day in march at 9am": "0 9 * 3 *",
    "every 15 minutes from 9am to 5pm on weekdays": "*/15 9-16 * * 1-5",
    "every hour between 9am and 5pm": "0 9-17 * * *",
    "every 2 hours 22:00-06:00": "0 0,2,4,6,22 * * *",
    "hourly from 9pm to midnight on fridays": "0 21-23 * * 5",
    " 30\t7 * *  MON ": "30 7 * * MON",
    "0 9 1 jan mon": "0 9 1 jan mon",
    "@daily": "@daily",
}


@pytest.mark.parametrize(("text", "line"), LINES.items())
def test_a_calendar_phrase_becomes_one_cron_line(text, line):
    assert recurring.read(text, "europe/berlin") == {"cron": line, "tz": "Europe/Berlin"}


@pytest.mark.parametrize(("named", "stored"), [("in asia/tokyo", "Asia/Tokyo"), ("UTC", "UTC"), ("UTC-5", "UTC-05:00")])
def test_a_zone_in_the_phrase_wins(named, stored):
    assert recurring.read(f"daily at 9am {named}", "Europe/Berlin") == {"cron": "0 9 * * *", "tz": stored}


@pytest.mark.parametrize(
    ("length", "seconds"),
    [
        ("15 minutes", 900),
        ("2 hours", 7_200),
        ("2 days", 172_800),
        ("second", 1),
        ("half hour", 1_800),
        ("hour and a half", 5_400),
        ("1h30m", 5_400),
        ("1.5s", 1.5),
    ],
)
def test_every_length_is_an_interval(length, seconds):
    assert recurring.read(f"every {length}", "UTC") == {"every_s": seconds}


@pytest.mark.parametrize("text", [*LOOK_ALIKES, *(case["text"] for case in ONE_OFFS if case["at"])])
def test_a_single_time_does_not_recur(text):
    assert recurring.read(text, "UTC") is None


def test_a_schedule_takes_a_bare_length_and_refuses_a_single_time():
    assert recurring.schedule("1h30m", "UTC") == {"every_s": 5_400}
    for text in ("tomorrow 9am", "in 15 minutes", ""):
        with pytest.raises(BadInput, match="does not repeat"):
            recurring.schedule(text, "UTC")


REFUSED = {
    "every other tuesday": "which days",
    "biweekly": "which days",
    "twice a day": "which days",
    "every 2nd day at 9am": "which days",
    "every second day": "which days",
    "every second tuesday at 9am": "of the month",
    "every day at 8": "8am or 8pm",
    "every day at 3:30": "3:30am or 3:30pm",
    "every day at 9:30 and 10:30pm": "am or pm",
    "every day at 07 15": "one time or two",
    "every day": "time of day",
    "every 15": "needs a unit",
    "every morning": "time of day",
    "every day at 9am and 5:30pm": "Make two",
    "mondays at 9am and fridays at 5pm": "Make two",
    "mondays at 9am fridays at 9am": "Make two",
    "every friday the 13th at 9am": "Make two",
    "mondays at midnight": "which day",
    "every friday night at 1": "which day",
    "weekly at 9am": "day of the week",
    "monthly at 9am": "day of each month",
    "every march at 9am": "Name the day",
    "the 31st of every month at 9am": "last day",
    "every 30 february at 9am": "never fires",
    "every 2 days at 9am": "elapsed",
    "every 2 weeks on monday": "elapsed",
    "every 7 minutes on weekdays": "elapsed",
    "every 3 months": "differ in length",
    "every 45 minutes from 9am to 5pm": "pace",
    "every hour from 9 to 5pm": "9am or 9pm",
    "every hour from 9:00 to 7:00": "am or pm",
    "every hour from 7:00 to 9:00pm": "am or pm",
    "every hour from 10pm to 2am on fridays": "next day",
    "every day at 9am except sundays": "except",
    "every day at 9am until friday": "until",
    "every day at 9am EST": "est",
    "every 0.5 seconds": "from 1 second",
    "every 999999 weeks": "from 1 second",
    "0 9 * *": "has 4",
    "@reboot": "no times",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items())
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        recurring.read(text, "UTC")


WORDS = st.sampled_from(sorted({word for text in [*LINES, *REFUSED] for word in text.split()}))
SPLICED = st.builds(
    lambda text, word, at, drop: " ".join([*text.split()[:at], word, *text.split()[at + drop :]]),
    st.sampled_from([*LINES, *REFUSED]),
    WORDS | st.text(max_size=3),
    st.integers(0, 8),
    st.integers(0, 1),
)


@seeded(500)
@given(SPLICED | st.lists(WORDS, max_size=7).map(" ".join) | st.text())
def test_any_text_is_refused_or_gives_a_schedule_that_fires(text):
    try:
        spec = recurring.schedule(text, "America/New_York")
    except BadInput:
        return
    first, second = recurring.upcoming(spec, 1.8e9, 2)
    assert 1.8e9 < first < second


def preview(*words, after="2027-03-13T08:00"):
    return CliRunner().invoke(times.next_times, ["--tz", "America/New_York", "--after", after, *words])


def test_the_preview_gives_times_with_their_offsets():
    done = preview("every day at 9am", "-n", "2", "--json")
    assert json.loads(done.stdout) == {"next": ["2027-03-13T09:00:00-05:00", "2027-03-14T09:00:00-04:00"]}


def test_an_interval_is_previewed_as_elapsed_time():
    assert preview("24h", "-n", "1").stdout == "Sun 14 Mar 2027 09:00 EDT (in 1 d)\n"


def test_warnings_stay_out_of_the_json():
    done = preview("30 5 1-7 * 1", "--json")
    assert len(json.loads(done.stdout)["next"]) == 5
    assert "1#1" in done.stderr


@pytest.mark.parametrize("text", ["@yearly", "every 52 weeks"])
def test_the_preview_stops_where_the_calendar_does(text):
    done = preview(text, "--json", after="9998-06-01")
    assert len(json.loads(done.stdout)["next"]) == 1
    assert "no more" in done.stderr


def test_the_preview_is_bounded():
    assert preview("15m", "-n", "1001").exit_code == 2
