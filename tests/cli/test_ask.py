"""Talking to bao from the command line."""

import re

from tests.support.provider import calls, hangs, provider, says
from tests.support.served import refusal, said


def test_ask_prints_the_answer_in_the_askers_zone(shared_served):
    answer = said(shared_served, "ask", "remind", "me", "tomorrow at 9am", "to stretch", "--tz", "Asia/Tokyo")
    assert "09:00 JST" in answer
    found = shared_served.cli("ask", "list")
    assert found["reply"]["replyToMessageId"] == found["id"] and "stretch" in found["reply"]["text"]


def test_with_answers_off_ask_sends_nothing(shared_served):
    device, before = shared_served, shared_served.said()
    assert "on or off" in refusal(device, "settings", "answer-chat", "5m")
    assert re.fullmatch(r"answer-chat +off\n", said(device, "settings", "answer-chat", " OFF"))
    assert "answer-chat on" in refusal(device, "ask", "list") and device.said() == before
    assert device.cli("settings", "answer-chat", "default")["answerChat"] is True


def test_a_slow_model_times_out_a_card_is_printed_and_usage_is_shown(served):
    with provider("openai") as model:
        served.call("PUT", "/v1/model", model.choice)
        model.script(hangs(says("Late.", usage=(1200, 7))), calls("remind", when="every day at 9am", text="tea"))
        assert "no answer after" in refusal(served, "ask", "hello", "--timeout", "0.2s")
        model.release()
        assert re.search(r"tea.*tickwell approve \w+", said(served, "ask", "tea daily"), re.S)
    [line] = [line for line in said(served, "runs").splitlines() if "1 model call, 1,200 tokens in, 7 out" in line]
    assert re.search(r"^model +1 model call, 1,200 tokens in", said(served, "trace", line.split()[0]), re.M)


def test_ask_says_at_once_that_the_active_device_is_away(make_served):
    laptop, server = make_served("--sync-listen", "127.0.0.1:0").start(), make_served()
    said(server, "join", laptop.cli("invite")["invite"], "--name", "nas", "--active")
    laptop.stop()
    done = laptop.start().run_cli("ask", "list")
    assert done.returncode == 0 and "nas, which answers the chat, is away" in done.stderr
    assert laptop.said() == ["list"]
