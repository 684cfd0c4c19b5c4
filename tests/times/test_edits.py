"""The words that change a trigger. The cases are model-labelled."""

import pytest

from tests.support.clock import instant
from tickwell.times import edits, reader, stretches, zones
from tickwell.times.speaker import Speaker
from tickwell_spaces.errors import BadInput

MONDAY = Speaker(instant("2027-03-01T10:00:00"), "Europe/London")
THURSDAY_AT_4 = instant("2027-03-04T16:00:00")


def moved(text, old):
    return reader.in_words(edits.moved(text, old, MONDAY), MONDAY.tz).replace(" 2027", "")


@pytest.mark.parametrize(
    ("text", "new"),
    {
        "an hour later": "Thursday 4 March at 5pm",
        "30 minutes earlier": "Thursday 4 March at 3:30pm",
        "back a week": "Thursday 11 March at 4pm",
        "5pm": "Thursday 4 March at 5pm",
        "the morning": "Thursday 4 March at 9am",
        "friday": "Friday 5 March at 4pm",
        "today at 5pm": "Monday 1 March at 5pm",
        "from 4pm to 6pm": "Thursday 4 March at 6pm",
        "from thursday to saturday": "Saturday 6 March at 4pm",
        "in an hour": "Monday 1 March at 11am",
        "every friday": "every Friday at 4pm",
    }.items(),
)
def test_a_once_keeps_what_the_words_leave_out(text, new):
    assert moved(text, THURSDAY_AT_4) == new


@pytest.mark.parametrize(
    ("old", "text", "new"),
    [
        ("weekdays at 9am in Asia/Tokyo", "10am", "every weekday at 10am in Asia/Tokyo"),
        ("weekdays at 9am in Asia/Tokyo", "every day at 10am", "every day at 10am in Asia/Tokyo"),
        ("weekdays at 9am in Asia/Tokyo", "10am UK time", "every weekday at 10am"),
        ("every other tuesday at 7pm", "an hour later", "every other Tuesday at 8pm, starting 2 March"),
        ("mondays at 11:30pm", "an hour later", "every Tuesday at 12:30am"),
        ("daily at 8am and 8pm", "15 minutes earlier", "every day at 7:45am and 7:45pm"),
        ("mondays at 6pm", "tuesday", "every Tuesday at 6pm"),
        ("daily at 8am wherever I am", "9am", "every day at 9am wherever I am"),
        ("daily at 8am", "from 8 to 9", "every day at 9am"),
        ("daily at 8am", "2h", "every 2 hours"),
    ],
)
def test_a_repeat_keeps_its_days_its_times_and_its_zone(old, text, new):
    assert moved(text, reader.schedule(old, MONDAY)[0]) == new


@pytest.mark.parametrize(
    ("old", "text", "cause"),
    [("daily at 8am", "tomorrow at 9", "one time"), ("monthly on the 1st at 11pm", "2 hours later", "other days")],
)
def test_a_change_that_a_repeat_cannot_take_is_refused(old, text, cause):
    with pytest.raises(BadInput, match=cause):
        moved(text, reader.schedule(old, MONDAY)[0])


@pytest.mark.parametrize(
    ("text", "days"),
    {
        "tomorrow": "Tuesday 2 March",
        "next week": "from Monday 8 March until Sunday 14 March",
        "this weekend": "from Saturday 6 March until Sunday 7 March",
        "10 to 20 march": "from Wednesday 10 March until Saturday 20 March",
        "march 10-20": "from Wednesday 10 March until Saturday 20 March",
        "28 march to 2 april": "from Sunday 28 March until Friday 2 April",
        "wednesday to friday": "from Wednesday 3 March until Friday 5 March",
        "from saturday until tuesday": "from Saturday 6 March until Tuesday 9 March",
        "in august": "from Sunday 1 August until Tuesday 31 August",
        "friday for 3 days": "from Friday 5 March until Sunday 7 March",
        "tomorrow at 8pm": "Tuesday 2 March at 8pm",
    }.items(),
)
def test_a_stretch_of_days_reads_back_from_its_words(text, days):
    found = stretches.read(text, MONDAY).value
    assert stretches.in_words(found, MONDAY.tz).replace(" 2027", "") == days
    assert stretches.read(stretches.in_words(found, MONDAY.tz), MONDAY).value == found


def test_a_day_is_its_first_moment_for_a_pause_and_its_last_for_an_end():
    first, last = (edits.edge("until friday", MONDAY, is_last)[0] for is_last in (False, True))
    assert [zones.spoken(at, MONDAY.zone)[:-4] for at in (first, last)] == [
        "Fri 5 Mar 2027 00:00",
        "Fri 5 Mar 2027 23:59:59",
    ]
