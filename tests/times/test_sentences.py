"""Sentences that hold a time and a text. The cases, here and in sentences.jsonl, are model-labelled.

In that file, `keeps` and `drops` are whole words of the text, and `assumed` requires a note.
"""

import json
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.clock import instant
from tests.support.generating import seeded
from tests.times.test_phrases import CASES, SPELLINGS, WEDNESDAY
from tests.times.test_recurring import CALENDARS, LINES, REFUSED
from tickwell import limits
from tickwell.times import reader, zones
from tickwell.times.sentences import splitting
from tickwell.times.speaker import Speaker
from tickwell_spaces.errors import BadInput

ZONE = "America/New_York"
SENTENCES = [json.loads(line) for line in Path(__file__).with_name("sentences.jsonl").read_text().splitlines()]


def meaning(when, now=WEDNESDAY, zone=ZONE):
    return reader.read(when, Speaker(instant(now), zone)).value


def split(text, now=WEDNESDAY, zone=ZONE):
    """The one reminder's phrase and text, if that phrase can be read."""
    [(when, said, _)] = splitting.split(text)
    meaning(when, now, zone)
    return when, said


@pytest.mark.parametrize("case", SENTENCES, ids=lambda case: case["say"])
def test_a_listed_sentence_gives_its_times_and_its_text_or_is_asked_about(case):
    [request], now = splitting.split(case["say"]), instant(case["now"])
    speaker = Speaker(now, case["tz"], subject=request.text)
    if case["next"] == "ask":
        with pytest.raises(BadInput) as asked:
            reader.read(request.when, speaker)
        assert len([reader.read(choice, speaker) for choice in asked.value.details["choices"]]) > 1
        return
    reading, words = reader.read(request.when, speaker), request.text.lower().split()
    times = [datetime.fromtimestamp(at, zones.zone(case["tz"])) for at in reader.upcoming(reading.value, now, 4)]
    assert [time.isoformat() for time in times] == case["next"]
    assert {*case["keeps"]} <= {*words} and not {*case["drops"]} & {*words}
    assert request.assumed + reading.assumed or not case["assumed"]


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
    "20 minute walk at 5pm": ("at 5pm", "20 minute walk"),
    "remind me at 5pm to call Bob tomorrow": ("at 5pm tomorrow", "call Bob"),
    "remind me at 9am to take the pill every day with food": ("at 9am every day", "take the pill with food"),
    "remind me at 9am about the pill every day": ("at 9am every day", "the pill"),
    "remind me to call Bob on wendsday at 5pm": ("on wendsday at 5pm", "call Bob"),
    "remind me to pay on the twenty sixth at 5pm": ("on the twenty sixth at 5pm", "pay"),
    "remind me tomorrow about the party at 5pm": ("tomorrow at 5pm", "the party"),
    "remind me tomorrow to book a table for 7pm": ("tomorrow", "book a table for 7pm"),
    "remind me an hour before my 5pm meeting": ("an hour before 5pm", "my 5pm meeting"),
    "dentist at 3pm on friday, remind me an hour before": ("at 3pm on friday an hour before", "dentist"),
    "remind me at 3pm to leave 10 minutes early": ("at 3pm", "leave 10 minutes early"),
    "remind me about tomorrow's meeting at 10": ("tomorrow's at 10", "tomorrow's meeting"),
    "set a reminder to pay the rent for tomorrow morning": ("tomorrow morning", "pay the rent"),
    "set a reminder for 20 minutes to check the oven": ("for 20 minutes", "check the oven"),
    "every day at 9am for 20 minutes meditate": ("every day at 9am", "for 20 minutes meditate"),
    "every day at 9am take the pills for 10 days": ("every day at 9am for 10 days", "take the pills"),
    "every day at 9am do squats 3 times": ("every day at 9am", "do squats 3 times"),
    "take my pill with dinner every day": ("with dinner every day", "take my pill with dinner"),
    "look at 3 flats tomorrow": ("tomorrow", "look at 3 flats"),
    "meet at 10 Downing Street tomorrow at 4": ("tomorrow at 4", "meet at 10 Downing Street"),
    "5pm central heating on": ("5pm", "central heating on"),
    "buy christmas presents on friday": ("on friday", "buy christmas presents"),
    "8am sun call mum": ("8am sun", "call mum"),
    'watch "friday night lights" (tomorrow at 8pm)': ("tomorrow at 8pm", 'watch "friday night lights"'),
    "remind me tomorrow to say thanks": ("tomorrow", "say thanks"),
    "set a daily reminder at 8am to stretch": ("daily at 8am", "stretch"),
    "weekly reminder: bins": ("weekly", "bins"),
    "set a 10-minute timer for the pasta": ("10-minute", "the pasta"),
    "set a recurring reminder for monday at 9 to call": ("every monday at 9", "call"),
    "remind me tomorrow to send a payment reminder": ("tomorrow", "send a payment reminder"),
    "hey Ada, remind me before 5pm to call": ("5pm", "call"),
    "flight on friday at 6am, remind me two hours earlier": ("on friday at 6am two hours earlier", "flight"),
    "christmas is on december 25th": ("on december 25th", "christmas is on december 25th"),
    "hand in the essay mon@3pm": ("mon@3pm", "hand in the essay"),
    "mail ann@3com.com at 5pm": ("at 5pm", "mail ann@3com.com"),
    "um remind me every uh monday at 5 to, uh, call": ("every monday at 5", "call"),
    'at 5pm say "well um no"': ("at 5pm", 'say "well um no"'),
    "yeah so remind me tomorrow to call": ("tomorrow", "call"),
    "ok google i was wondering if you could remind me tomorrow to call": ("tomorrow", "call"),
    "turn right remind me at 5pm": ("at 5pm", "turn right"),
    "remind me tomorrow at 3 no wait 4 to call": ("tomorrow at 4", "call"),
    "remind me on friday, sorry, I mean saturday to mow": ("on saturday", "mow"),
    "tomorrow before 5 call the bank": ("tomorrow before 5", "call the bank"),
    "at 5pm no 7 bus": ("at 5pm", "no 7 bus"),
    "remind me early tomorrow morning to fish": ("tomorrow morning", "fish"),
    "remind me to work late tomorrow": ("tomorrow", "work late"),
    "tomorrow buy a m&s card": ("tomorrow", "buy a m&s card"),
    "watch monday night football at 8pm": ("at 8pm", "watch monday night football"),
    "meet Sam at 5 guys tomorrow at noon": ("tomorrow at noon", "meet Sam at 5 guys"),
    "call Bob at 555 1234 tomorrow": ("tomorrow", "call Bob at 555 1234"),
    "remind me at 4 to tell Jen the party is on saturday": ("at 4", "tell Jen the party is on saturday"),
    "remind me tomorrow to move the meeting from 2 to 4": ("tomorrow", "move the meeting from 2 to 4"),
    "pick up the suit friday after 5": ("friday after 5", "pick up the suit"),
    "remind me after 5 to call": ("after 5", "call"),
    "tomorrow look after 3 kids": ("tomorrow", "look after 3 kids"),
    "stretch at 3 o clock": ("at 3 o clock", "stretch"),
    "put a reminder in for friday to get paid": ("friday", "get paid"),
    "0 9 * * 1-5 standup": ("0 9 * * 1-5", "standup"),
    "remind me in 5 minutes": ("in 5 minutes", splitting.NO_TEXT),
}


