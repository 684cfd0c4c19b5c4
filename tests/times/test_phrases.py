"""Time phrases. The cases, here and in when.jsonl, are model-labelled. In that file, a null `at` means refused."""

import json
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.clock import instant
from tests.support.generating import seeded
from tickwell.times import reader
from tickwell.times.speaker import DayTimes, Speaker
from tickwell_spaces.errors import BadInput

CASES = [json.loads(line) for line in Path(__file__).with_name("when.jsonl").read_text().splitlines()]
WEDNESDAY = "2027-03-03T14:10:00-05:00"


def resolve(text, now=WEDNESDAY, zone="America/New_York"):
    return reader.instant(text, Speaker(instant(now), zone))[0]


def choices(text, now=WEDNESDAY, zone="America/New_York"):
    with pytest.raises(BadInput) as refused:
        reader.read(text, Speaker(instant(now), zone))
    return refused.value.details["choices"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"])
def test_a_listed_case_gives_its_time_or_is_refused(case):
    if case["at"]:
        assert resolve(case["text"], case["now"], case["tz"]) == instant(case["at"])
    else:
        with pytest.raises(BadInput):
            resolve(case["text"], case["now"], case["tz"])


SPELLINGS = {
    "2027-03-04T09:00:00-05:00": [
        "Tomorrow, 9 A.M.",
        "9am tomorrow",
        "  TOMORROW\u00a0at  nine am! ",
        "\ufefftmrw @ 09:00\r\n",
        "tomorrow \uff19am",
        "tomorrow at 9 in the morning",
        "thurs 9:00",
        "on the 4th of March at 9am",
        "Thu, Mar. 4, 2027 9am",
        "2027/3/4 09:00",
        "2027-03-04T14:00:00Z",
        "2027-03-04T09:00-05:00",
        "2027-03-04 09:00:00-05:00",
        "tomorrow 09:00 \u221205:00",
        "tomorrow 3pm europe/berlin",
        "in 1 day at 9am",
        "1804168800",
    ],
    "2027-03-03T15:40:00-05:00": ["90m", "+1h 30m", "in 1,5 hours", "in 1½ hours", "ninety minutes from now"],
    "2027-03-03T16:50:00-05:00": ["ten to 5pm", "10 minutes before 17:00", "at 4.50pm", "this afternoon at 4:50"],
    "2027-03-04T00:00:00-05:00": ["midnight", "12am", "tonight at 12", "midnight tonight"],
    "2027-03-04T01:00:00-05:00": ["tonight at 1"],
    "2027-03-10T09:00:00-05:00": ["wed 9am", "next wednesday 9am", "wednesday next week at 9am"],
    "2027-04-13T09:00:00-04:00": ["13/4 9am", "4/13/2027 9am", "13.4.2027 9am"],
    "2028-02-29T09:00:00-05:00": ["feb 29 9am"],
}


@pytest.mark.parametrize(("text", "at"), [(text, at) for at, texts in SPELLINGS.items() for text in texts])
def test_spellings_of_one_time_agree(text, at):
    assert resolve(text) == instant(at)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("next friday 9am", "5 March 2027 or 12 March 2027"),
        ("03/04 10:00", "day/month or month/day"),
        ("friday midnight", "start that day or end it"),
        ("9am Mars/Olympus", "not a time zone"),
        ("2027-04-03 10:00-11:00", "range"),
        ("9am 5pm", "more than one time"),
        ("tomorrow friday 9am", "not a Friday"),
        ("", "Could not read"),
        ("an hour before", "not given"),
        ("5pm for 20 minutes", "not how often"),
        ("on his birthday", "no telling when"),
        ("thursday march 5 9am", "not a Thursday"),
        ("tonight 8am", "not in the night"),
        ("feb 30 9am", "no day 30 in February"),
        ("32nd 9am", "no day 32 in any month"),
        ("2027-13-01 10:00", "no month 13"),
        ("0000-01-01 10:00", "January 0000"),
        ("25:00", "not a time of day"),
        ("13pm", "not a time of day"),
        ("in 0.5 months", "Months differ"),
        ("every day at 9am", "repeats"),
        ("in 20 mins please", "'please'"),
        ("in 1,000 seconds", "Could not read"),
        ("yesterday 5pm", "has passed"),
        ("in 8000 years", "too far off"),
        ("9" * 201, "at most 200 characters"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        resolve(text)


@pytest.mark.parametrize(
    ("now", "text", "at"),
    [
        ("2027-03-13T09:00:00-05:00", "in 1 day", "2027-03-14T09:00:00-04:00"),
        ("2027-03-13T09:00:00-05:00", "in 24 hours", "2027-03-14T10:00:00-04:00"),
        ("2027-03-13T02:30:00-05:00", "in 1 day", "2027-03-14T03:30:00-04:00"),
        ("2027-03-14T04:00:00-04:00", "2:30am", "2027-03-15T02:30:00-04:00"),
        ("2027-11-06T01:30:00-04:00", "in 1 day", "2027-11-07T01:30:00-04:00"),
        ("2027-11-06T12:00:00-04:00", "tomorrow 01:30 -0400", "2027-11-07T01:30:00-04:00"),
        ("2027-11-06T12:00:00-04:00", "tomorrow 01:30 -0500", "2027-11-07T01:30:00-05:00"),
        ("2027-03-03T00:30:00-05:00", "tonight at 3", "2027-03-03T03:00:00-05:00"),
        ("2027-03-03T23:55:00-05:00", "10 to 12am", "2027-03-04T23:50:00-05:00"),
    ],
)
def test_times_near_midnight_and_clock_changes_follow_the_calendar(now, text, at):
    assert resolve(text, now) == instant(at)


@pytest.mark.parametrize(
    ("zone", "text", "cause"),
    [
        ("America/New_York", "2027-03-14 02:30", "does not exist"),
        ("America/New_York", "2027-11-07 01:30", "comes twice.*1:30am -0400.* or .*1:30am -0500"),
        ("Australia/Lord_Howe", "2027-10-03 02:15", "does not exist"),
        ("Australia/Lord_Howe", "2027-04-04 01:45", "comes twice"),
    ],
)
def test_a_time_that_the_clocks_skip_or_repeat_is_asked_about(zone, text, cause):
    with pytest.raises(BadInput, match=cause):
        resolve(text, zone=zone)


@pytest.mark.parametrize(
    ("text", "at", "note"),
    [
        ("tomorrow", "2027-03-04T09:00", "No time of day was given, so it is 9am."),
        ("tomorrow evening", "2027-03-04T18:00", 'Took "evening" as 6pm.'),
        ("at 5", "2027-03-03T17:00", "Took 5 as 5pm."),
        ("7:30", "2027-03-03T19:30", "Took 7:30 as 7:30pm."),
        ("at 1", "2027-03-04T13:00", "Took 1 as 1pm."),
        ("friday at 7", "2027-03-05T07:00", "Took 7 as 7am."),
        ("friday at 6", "2027-03-05T18:00", "Took 6 as 6pm."),
        ("wednesday", "2027-03-10T09:00", "so it is 9am"),
        ("next week", "2027-03-08T09:00", "Monday 8 March 2027"),
        ("end of the month", "2027-03-31T09:00", "31 March"),
        ("in a few minutes", "2027-03-03T14:13", 'Took "a few" as 3.'),
        ("9am PST", "2027-03-04T12:00", "America/Los_Angeles"),
        ("tomorrow 10pm tokyo time", "2027-03-04T08:00", "Asia/Tokyo"),
        ("9 to 5pm", "2027-03-04T09:00", "range"),
        ("march 2 at 9am", "2028-03-02T09:00", "passed this year"),
        ("13/4/27 9am", "2027-04-13T09:00", "as 2027"),
        ("easter", "2027-03-28T09:00", "28 March 2027"),
        ("last friday in may", "2027-05-28T09:00", "9am"),
    ],
)
def test_what_is_left_out_is_filled_in_and_said(text, at, note):
    found, assumed = reader.instant(text, Speaker(instant(WEDNESDAY), "America/New_York"))
    assert datetime.fromtimestamp(found, ZoneInfo("America/New_York")).isoformat()[:16] == at
    assert note in " ".join(assumed)


def test_a_full_time_has_nothing_assumed():
    assert reader.instant("tomorrow 9am", Speaker(instant(WEDNESDAY), "UTC"))[1] == []


def test_the_default_times_are_the_speakers():
    speaker = Speaker(instant(WEDNESDAY), "America/New_York", DayTimes(default_time=7 * 3_600, night=22 * 3_600))
    assert reader.instant("tomorrow", speaker)[0] == instant("2027-03-04T07:00:00-05:00")
    assert reader.instant("tonight", speaker)[0] == instant("2027-03-03T22:00:00-05:00")


def test_a_month_on_is_its_last_day_when_that_month_lacks_the_day():
    assert resolve("in 1 month", "2027-01-31T09:00:00-05:00") == instant("2027-02-28T09:00:00-05:00")


def test_of_two_readings_one_that_has_passed_is_no_choice():
    at, assumed = reader.instant("1/4/2027 9am", Speaker(instant(WEDNESDAY), "America/New_York"))
    assert at == instant("2027-04-01T09:00:00-04:00") and "Only Thursday 1 April" in assumed[-1]


@pytest.mark.parametrize(
    "text",
    ["next friday", "03/04", "friday midnight", "friday 13", "4pm IST", "today", "later", "this week", "9am and 5pm",
     "next friday 4pm IST", "2027-11-07 1:30am", "14 march 2:30am", "every second tuesday", "mondays at midnight",
     "every day at 7:30 and 9:30pm", "every day until next friday", "monthly on tuesday"],
)  # fmt: skip
def test_each_choice_of_a_question_is_read_without_one_and_they_differ(text):
    speaker = Speaker(instant(WEDNESDAY), "America/New_York", subject="dinner, then bed")
    readings = [reader.read(each, speaker) for each in choices(text)]
    assert len({str(each.value) for each in readings}) == len(readings) > 1


WORDS = st.sampled_from(
    [word for texts in SPELLINGS.values() for text in texts for word in text.split()]
    + ["0", "0th", "31st", "9999-12-31", "0001-01-01", "23:59", "+14", "999999999", "years", "half", "past", "night"]
)


@seeded(800)
@given(
    text=st.text() | st.lists(WORDS, max_size=5).map(" ".join) | st.sampled_from([case["text"] for case in CASES]),
    zone=st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe", "Pacific/Kiritimati", "-12"]),
    now=st.floats(1.7e9, 2.2e9),
)
def test_any_text_gives_a_time_to_come_or_is_bad_input(text, zone, now):
    try:
        at = reader.instant(text, Speaker(now, zone))[0]
    except BadInput as refusal:
        assert refusal.code in ("time.unclear", "time.past", "time.unknown_zone", "time.bad_cron")
    else:
        assert at >= now
