"""Agents' chat messages expire only if asked to, and nothing is said twice because of it."""

import pytest

from tests.retention.aging import DAY, HOUR, age, arrive, held, keep
from tests.support.served import refusal, said
from tickwell import limits
from tickwell.records import datasets, settings
from tickwell_spaces import chat
from tickwell_spaces.record import Dataset


def messages(rig):
    return Dataset(rig.space, rig.chat, chat.MESSAGES)


async def test_it_is_off_until_set_spares_people_and_can_be_switched_off_again(rig):
    await rig.upsert({"old": rig.reminder("old", 0)})
    assert await rig.ask("help")
    await age(rig, 60)
    assert len(await rig.said()) == 3

    await keep(rig, keepChatS=7 * DAY)
    await rig.upsert({"new": rig.reminder("new", 0)})
    await rig.advance(1)
    await age(rig, 6)
    assert await rig.said() == ["help", "new"]

    await keep(rig, keepChatS=None)
    await age(rig, 60)
    assert await rig.said() == ["help", "new"]


async def test_a_peer_brings_back_no_message_and_no_second_answer(rig):
    await rig.upsert({"pill": rig.reminder("pill", 0)})
    await rig.tell("backup done", agent={"name": "trigger:backup"})
    await rig.ask("help")
    before = await held(rig, messages(rig))
    await keep(rig, keepChatS=DAY)
    await age(rig, 31)
    assert (await rig.said(), len(await rig.query(datasets.ANSWERED))) == (["help"], 1)

    await arrive(rig, messages(rig), *before)  # Without the marks.
    await rig.advance(1)
    assert (sorted(await rig.said()), await rig.query("agent_runs")) == (["backup done", "help"], [])
    await age(rig, 1)
    assert (await rig.said(), len(await rig.query(datasets.ANSWERED))) == (["help"], 1)


def test_a_message_is_too_old_for_a_turn_by_the_time_that_it_can_expire():
    assert limits.unasked_turn_seconds <= settings.KEPT_MIN_S


async def test_a_message_stays_while_a_retry_could_post_it_again(rig):
    await keep(rig, keepChatS=HOUR)
    await rig.deploy("job@v1", 'def main(args):\n    use("chat@v1").say("hello")\n    fail("no luck")')
    retry = {"attempts": 2, "backoffS": 2 * DAY, "maxBackoffS": 2 * DAY}
    await rig.upsert({"job": rig.reminder("", 0, program="job@v1", retry=retry)})
    await rig.settle()
    first = await rig.query(chat.MESSAGES)
    await age(rig, 1)
    await rig.advance(DAY + 1)
    assert (await rig.statuses("job"), len(first)) == (["error", "error"], 1)
    assert await rig.query(chat.MESSAGES) in (first, [])  # The hourly sweep may have come since.
    await age(rig, 0)
    assert await rig.said() == []


@pytest.mark.parametrize("off", ["off", "default"])
def test_the_command_line_sets_it_and_switches_it_off(shared_served, off):
    assert said(shared_served, "settings", "keep-chat").split() == ["keep-chat", "off"]
    assert shared_served.cli("settings", "keep-chat", "90d")["keepChatS"] == 90 * DAY
    assert "keep-chat must be at least 1 h" in refusal(shared_served, "settings", "keep-chat", "5m")
    assert shared_served.cli("settings", "keep-chat", off)["keepChatS"] is None
