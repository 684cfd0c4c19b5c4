"""The commands, run as processes. Tests that need a device share one, and each has a space of its own."""

import copy
import json
import re
import shlex
import subprocess

import pytest

from tests.support.served import COMMAND, tickwell
from tests.support.waiting import PATIENCE_S, wait_for


@pytest.fixture
def device(shared_served):
    device = copy.copy(shared_served)
    device.space = device.call("POST", "/v1/spaces", {"name": "test"})["id"]
    env = device.call("GET", f"/v1/env?space={device.space}")
    device.anchor, device.chat, device.base = env["anchor"], env["chat"], f"/v1/spaces/{device.space}"
    device.call("PATCH", f"{device.base}/settings", {"answerChat": False})
    device.run_cli = lambda *args, **options: shared_served.run_cli(*args, "--space", device.space, **options)
    return device


@pytest.fixture
def say(device):
    """Returns a function that runs a command, requires it to succeed, and returns its output."""

    def say(*args, **options):
        done = device.run_cli(*args, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return say


@pytest.fixture
def fired(device):
    """Sets one reminder that has fired, `spent`, and one that has not, `coming`."""
    device.upsert({"spent": device.reminder("tea", 1), "coming": device.reminder("cake", 4e9, name="Cake")})
    return device.settled("spent")


def failure(done):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert "unexpectedly" not in done.stderr
    return done.stderr


def test_when_needs_no_device():
    args = ("when", "tomorrow", "9am", "--tz", "America/New_York", "--now", "2027-03-03T14:10")
    assert tickwell(*args).stdout == "Thu 4 Mar 2027 09:00 EST (in 18 h 50 min)\n"
    assert json.loads(tickwell(*args, "--json").stdout) == {"at": 1804168800}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["list"], "Start one with `tickwell serve`"),
        (["when", "friday midnight", "--json"], "Friday"),
        (["when", "5pm", "--now", "soon"], "--now takes a time"),
        (["serve", "--port", "0", "--sync-listen", "7002"], "HOST:PORT"),
    ],
)
def test_a_failure_without_a_device_is_one_plain_message(tmp_path, args, cause):
    assert cause in failure(tickwell(*args, home=tmp_path))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["remind", "yesterday 5pm", "tea"], "has passed"),
        (["remind", "5pm", "caf\udce9"], "not UTF-8"),
        (["show", "nothing"], "no trigger 'nothing'"),
        (["snooze", "nothing"], "no trigger 'nothing'"),
        (["prune", "--older-than", "7"], "not a length of time"),
        (["run", "nothing.star"], "nothing.star: No such file"),
        (["run", "backup"], "backup@v1"),
        (["run", "a@v1", "--args", "{"], "--args: give JSON"),
        (["deploy", "-"], "Standard input has no name"),
        (["trace", "a/b"], "no run"),
    ],
)
def test_a_failure_with_a_device_is_one_plain_message(device, args, cause):
    assert cause in failure(device.run_cli(*args))


def test_env_prints_the_same_names_for_a_shell_and_as_json(device, say):
    exported = dict(shlex.split(line)[1].split("=") for line in say("env").splitlines())
    ids = {"SPACE": device.space, "ANCHOR": device.anchor, "CHAT": device.chat, "PEER": device.peer}
    assert exported == device.cli("env") == {"TICKWELL_URL": device.url, "TICKWELL_TOKEN": device.token} | ids


def test_the_home_option_wins_over_the_variable_on_either_side_of_the_command(device):
    for args in (["--home", device.home, "env"], ["env", "--home", device.home]):
        assert device.token in tickwell(*args).stdout


def test_a_reminder_is_read_back_and_arrives_in_the_chat(device, say):
    assert re.fullmatch(
        r"Set remind-\w+ for Sat 3 Apr 2094 10:00 UTC \(in .*\)\.\n", say("remind", "2094-04-03 10:00", "x")
    )
    reply = device.cli("remind", "now", "tea")
    assert reply == {"id": reply["id"], "at": device.settled(reply["id"])["spec"]["at"]}
    assert say("chat").endswith("  bao: ⏰ Reminder: tea\n")


def test_the_list_hides_spent_reminders_unless_asked(device, say, fired):
    assert re.fullmatch(r"ID +STATUS +WHEN +NAME\ncoming +pending .* Cake\n", say("list"))
    assert [trigger["id"] for trigger in device.cli("list", "--all")["triggers"]] == ["coming", "spent"]
    assert "and 1 more" in say("list", "--all", "-n", 1)


def test_a_malformed_trigger_is_listed_with_its_cause(device, say):
    device.upsert({"odd": {"kind": 5, "spec": {"at": True}}})
    assert re.search(r"\nodd +invalid_spec +- +\(kind is 5", say("list"))


def test_show_gives_the_receipt(device, say, fired):
    assert re.search(rf"(?s)\nstatus +ok\n.*\nlastRunRef +{fired['lastRunRef']}\n", say("show", "spent"))
    assert device.cli("show", "spent") == fired


def test_cancel_deletes_all_of_its_ids_or_none(device, say, fired):
    assert "no trigger 'typo'" in failure(device.run_cli("cancel", "coming", "typo"))
    assert say("cancel", "coming", "coming", "spent") == "Cancelled coming.\nDeleted spent, which had already fired.\n"
    device.upsert({"third": device.reminder("x", 4e9)})
    assert device.cli("cancel", "third") == {"recordIds": ["third"]}
    assert device.query("agent_triggers") == []