@pytest.mark.parametrize(("text", "parts"), SPLITS.items())
def test_a_sentence_gives_its_time_and_its_text(text, parts):
    assert split(text) == parts


@pytest.mark.parametrize(
    ("text", "words"),
    {
        "in three weeks from tomorrow": "Thursday 25 March 2027 at 9am",
        "on march 10 and 12": "every year on the 10th and 12th of March at 9am, until 12 March 2027",
        "every 21st and 31st of december": "every year on the 21st and 31st of December at 9am",
        "each month at the end": "every month on the last day at 9am",
        "the 2nd to the last friday of each month": "every month on the second to last Friday at 9am",
        "every 4 weekends": "every 4 weeks on Saturday and Sunday at 9am, starting 6 March 2027",
        "at 11 p m tomorrow": "Thursday 4 March 2027 at 11pm",
        "at six a m on friday": "Friday 5 March 2027 at 6am",
        "tomorrow at oh six hundred": "Thursday 4 March 2027 at 6am",
        "tomorrow at eighteen hundred hours": "Thursday 4 March 2027 at 6pm",
        "tomorrow before 5": "Thursday 4 March 2027 at 5pm",
        "on june first twenty twenty eight": "Thursday 1 June 2028 at 9am",
        "the evening of march 12": "Friday 12 March 2027 at 6pm",
        "every 20 minutes until 11pm": "every 20 minutes, until 3 March 2027 at 11pm",
        "every 10 minutes starting at 3pm until 4pm tomorrow": (
            "every 10 minutes starting 4 March 2027 at 3pm, until 4 March 2027 at 4pm"
        ),
        "daily for 3x": "every day at 9am, 3 times",
        "daily starting in april until march": "every day at 9am, starting 1 April 2027, until 31 March 2028",
    }.items(),
)
def test_no_part_of_a_time_is_left_in_the_text(text, words):
    when, said = split(f"water the plants {text}")
    assert (said, reader.in_words(reader.read(when, Speaker(instant(WEDNESDAY), ZONE)), ZONE)) == (
        "water the plants",
        words,
    )


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("remind me at 4pm that the pool closes at 7pm", "Kept 'at 7pm' as text."),
        ("send friday's report at 5pm", 'Kept "friday\'s" as text.'),
        ("call Bob at 5pm no 6pm", "Took '6pm' in place of 'at 5pm'."),
        ("call Tom at 5 or 6", "Kept 'or 6' as text."),
        ("daily standup at 9am", "Kept 'daily' as text."),
        ("tomorrow 5pn call Bob", "Kept '5pn' as text."),
        ("remind me about my 5pm meeting", "Took '5pm' as part of the time."),
    ],
)
def test_what_could_be_a_time_is_never_kept_or_taken_in_silence(text, note):
    assert splitting.split(text)[0].assumed == [note]


