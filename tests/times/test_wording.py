"""Every schedule's own wording reads back to it."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support.generating import seeded
from tests.times.test_recurring import CALENDARS, LINES
from tests.times.test_rrules import NOW, rules
from tickwell.times import reader, wording
from tickwell.times.speaker import Speaker
from tickwell_spaces.errors import BadInput

TZ = "Asia/Kolkata"  # Its clocks never change, so cron's * and its lists of every value agree.


def field(*texts):
    return st.sampled_from(texts)


CRONS = st.tuples(
    field("", "", "", "30 ", "*/20 "),
    field("0", "5", "*", "*/15", "*/7", "5,17", "0-4", "10/20"),
    field("9", "0", "*", "*/2", "9-17", "8,20", "22-2", "1,5,6,9,23"),
    field("*", "*", "1", "1,15", "30", "L", "1,L", "1-7", "*/2"),
    field("*", "*", "2", "1,7", "*/3"),
    field("*", "*", "1", "1-5", "0,6", "1-6", "2#1,2#3", "5L", "1,5L"),
).map(lambda fields: fields[0] + " ".join(fields[1:]))
PHRASES = st.tuples(
    field("every day", "every 3 days", "every other weekday", "every 3 weeks on monday and friday",
          "monthly on the 30th",
          "every 5 months on the last business day", "every 2 years on 29 february", "every 90 minutes", "every 2 days",
          "every 7 days", "every 24 hours", "every 1.5 seconds", "every 4 days except sundays"),
    field("", " at 7:45 and 18:15", " at noon", " in Europe/Berlin", " wherever I am"),
    field("", " starting 5 june", " starting tomorrow at 3pm"),
    field("", " until 1 may 2031", " for 30 months", ", 7 times", ", 1 time"),
).map("".join)  # fmt: skip


def assert_reads_back(text, viewer_tz):
    try:
        schedule, _ = reader.schedule(text, Speaker(NOW, TZ))
    except BadInput:
        assume(False)
    words = wording.of_schedule(schedule, viewer_tz)
    again, _ = reader.schedule(words, Speaker(NOW, viewer_tz or TZ, subject="dinner"))
    assert reader.upcoming(again, NOW, 40) == reader.upcoming(schedule, NOW, 40), words
    assert again.spec.get("follow") == schedule.spec.get("follow")


@seeded(400)
@given(CRONS | PHRASES | rules() | st.sampled_from([*LINES, *CALENDARS]), st.sampled_from([TZ, None]))
def test_a_schedules_wording_reads_back_to_it(text, viewer_tz):
    assert_reads_back(text, viewer_tz)


@pytest.mark.parametrize(
    ("text", "words"),
    {
        "30 7 * * 1-5": "every weekday at 7:30am",
        "*/15 9-16 * * 1-5": "every weekday, every 15 minutes from 9am to 4:45pm",
        "*/5 * * * *": "every 5 minutes by the clock",
        "0 17 L * *": "every month on the last day at 5pm",
        "0 9 3 3 *": "every year on the 3rd of March at 9am",
        "0 9 31 * *": "every month on the 31st in months that have it at 9am",
        "30 5 1-7 * 1": "30 5 1-7 * 1",
        "every other tuesday at 19:00": "every other Tuesday at 7pm, starting 9 March 2027",
        "daily at 8 for 3 days": "every day at 8am, until 6 March 2027",
        "daily at 9am in Europe/Berlin": "every day at 9am in Europe/Berlin",
        "90m": "every 90 minutes",
    }.items(),
)
def test_a_schedule_in_words(text, words):
    assert wording.of_schedule(reader.schedule(text, Speaker(NOW, TZ))[0], TZ) == words