def test_snooze_moves_a_reminder_and_rearms_a_spent_one(device, say, fired):
    assert re.fullmatch(r"Moved coming to .* \(in 10 min\)\.\n", say("snooze", "coming"))
    assert device.cli("snooze", "spent", "now")["id"] == "spent"
    wait_for(lambda: device.said() == ["tea", "tea"])


def test_prune_deletes_only_what_is_spent_and_keeps_the_chat(device, say, fired):
    assert say("prune", "--older-than", "7d") == "Deleted 0 spent triggers and 0 runs.\n"
    assert say("prune", "--dry-run") == "Would delete 1 spent trigger and 1 run.\n"
    assert device.cli("prune") == {"recordIds": ["spent"], "runs": 1}
    assert ([trigger["id"] for trigger in device.query("agent_triggers")], device.said()) == (["coming"], ["tea"])


def test_a_run_is_listed_traced_and_replayed_by_its_id_or_its_triggers(device, say, fired):
    run = fired["lastRunRef"]
    assert re.fullmatch(rf"RUN +STATUS +STARTED +BY +WHAT\n{run} +ok .* spent\n", say("runs"))
    assert [each["traceRef"] for each in device.cli("runs", "spent")["runs"]] == [run]
    assert re.search(r"\neffect 1 +any.chat_send .*tea.*\n +→ ", say("trace", "spent"))
    assert device.cli("trace", run)["triggerId"] == "spent"
    assert say("replay", run).startswith("The replay matches.")
    assert device.cli("replay", "spent")["matches"] is True
    assert "has not run yet" in failure(device.run_cli("trace", "coming"))
    assert device.said() == ["tea"]


def test_a_file_with_a_byte_order_mark_and_crlf_is_run_and_deployed(device, say, tmp_path):
    file = tmp_path / "Share.star"
    file.write_bytes(b'\xef\xbb\xbfdef main(args):\r\n    print("hi")\r\n    return 6 // args["n"]\r\n')
    assert say("run", file, "--args", '{"n": 2}') == "hi\n3\n"
    done = device.run_cli("run", file, "--args", '{"n": 0}')
    assert (done.returncode, done.stdout, done.stderr[:13]) == (1, "hi\n", "Share.star:3:")
    assert say("deploy", file) == "Deployed share@v1.\n"
    assert device.cli("deploy", file, "other@v2") == {"name": "other@v2"}
    assert device.cli("run", "share@v1", "--args", '{"n": 3}', "--timeout", "1m")["value"] == 2


@pytest.mark.parametrize(("data", "cause"), [("1".encode("utf-16"), "not UTF-8"), (b"#" * 200_000, "is over")], ids=len)
def test_a_file_that_cannot_be_a_program_is_refused(device, tmp_path, data, cause):
    (tmp_path / "a.star").write_bytes(data)
    assert cause in failure(device.run_cli("run", tmp_path / "a.star"))


def test_a_script_on_standard_input_knows_its_space_and_need_not_be_awaited(device, say):
    assert json.loads(say("run", "-", stdin="[space, chat_id]")) == [device.space, device.chat]
    assert "See: tickwell trace " in say("run", "-", "--no-wait", stdin="sleep(3600)")


def test_messages_are_sent_as_words_or_on_standard_input(device, say):
    assert say("chat", "send", "hello", "there") == ""
    reply = json.loads(say("chat", "--json", "send", "-", stdin="\ufeffone\r\ntwo\r\n"))
    assert device.said() == ["hello there", "one\ntwo"]
    assert [message["id"] for message in device.cli("chat", "-n", 1)["messages"]] == reply["recordIds"]


def test_terminal_escapes_in_users_text_stay_inert(device, say):
    text = "\x1b[2J\x9b1m\u202e\x07[bold]x"
    device.upsert({"loud": device.reminder(text, 1, name=text)})
    device.settled("loud")
    for args in (["chat"], ["list", "--all"], ["show", "loud"], ["trace", "loud"]):
        assert r"\u001b[2J\u009b1m\u202e\u0007[bold]x" in say(*args)
    printed = say("show", "loud", "--json")
    assert printed.isascii()
    assert json.loads(printed)["name"] == text


def test_a_terminal_without_unicode_gets_escapes_and_valid_json(device, say):
    device.call("POST", f"{device.base}/objects/{device.chat}/chat/messages", {"text": "🍰"})
    env = {"PYTHONIOENCODING": "ascii"}
    assert say("chat", env=env).endswith("you: \\U0001f370\n")
    assert json.loads(say("chat", "--json", env=env))["messages"][0]["text"] == "🍰"


@pytest.mark.parametrize(("flags", "form"), [([], "you: {}\n"), (["--json"], '"text": "{}"')])
def test_follow_shows_the_latest_then_the_new_until_the_device_stops(served, tmp_path, flags, form):
    def send(text):
        served.call("POST", f"{served.base}/objects/{served.chat}/chat/messages", {"text": text})

    served.call("PATCH", f"{served.base}/settings", {"answerChat": False})
    send("before")
    printed, command = tmp_path / "printed", [*COMMAND, "chat", "follow", "--tz", "UTC", "--home", served.home, *flags]
    with printed.open("w") as stdout:
        follower = subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
    try:
        wait_for(lambda: form.format("before") in printed.read_text())
        send("after")
        wait_for(lambda: form.format("after") in printed.read_text())
        served.stop()
        assert "The device ended the stream" in follower.communicate(timeout=PATIENCE_S)[1]
        assert (follower.returncode, printed.read_text().count("\n")) == (1, 2)
    finally:
        follower.kill()
        follower.wait()
