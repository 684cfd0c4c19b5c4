"""Time phrases, schedules, sentences and lengths: mistyped, typed differently, and written from a known meaning."""

from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutating import ODD_TEXTS, respaced, retyped
from tests.support.clock import instant
from tests.support.generating import seeded
from tests.times.test_phrases import CASES, SPELLINGS, WEDNESDAY
from tests.times.test_recurring import CALENDARS, LINES, REFUSED
from tests.times.test_sentences import SPLITS
from tickwell import limits
from tickwell.times import cron, durations, edits, stretches, zones
from tickwell.times import reader as reading
from tickwell.times.schedules import Schedule
from tickwell.times.sentences import splitting
from tickwell.times.speaker import Speaker
from tickwell.times.words import WEEKDAYS
from tickwell_spaces.errors import BadInput

TZ, NOW = "America/New_York", instant(WEDNESDAY)
ZONES = st.sampled_from([TZ, "UTC", "Australia/Lord_Howe", "Pacific/Kiritimati", "Asia/Kathmandu", "-12"])
STRETCHES = [
    "tomorrow",
    "10 to 20 march",
    "from monday until friday",
    "next week",
    "for 2 weeks",
    "friday evening",
    "9am",
]
MOVES = ["an hour later", "30 minutes earlier", "5pm", "friday", "every other monday", "back 2 days"]
WEEKDAYS_AT_9 = Schedule({"cron": "0 9 * * 1-5", "tz": TZ})
CRONS = [*LINES.values(), "@daily", "0 9 L jan-mar *", "*/5 0 9 ? * fri#2,5L"]


def split(text):
    return [
        (reading.read(when, Speaker(NOW, TZ)).value, said.lower().split()) for when, said, _ in splitting.split(text)
    ]


def once(text, tz=TZ):
    return reading.instant(text, Speaker(NOW, tz))[0]


def upcoming(text, tz=TZ, after=NOW, count=3):
    return reading.upcoming(reading.schedule(text, Speaker(after, tz))[0], after, count)


READERS = {
    "once": (
        once,
        [*(case["text"] for case in CASES), *(text for texts in SPELLINGS.values() for text in texts)],
    ),
    "recurring": (upcoming, [*LINES, *CALENDARS, *REFUSED, *CRONS]),
    "cron": (lambda text: cron.parse(text, TZ).after(NOW), CRONS),
    "length": (durations.seconds, ["90s", "1h 30m", "half an hour", "1.5 days", "a week and 1 day", "2,5 h"]),
    "zone": (zones.canonical, ["Europe/Berlin", "America/New York", "UTC", "+05:30", "utc-3", "Z"]),
    "sentence": (split, list(SPLITS)),
    "stretch": (lambda text: stretches.read(text, Speaker(NOW, TZ)).value, STRETCHES),
    "move": (lambda text: edits.moved(text, NOW + 86_400, Speaker(NOW, TZ)).value, MOVES),
    "move a repeat": (lambda text: edits.moved(text, WEEKDAYS_AT_9, Speaker(NOW, TZ)).value, MOVES),
}
each_reader = pytest.mark.parametrize("reader", READERS)


def outcome(read, text):
    """The value, or None for a refusal, which must be fit to show."""
    try:
        return read(text)
    except BadInput as refusal:
        assert refusal.code.startswith("time.") and len(refusal.message) < 500
        assert refusal.message.isprintable()
        return None


@each_reader
@seeded(80)
@given(data=st.data())
def test_a_mistyped_text_is_read_or_clearly_refused(reader, data):
    read, samples = READERS[reader]
    outcome(read, data.draw(retyped(samples)))


@each_reader
@seeded(40)
@given(data=st.data())
def test_case_spacing_and_line_ends_change_nothing(reader, data):
    read, samples = READERS[reader]
    text = data.draw(st.sampled_from(samples))
    assert outcome(read, data.draw(respaced(text))) == outcome(read, text)


@each_reader
@seeded(8)
@given(data=st.data())
def test_a_long_run_of_one_word_is_no_trouble(reader, data):
    """A pattern that backtracks would not come back from one of these."""
    read, samples = READERS[reader]
    text = data.draw(st.sampled_from(samples))
    word = data.draw(st.sampled_from([*text.split(" "), *ODD_TEXTS])) + data.draw(st.sampled_from([" ", "", ","]))
    for size in (limits.phrase_chars_max - len(text) - 2, limits.chat_text_chars_max):
        run = word * (size // max(len(word), 1))
        outcome(read, f"{run} {text}")
        outcome(read, f"{text} {run}!")


CLOCKS = st.sampled_from(["%H:%M", "at %H:%M:00", "%I:%M%p", "at %-I:%M %p", "%-I.%M%p"])
DAYS = st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%-d %B %Y", "%b %-d, %Y", "%A %-d %b %Y", "on the %-d of %B %Y"])
MOMENTS = st.datetimes(datetime(2028, 1, 1), datetime(2400, 1, 1))  # noqa: DTZ001


@seeded(100)
@given(MOMENTS, st.tuples(DAYS, CLOCKS).flatmap(st.permutations), ZONES)
def test_a_written_date_and_time_reads_back_as_itself(moment, formats, tz):
    moment = moment.replace(second=0, microsecond=0, tzinfo=zones.zone(tz))
    at = outcome(lambda text: once(text, tz), moment.strftime(" ".join(formats)))
    first, second = (moment.replace(fold=fold).timestamp() for fold in (0, 1))
    assert at == (first if first == second else None)


@seeded(60)
@given(st.integers(1, 99 * 86_400))
def test_a_length_reads_back_as_it_is_shown(seconds):
    shown = zones.length(seconds)
    assert zones.length(durations.seconds(shown)) == shown
    assert durations.seconds(f"{seconds // 3_600}h{seconds // 60 % 60}m{seconds % 60}s") == seconds


@seeded(40)
@given(st.lists(st.integers(0, 6), min_size=1, unique=True), MOMENTS, CLOCKS, ZONES)
def test_a_written_schedule_fires_on_its_days_at_its_time(days, moment, clock, tz):
    text = f"every {' and '.join(WEEKDAYS[day] for day in days)} {moment.strftime(clock)}"
    zone, start = zones.zone(tz), moment.replace(year=2030, month=6, day=2, second=0, microsecond=0)
    after = start.replace(tzinfo=zone).timestamp()
    fires = upcoming(text, tz, after, len(days))
    week = [start + timedelta(days=ahead) for ahead in range(1, 8)]
    assert fires == [day.replace(tzinfo=zone).timestamp() for day in week if day.weekday() in days]
