"""Manual triggers and prompts, from the command line."""

import re

import pytest

from tests.support.served import refusal, said

ECHO = "def main(args):\n    return args"


@pytest.fixture(scope="module")
def device(shared_served):
    said(shared_served, "deploy", "-", "echo@v1", stdin=ECHO)
    args = '{"to": "{{ host }}", "n": "{{ count }}"}'
    flags = ["--id", "saved", "--args", args, "--default", "host=nas"]
    assert "when it is started" in said(shared_served, "schedule", "Manual", "echo@v1", *flags)
    return shared_served


def test_a_manual_trigger_takes_values_and_is_not_spent(device):
    assert re.search(r"^saved +ready +when started +echo@v1 \[takes host, count\]", said(device, "list"), re.M)
    said(device, "run-now", "saved", "--value", "host=007=x", "--values", '{"count": 2}')
    device.settled("saved")
    assert device.cli("trace", "saved")["value"] == {"to": "007=x", "n": 2}
    assert re.search(r"^saved +ok +when started", said(device, "list"), re.M)
    said(device, "pause", "saved")
    assert re.search(r"^status +paused", said(device, "show", "saved"), re.M)
    said(device, "resume", "saved")


def test_wrong_values_are_refused(device):
    assert "needs a value for count" in refusal(device, "run-now", "saved")
    assert "NAME=VALUE" in refusal(device, "run-now", "saved", "--value", "count")
    assert "two values" in refusal(device, "run-now", "saved", "--value", "count=1", "--values", '{"count": 2}')
    assert "JSON object" in refusal(device, "run-now", "saved", "--values", "[1]")


def test_a_prompt_keeps_its_terms_and_a_schedule_can_start_a_manual_trigger(device):
    terms = ["--rules", "Be brief.", "--tool", "list", "--tool", "runs", "--model", "small", "--autonomy", "Autonomous"]
    said(device, "schedule", "2d", "--id", "digest", "--prompt", "What failed?", *terms)
    stored = device.cli("show", "digest")
    wanted = {"prompt": "What failed?", "rules": "Be brief.", "tools": ["list", "runs"], "model": "small"}
    assert stored["args"].items() >= wanted.items() and stored["autonomy"] == "autonomous"

    said(device, "schedule", "2d", "--id", "starter", "--start", "saved", "--args", '{"count": 1}')
    listed = said(device, "list")
    assert "What failed? [every 2 days]" in listed and "starts saved [every 2 days]" in listed
    assert "Give one of" in device.run_cli("schedule", "2d", "echo@v1", "--prompt", "both").stderr
    assert "go with --prompt" in device.run_cli("schedule", "2d", "echo@v1", "--tool", "list").stderr


def test_a_misspelt_tool_is_refused_at_once(device):
    prompt = ("schedule", "2d", "--prompt", "Tidy up.", "--tool")
    assert re.match(r"--tool: there is no tool 'lst'\. Choose from: .*\blist\b", refusal(device, *prompt, "lst"))
    assert "no tool 'backup'" in refusal(device, *prompt, "backup")
    said(device, *prompt, "Backup", "--tool", "command_backup", "--grant", "command:backup")
    said(device, "deploy", "-", "greet@v1", stdin=f'"""Greet."""\n__any_tool__ = True\n{ECHO}')
    said(device, *prompt, "greet@v1", "--tool", "greet_v1")


def test_a_run_that_is_waited_for_decides_the_exit_code(device):
    said(
        device,
        "deploy",
        "-",
        "picky@v1",
        stdin='def main(args):\n    sleep(0.01)\n    return args["n"] or fail("no n")',
    )
    said(device, "schedule", "manual", "picky@v1", "--id", "picky", "--args", '{"n": "{{ n }}"}')
    assert "no n" in refusal(device, "run-now", "picky", "--wait", "--value", "n=")
    assert said(device, "run-now", "picky", "--wait", "--value", "n=1") == "The run of picky ended ok.\n"