@pytest.mark.parametrize(
    ("text", "parts"),
    {
        "remind me at 10am to call the bank and at 3pm to call the vet": [
            ("at 10am", "call the bank"),
            ("at 3pm", "call the vet"),
        ],
        "tomorrow at 10 call the bank, at 3 the vet": [
            ("tomorrow at 10", "call the bank"),
            ("tomorrow at 3", "the vet"),
        ],
        "the bank at 10am and the vet at 3pm on friday": [
            ("on friday at 10am", "the bank"),
            ("at 3pm on friday", "the vet"),
        ],
        "at 9 tonight and 7 tomorrow morning pack": [("at 9 tonight", "pack"), ("7 tomorrow morning", "pack")],
        "mondays at 9am and fridays at 5pm standup": [("mondays at 9am", "standup"), ("fridays at 5pm", "standup")],
        "remind me in 5m to eat. Remind me in 1h to nap": [("in 5m", "eat"), ("in 1h", "nap")],
        "at 9am call Bob and book a table at 7pm": [("at 9am", "call Bob and book a table at 7pm")],
    }.items(),
)
def test_a_sentence_may_ask_for_several_reminders(text, parts):
    assert [each[:2] for each in splitting.split(text)] == parts


@pytest.mark.parametrize(("said", "minutes"), {"in an hour and 15": 75, "in 10 to 15 minutes": 10}.items())
def test_a_spoken_length_is_read_whole(said, minutes):
    when, text = split(f"remind me {said} to baste")
    assert (meaning(when) - instant(WEDNESDAY), text) == (60 * minutes, "baste")


