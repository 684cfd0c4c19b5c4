"""Reminders in whole sentences, and edits in ordinary words, from the command line."""

import json
from contextlib import closing

from tests.support.served import refusal, said, tickwell
from tests.support.terminal import Terminal

WEDNESDAY = ("--dry-run", "--now", "2027-03-03T14:10", "--tz", "America/New_York")


def read(*words):
    return json.loads(tickwell("remind", *words, *WEDNESDAY, "--json").stdout)


def test_a_dry_run_needs_no_device_and_reads_words_the_same_quoted_or_not():
    found = read("me", "to", "call", "mum", "tomorrow")
    assert (found["text"], found["repeats"], found["next"]) == ("call mum", False, ["2027-03-04T09:00:00-05:00"])
    assert len(found["assumed"]) == 1
    assert read("Remind me to call mum tomorrow") == read("tomorrow", "call mum") == found


def test_a_dry_run_gives_a_repeats_first_four_times():
    found = read("bins every other tuesday at 7pm")
    assert (found["text"], found["repeats"], found["inWords"][:19]) == ("bins", True, "every other Tuesday")
    assert found["next"] == [
        "2027-03-09T19:00:00-05:00",
        "2027-03-23T19:00:00-04:00",
        "2027-04-06T19:00:00-04:00",
        "2027-04-20T19:00:00-04:00",
    ]


def test_two_arguments_keep_a_text_that_holds_a_time():
    assert read("in 1 hour", "book the 5pm table")["text"] == "book the 5pm table"


def test_a_script_gets_a_question_as_a_failure_with_choices_that_each_work():
    done = tickwell("remind", "pay rent next friday", *WEDNESDAY, "--json")
    choices = json.loads(done.stdout)["choices"]
    assert done.returncode == 1 and all(choice in done.stderr for choice in choices)
    assert [read(choice, "pay rent")["next"][0][:10] for choice in choices] == ["2027-03-05", "2027-03-12"]


def test_a_person_at_a_terminal_answers_in_one_step():
    for words, prompt, answer, day in [
        ("pay rent next friday", "Type a number", "2", "Fri 12 Mar"),
        ("pay rent next friday", "Type a number", "saturday", "Sat 6 Mar"),
        ("me to pay rent", "When shall I remind you", "tomorrow", "Thu 4 Mar"),
    ]:
        with closing(Terminal("remind", *words.split(), *WEDNESDAY)) as terminal:
            terminal.expect(prompt + ".*: ")
            terminal.type(answer)
            assert terminal.expect(rf"{day} 2027 09:00 EST .*: pay rent")


def test_a_sentence_sets_each_of_its_reminders_or_none(shared_served):
    both = shared_served.cli("remind", "me tomorrow at 10am to call the bank and at 3pm to call the vet")
    assert (both["text"], both["more"][0]["text"], both["more"][0]["at"] - both["at"]) == (
        "call the bank",
        "call the vet",
        5 * 3_600,
    )
    assert "Friday" in refusal(shared_served, "remind", "me in 1h to pack and remind me friday midnight to fly")
    assert shared_served.query("agent_triggers", filter={"name": "pack"}) == []


def test_the_same_reminder_in_other_words_says_so(shared_served):
    first = shared_served.cli("remind", "water the fern every monday to friday at 8am")["id"]
    assert first in shared_served.cli("remind", "weekdays 08:00", "Water the fern")["warnings"][0]


def test_a_repeat_is_moved_skipped_and_paused_in_words(shared_served):
    device = shared_served
    pills = device.cli("remind", "pills daily at 8am Tokyo time")["id"]
    assert device.cli("move", pills, "an hour later")["inWords"] == "every day at 9am in Asia/Tokyo"
    due = device.cli("show", pills)["nextRunAt"]
    assert said(device, "skip", pills).startswith("Skipping ")
    assert device.cli("show", pills)["nextRunAt"] == due + 86_400
    said(device, "skip", pills, "--undo")
    assert device.cli("show", pills)["nextRunAt"] == due
    assert "(in 14 d)" in said(device, "pause", pills, "--until", "in 2 weeks")
    assert "every day at 9am in Asia/Tokyo" in said(device, "show", pills)


def test_the_default_times_are_settings(served):
    said(served, "settings", "default-time", "7:15 AM")
    said(served, "settings", "evening", "7")
    assert " 07:15 " in said(served, "remind", "me to run tomorrow")
    assert " 19:00 " in said(served, "remind", "me to run tomorrow evening", "--dry-run")
    assert (
        "run" in said(served, "list", "tomorrow")
        and said(served, "list", "the day after tomorrow") == "Nothing is due then.\n"
    )
