"""`check` and `test`, as processes. Only the last test has a device."""

import json

from tests.support.served import tickwell

WATCH = """state = use("state@v1")

def main(args):
    sleep(3600)
    if state.changed("price", args["price"]):
        print("changed at", now())
    return use("money@v1").show(args["price"])
"""
MONEY = 'def show(cents):\n    return format(cents / 100, ".2f")\n'


def write(folder, name, content):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder / name


def test_check_lists_each_problem_by_line_and_fails(tmp_path):
    write(tmp_path, "money@v1.star", MONEY)
    file = write(tmp_path, "a.star", 'm = use("money@v1")\ng = use("gone@v1")\nhashlib.md5(m, g)\n')
    done = tickwell("check", file)
    assert (done.returncode, done.stderr) == (1, f"{file} has 2 errors.\n")
    missing, undefined, hint = done.stdout.splitlines()
    assert missing.startswith(f"{file}:2: error: There is no program gone@v1. Put gone@v1.star beside")
    assert undefined.startswith(f"{file}:3: error: Variable `hashlib` not found")
    assert "hash@v1" in hint


def test_a_warning_does_not_fail_a_check():
    done = tickwell("check", "-", "--json", stdin="def main(args):\n    return space\n")
    reply = json.loads(done.stdout)
    assert (done.returncode, reply["ok"], [each["severity"] for each in reply["findings"]]) == (0, True, ["warning"])


def test_a_program_runs_against_given_answers(tmp_path):
    write(tmp_path, "money@v1.star", MONEY)
    answers = [{"effect": "time.now", "output": 5}, {"effect": "state.changed", "output": True}]
    flags = ["--answers", write(tmp_path, "answers.json", answers), "--args", '{"price": 250}']
    done = tickwell("test", write(tmp_path, "watch.star", WATCH), *flags, "--json")
    reply = json.loads(done.stdout)
    assert (done.returncode, reply["value"], reply["output"]) == (0, "2.50", "changed at 5\n")
    assert [entry["effect"] for entry in reply["effects"]] == ["time.sleep", "state.changed", "time.now"]


def test_an_effect_with_no_answer_fails_the_test_and_says_what_to_add():
    done = tickwell("test", "-", stdin="rand()")
    assert (done.returncode, "not answered" in done.stdout) == (1, True)
    assert 'Add {"effect": "random.float", "output": …}' in done.stderr


def test_a_saved_trace_tests_an_edit_after_its_device_has_stopped(served, tmp_path):
    source = """use("progress@v1").tick("pay", 1, 4, "early")
use("any@v1").chat_send(space, chat_id, {"text": use("money@v1").show(args["cents"])})
"""
    served.call("PUT", f"{served.base}/programs/money@v1", {"source": MONEY})
    file = write(tmp_path, "pay.star", source)
    assert served.cli("check", file) == {"ok": True, "findings": []}
    run = served.cli("run", file, "--args", '{"cents": 250}')["traceRef"]
    assert "pay 1/4: early" in served.run_cli("runs").stdout
    assert "pay 1/4: early" in served.run_cli("trace", run).stdout
    trace = write(tmp_path, "trace.json", served.cli("trace", run))
    served.kill()

    same = served.run_cli("test", file, "--trace", trace)
    assert (same.returncode, "It matches the trace." in same.stdout) == (0, True), same.stderr
    write(tmp_path, "money@v1.star", MONEY.replace(".2f", ".1f"))
    edited = served.run_cli("test", file, "--trace", trace)
    assert edited.returncode == 1
    assert edited.stderr == 'Effect 2, any.chat_send, differs: input.body.text is "2.5", and "2.50" was expected.\n'
