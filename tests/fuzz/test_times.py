"""Time phrases, schedules, sentences and lengths: mistyped, typed differently, and written from a known meaning."""

from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutating import ODD_TEXTS, respaced, retyped
from tests.support.clock import instant
from tests.support.generating import seeded
from tests.times.test_phrases import CASES, SPELLINGS, WEDNESDAY
from tests.times.test_recurring import LINES, REFUSED
from tests.times.test_sentences import SPLITS
from tickwell import limits
from tickwell.times import cron, durations, phrases, recurring, sentences, zones
from tickwell.times.words import WEEKDAYS
from tickwell_spaces.errors import BadInput

TZ, NOW = "America/New_York", instant(WEDNESDAY)
ZONES = st.sampled_from([TZ, "UTC", "Australia/Lord_Howe", "Pacific/Kiritimati", "Asia/Kathmandu", "-12"])
CRONS = [*LINES.values(), "@daily", "0 9 L jan-mar *", "*/5 0 9 ? * fri#2,5L"]


def split(text):
    when, said = sentences.split(text, TZ, NOW)
    return recurring.read(when, TZ) or phrases.resolve(when, zones.zone(TZ), NOW), said.lower().split()


READERS = {
    "once": (
        lambda text: phrases.resolve(text, zones.zone(TZ), NOW),
        [*(case["text"] for case in CASES), *(text for texts in SPELLINGS.values() for text in texts)],
    ),
    "recurring": (lambda text: recurring.upcoming(recurring.schedule(text, TZ), NOW, 3), [*LINES, *REFUSED, *CRONS]),
    "cron": (lambda text: cron.parse(text, TZ).after(NOW), CRONS),
    "length": (durations.seconds, ["90s", "1h 30m", "half an hour", "1.5 days", "a week and 1 day", "2,5 h"]),
    "zone": (zones.canonical, ["Europe/Berlin", "America/New York", "UTC", "+05:30", "utc-3", "Z"]),
    "sentence": (split, list(SPLITS)),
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
    at = outcome(lambda text: phrases.resolve(text, moment.tzinfo, NOW), moment.strftime(" ".join(formats)))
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
    fires = recurring.upcoming(recurring.schedule(text, tz), after, len(days))
    week = [start + timedelta(days=ahead) for ahead in range(1, 8)]
    assert fires == [day.replace(tzinfo=zone).timestamp() for day in week if day.weekday() in days]
