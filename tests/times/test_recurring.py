"""Recurring phrases, and their preview. The cases are model-labelled."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tests.support.clock import instant
from tests.support.generating import seeded
from tickwell.cli import times
from tickwell.times import reader, zones
from tickwell.times.speaker import Speaker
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
    "every year on feb 29th at 9am": "0 9 L 2 *",
    "every day": "0 9 * * *",
    "every day at 8": "0 8 * * *",
    "every day at 3:30": "30 15 * * *",
    "every day at 8 and 8": "0 8,20 * * *",
    "twice a day": "0 9,20 * * *",
    "every morning and evening": "0 9,18 * * *",
    "weekly at 9am": "0 9 * * 3",
    "monthly": "0 9 3 * *",
    "quarterly on the 7th": "0 9 7 3,6,9,12 *",
    "the 31st of every month": "0 9 L * *",
    "every friday night at 1": "0 1 * * 6",
    "every day at 9am except sundays": "0 9 * * 1-6",
    "every weekday except in august": "0 9 * 1-7,9-12 1-5",
    "first and third tuesday of the month": "0 9 * * 2#1,2#3",
    "every hour from 9 to 5pm": "0 9-17 * * *",
    "every day starting today": "0 9 * * *",
    "RRULE:FREQ=WEEKLY;BYDAY=MO,WE;BYHOUR=7;BYMINUTE=30": "30 7 * * 1,3",
    "every day in march at 9am": "0 9 * 3 *",
    "every 15 minutes from 9am to 5pm on weekdays": "*/15 9-16 * * 1-5",
    "every hour between 9am and 5pm": "0 9-17 * * *",
    "every 2 hours 22:00-06:00": "0 0,2,4,6,22 * * *",
    "hourly from 9pm to midnight on fridays": "0 21-23 * * 5",
    " 30\t7 * *  MON ": "30 7 * * MON",
    "0 9 1 jan mon": "0 9 1 jan mon",
    "@daily": "@daily",
}

NOW = instant("2027-03-03T14:10:00+01:00")


def read(text, tz="UTC"):
    return reader.read(text, Speaker(NOW, tz)).value


def fires(text, count=4, tz="Europe/Berlin"):
    return [
        f"{datetime.fromtimestamp(at, zones.zone(tz)):%m-%d %H:%M}"
        for at in reader.upcoming(read(text, tz), NOW, count)
    ]


@pytest.mark.parametrize(("text", "line"), LINES.items())
def test_a_calendar_phrase_becomes_one_cron_line(text, line):
    assert read(text, "europe/berlin").spec == {"cron": line, "tz": "Europe/Berlin"}


@pytest.mark.parametrize(("named", "stored"), [("in asia/tokyo", "Asia/Tokyo"), ("UTC", "UTC"), ("UTC-5", "UTC-05:00")])
def test_a_zone_in_the_phrase_wins(named, stored):
    assert read(f"daily at 9am {named}", "Europe/Berlin").spec == {"cron": "0 9 * * *", "tz": stored}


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
    assert read(f"every {length}").spec == {"every_s": seconds}


@pytest.mark.parametrize("text", [*LOOK_ALIKES, *(case["text"] for case in ONE_OFFS if case["at"])])
def test_a_single_time_does_not_recur(text):
    assert not reader.repeats(text)


def test_a_schedule_takes_a_bare_length_and_refuses_a_single_time():
    assert reader.schedule("1h30m", Speaker(NOW, "UTC"))[0].spec == {"every_s": 5_400}
    for text in ("tomorrow 9am", "in 15 minutes", ""):
        with pytest.raises(BadInput, match="does not repeat"):
            reader.schedule(text, Speaker(NOW, "UTC"))


CALENDARS = {
    "every other tuesday": ["03-09 09:00", "03-23 09:00", "04-06 09:00", "04-20 09:00"],
    "every 3 days at 9": ["03-04 09:00", "03-07 09:00", "03-10 09:00", "03-13 09:00"],
    "7:45 and 18:15 daily": ["03-03 18:15", "03-04 07:45", "03-04 18:15", "03-05 07:45"],
    "the last business day of every month": ["03-31 09:00", "04-30 09:00", "05-31 09:00", "06-30 09:00"],
    "the 30th of every month starting january 2028": ["01-30 09:00", "02-29 09:00", "03-30 09:00", "04-30 09:00"],
    "every friday the 13th": ["08-13 09:00", "10-13 09:00", "04-13 09:00", "07-13 09:00"],
    "every 5 months": ["08-03 09:00", "01-03 09:00", "06-03 09:00", "11-03 09:00"],
    "every other day at 2:30am starting 26 march": ["03-26 02:30", "03-28 03:00", "03-30 02:30", "04-01 02:30"],
    "every 8 hours starting tomorrow at 6am": ["03-04 06:00", "03-04 14:00", "03-04 22:00", "03-05 06:00"],
    "every day at 9am until friday": ["03-04 09:00", "03-05 09:00"],
    "every day from 10 to 11 march": ["03-10 09:00", "03-11 09:00"],
    "every day at 9am and 9pm for 2 days": ["03-03 21:00", "03-04 09:00", "03-04 21:00", "03-05 09:00"],
    "every 20 minutes for an hour": ["03-03 14:30", "03-03 14:50", "03-03 15:10"],
    "every monday, 3 times": ["03-08 09:00", "03-15 09:00", "03-22 09:00"],
    "tomorrow at 9am and 5pm": ["03-04 09:00", "03-04 17:00"],
    "every 45 minutes from 9am to 11:15am on fridays": ["03-05 09:00", "03-05 09:45", "03-05 10:30", "03-05 11:15"],
    "FREQ=DAILY;INTERVAL=2;COUNT=2": ["03-04 09:00", "03-06 09:00"],
    "FREQ=HOURLY;INTERVAL=5;COUNT=2": ["03-03 19:10", "03-04 00:10"],
    "DTSTART;TZID=Europe/London:20270302T080000\r\nRRULE:FREQ=WEEKLY;INTERVAL=2;UNTIL=20270330T070000Z": [
        "03-16 09:00",
        "03-30 09:00",
    ],
}


@pytest.mark.parametrize(("text", "times"), CALENDARS.items())
def test_a_repeat_that_cron_cannot_say_fires_by_the_calendar(text, times):
    assert fires(text) == times


REFUSED = {
    "every second tuesday at 9am": "count weeks",
    "every day at 9:30 and 10:30pm": "am or pm",
    "every 15": "needs a unit",
    "mondays at midnight": "start that day or end it",
    "every 30 february at 9am": "never fires",
    "every 32nd": "never fires",
    "every weekend except saturday and sunday": "never fires",
    "every monday until tomorrow": "never fires",
    "every day, 0 times": "never fires",
    "every day at 9am for 20 minutes": "ends before it repeats",
    "every day except 25 december": "tickwell skip",
    "3 times a day at 9am": "Name each",
    "every hour from 7:00 to 9:00pm": "am or pm",
    "every hour from 10pm to 2am on fridays": "next day",
    "every 7 seconds on weekdays": "long to expand",
    "every 11 years": "ten years",
    "every 0.5 seconds": "from 1 second",
    "every 999999 weeks": "from 1 second",
    "0 9 * *": "has 4",
    "@reboot": "no times",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items())
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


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
        schedule, _ = reader.schedule(text, Speaker(1.8e9, "America/New_York"))
    except BadInput:
        return
    times = reader.upcoming(schedule, 1.8e9, 2)
    assert times and times == sorted(set(times)) and times[0] > 1.8e9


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


@pytest.mark.parametrize("text", [*REFUSED, "tomorrow 9am x", "in 20 minutes x", "every weekday at 7:30 x"])
def test_no_advice_suggests_the_phrase_that_was_refused(text):
    with pytest.raises(BadInput) as refused:
        read(text)
    assert f'"{text.removesuffix(" x")}"' not in refused.value.message