@pytest.mark.parametrize("days", ["the last business day", "first and third tuesday"])
def test_where_a_schedule_is_needed_days_of_a_month_are_every_months(days):
    speaker = Speaker(instant(WEDNESDAY), ZONE)
    assert reader.schedule(days, speaker)[0] == meaning(f"{days} of every month")


@pytest.mark.limit("sentence_reminders_max")
def test_a_sentence_asks_for_only_so_many_reminders():
    asked = [f"remind me in {n + 1} minutes to nap" for n in range(limits.sentence_reminders_max + 1)]
    assert len(splitting.split(" and ".join(asked[:-1]))) == limits.sentence_reminders_max
    with pytest.raises(BadInput, match="at most 10 reminders"):
        splitting.split(" and ".join(asked))


@pytest.mark.limit("sentence_words_searched")
def test_a_time_is_looked_for_near_each_end():
    filler = "x " * limits.sentence_words_searched
    assert split(f"{filler[2:]}tomorrow {filler}")[0] == "tomorrow"
    with pytest.raises(BadInput, match="does not say when"):
        split(f"{filler}tomorrow {filler}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("remind me to call Bob on his birthday at 5pm", "no telling when 'his birthday'"),
        ("remind me today at 9am to wake up", "has passed"),
        ("remind me at 25:00 to call", "not a time of day"),
        ("tomorrow 9am Europe/Berln call Bob", "not a time zone"),
        ("remind me every day except 25 december to run", "tickwell skip"),
        ("remind me to run for 20 minutes", "does not say when"),
        ("buy christmas presents", "does not say when"),
        ("call 5551234567", "does not say when"),
        ("", "does not say when"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        split(text)


def test_every_known_phrase_keeps_its_meaning_before_the_text_and_is_never_misread_after_it():
    texts = [*LINES, *CALENDARS, *(text for texts in SPELLINGS.values() for text in texts)]
    known = [(text, WEDNESDAY, ZONE) for text in texts]
    for phrase, *then in known + [(case["text"], case["now"], case["tz"]) for case in CASES if case["at"]]:
        for sentence in (f"remind me {phrase} to call Bob", f"{phrase} call Bob", f"call Bob {phrase}"):
            try:
                when, text = split(sentence, *then)
            except BadInput:
                assert sentence.startswith("call"), sentence
            else:
                assert (meaning(when, *then), text) == (meaning(phrase, *then), "call Bob"), sentence


def test_a_phrase_that_is_refused_alone_is_refused_in_a_sentence():
    refused = [(case["text"], case["now"], case["tz"]) for case in CASES if not case["at"]]
    refused += [(text, WEDNESDAY, ZONE) for text in REFUSED]
    readable = ("every monday at 9am", "every day at 9am for 20 minutes")  # As a repeat, and with a length as text.
    for phrase, *then in (case for case in refused if case[0] not in readable):
        for sentence in (f"remind me {phrase} to call Bob", f"remind me to call Bob {phrase}"):
            with pytest.raises(BadInput):
                pytest.fail(f"{sentence!r} gave {split(sentence, *then)}")


@pytest.mark.parametrize("filler", ["at ", "1 ", "x", "9", " ", "to ", "\n", "monday-", "hey ", "hey yeah "])
def test_a_long_text_is_kept_whole(filler):
    text = f"say {filler * (32_000 // len(filler))} done"
    assert split(f"remind me in 5m to {text}") == ("in 5m", text)


@seeded(400)
@given(st.lists(st.sampled_from(sorted({word for text in SPLITS for word in text.split()})), max_size=9).map(" ".join))
def test_any_sentence_is_refused_or_gives_a_time_and_only_its_own_words(sentence):
    try:
        found = splitting.split(sentence)
    except BadInput as refusal:
        assert refusal.code.startswith("time.")
    else:
        for when, text, _ in found:
            assert reader.is_time(when)
            assert text == splitting.NO_TEXT or all(word in sentence for word in text.split())
