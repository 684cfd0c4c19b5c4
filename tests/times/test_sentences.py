"""Sentences that hold a time and a text. The cases are model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.clock import instant
from tests.support.generating import seeded
from tests.times.test_phrases import CASES, SPELLINGS, WEDNESDAY
from tests.times.test_recurring import LINES, REFUSED
from tickwell.times import phrases, recurring, sentences, zones
from tickwell_spaces.errors import BadInput

ZONE = "America/New_York"


def split(text, now=WEDNESDAY, zone=ZONE):
    return sentences.split(text, zone, instant(now))


def meaning(when, now=WEDNESDAY, zone=ZONE):
    return recurring.read(when, zone) or phrases.resolve(when, zones.zone(zone), instant(now))


SPLITS = {
    "remind me in 20 minutes to stand up": ("in 20 minutes", "stand up"),
    "Please remind me to call mum tomorrow at 9am.": ("tomorrow at 9am", "call mum"),
    "Hey bao, can you remind me to call mum at 5pm, please?": ("at 5pm", "call mum"),
    "remind me every weekday at 7:30 to take the pill": ("every weekday at 7:30", "take the pill"),
    "remind me at quarter to 5pm to leave": ("at quarter to 5pm", "leave"),
    "remind me tomorrow to call Bob at 5pm": ("tomorrow at 5pm", "call Bob"),
    "remind me every day to stretch at 9am": ("every day at 9am", "stretch"),
    "remind me in 1 minute to remind me in 1 minute to stretch": ("in 1 minute", "remind me in 1 minute to stretch"),
    "remind me at 4pm that the meeting is at 5pm": ("at 4pm", "the meeting is at 5pm"),
    "remind me at 9pm that the bins go out tomorrow": ("at 9pm", "the bins go out tomorrow"),
    "remind me at 9pm to pack for tomorrow": ("at 9pm", "pack for tomorrow"),
    "remind me at 9pm to pack for tomorrow and sleep": ("at 9pm", "pack for tomorrow and sleep"),
    "remind me tonight at 8 about the bins": ("tonight at 8", "the bins"),
    "remind me about the bins at 7pm": ("at 7pm", "the bins"),
    "remind me at 5pm to second the motion": ("at 5pm", "second the motion"),
    "remind me to turn the oven on in 20 minutes": ("in 20 minutes", "turn the oven on"),
    "remind me to check in tomorrow 9am": ("tomorrow 9am", "check in"),
    "remind me to run for 20 minutes at 5pm": ("at 5pm", "run for 20 minutes"),
    "remind me to go to room 12 on friday at 5pm": ("on friday at 5pm", "go to room 12"),
    "\ufeffREMIND ME in 5m: Buy  Milk,\r\n  and eggs.\n": ("in 5m", "Buy  Milk,\r\n  and eggs."),
    "tomorrow 9am call the dentist": ("tomorrow 9am", "call the dentist"),
    "tomorrow 9am the dentist": ("tomorrow 9am", "the dentist"),
    "tomorrow 9am: 3 eggs": ("tomorrow 9am", "3 eggs"),
    "call the dentist tomorrow 9am": ("tomorrow 9am", "call the dentist"),
    "2 eggs - tomorrow 9am": ("tomorrow 9am", "2 eggs"),
    "20m tea": ("20m", "tea"),
}


@pytest.mark.parametrize(("text", "parts"), SPLITS.items())
def test_a_sentence_gives_its_time_and_its_text(text, parts):
    assert split(text) == parts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("remind me in 2 hours and a bit to x", "more of the time"),
        ("in 2 hours or so call Bob", "more of the time"),
        ("tomorrow 9am Berlin time call Bob", "more of the time"),
        ("remind me at 5pm on Christmas Eve to call", "more of the time"),
        ("remind me to call Bob tomorrow about the party at 5pm", "could say when"),
        ("remind me at 5pm to call Bob tomorrow", "could say when"),
        ("remind me at 9am to take the pill every day", "could say when"),
        ("remind me to call Bob tommorow at 5pm", "Could not read 'tommorow"),
        ("remind me to call Bob on wendsday at 5pm", "Could not read 'wendsday"),
        ("remind me to call Bob on Christmas Eve at 5pm", "could say when"),
        ("remind me to call Bob on his birthday at 5pm", "could say when"),
        ("remind me to pay on the tenth at 5pm", "could say when"),
        ("remind me to pay on the twenty sixth at 5pm", "could say when"),
        ("remind me at 5pm to call Bob tomorrow about the lease", "could say when"),
        ("remind me at 9am to take the pill every day with food", "could say when"),
        ("remind me at 9am about the pill every day", "could say when"),
        ("20 minute walk at 5pm", "could say when"),
        ("remind me tomorrow about the party at 5pm", "Give a time of day"),
        ("Please remind me to call mum tomorrow at 9.", "9am or 9pm"),
        ("remind me at quarter to 5 to leave", "5am or 5pm"),
        ("remind me today at 9am to wake up", "has passed"),
        ("tomorrow 9am EST call Bob", "several offsets"),
        ("remind me to run for 20 minutes", "No clear time"),
        ("remind me to move the meeting to friday 3pm", "No clear time"),
        ("remind me to leave 2 hours before 5pm", "No clear time"),
        ("remind me that the meeting is at 5pm", "No clear time"),
        ("", "No clear time"),
        ("remind me in 5 minutes", "does not say what"),
        ("remind me in 5 minutes to", "does not say what"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        split(text)


def test_every_known_phrase_keeps_its_meaning_before_the_text_and_is_never_misread_after_it():
    known = [(text, WEDNESDAY, ZONE) for text in [*LINES, *(text for texts in SPELLINGS.values() for text in texts)]]
    for phrase, *then in known + [(case["text"], case["now"], case["tz"]) for case in CASES if case["at"]]:
        for sentence in (f"remind me {phrase} to call Bob", f"{phrase} call Bob", f"call Bob {phrase}"):
            try:
                when, text = split(sentence, *then)
            except BadInput:
                assert sentence.startswith("call")
            else:
                assert (meaning(when, *then), text) == (meaning(phrase, *then), "call Bob"), sentence


def test_a_phrase_that_is_refused_alone_is_refused_in_a_sentence():
    refused = [(case["text"], case["now"], case["tz"]) for case in CASES if not case["at"]]
    refused = [case for case in refused if case[0] != "every monday at 9am"]  # Refused only as a single time.
    for phrase, *then in refused + [(text, WEDNESDAY, ZONE) for text in REFUSED]:
        for sentence in (f"remind me {phrase} to call Bob", f"remind me to call Bob {phrase}"):
            with pytest.raises(BadInput):
                pytest.fail(f"{sentence!r} gave {split(sentence, *then)}")


@pytest.mark.parametrize("filler", ["at ", "1 ", "x", "9", " ", "to ", "\n", "monday-"])
def test_a_long_text_is_kept_whole(filler):
    text = f"say {filler * (32_000 // len(filler))} done"
    assert split(f"remind me in 5m to {text}") == ("in 5m", text)


@seeded(150)
@given(st.lists(st.sampled_from(sorted({word for text in SPLITS for word in text.split()})), max_size=9).map(" ".join))
def test_any_sentence_is_refused_or_gives_a_readable_time_and_its_own_words(sentence):
    try:
        when, text = split(sentence)
    except BadInput as refusal:
        assert refusal.code.startswith("time.")
    else:
        assert meaning(when)
        assert text.strip()
        assert text in sentence
