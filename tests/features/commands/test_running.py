import json
import os
import sys
import time

import psutil
import pytest

from tests.support.waiting import until, wait_for
from tickwell import limits
from tickwell.home import write_private
from tickwell.operations import work

FAMILY = """
import os, signal, sys
if child := os.fork():
    os.write(2, b"so far")
    open(sys.argv[1] + "~", "w").write(f"{os.getpid()} {child}")
    os.rename(sys.argv[1] + "~", sys.argv[1])
    if sys.argv[2] == "leave":
        os._exit(0)
else:
    os.closerange(1, 3)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.alarm(60)
signal.pause()
"""


def declare(home, script, *words, more=""):
    """The command `job`, beside a wrong one that must not block it."""
    argv = json.dumps([sys.executable, "-S", "-c", script, *map(str, words)])
    write_private(home / "commands.toml", f"[wrong]\nargv = 1\n[job]\nargv = {argv}\n{more}")


async def run(rig, expression, grants=("command:job",), **options):
    return await rig.run(f'command = use("command@v1")\n{expression}', grants=[*grants], **options)


async def value(rig, expression):
    done = await run(rig, expression)
    assert done.status == "ok", done.result.error
    return json.loads(done.result.value)


def are_gone(pids):
    try:
        return all(psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE for pid in pids if psutil.pid_exists(pid))
    except psutil.NoSuchProcess:
        return False


async def test_a_command_gets_its_words_a_key_and_little_else(rig, monkeypatch, tmp_path):
    monkeypatch.setenv("TICKWELL_TOKEN", "not for commands")
    monkeypatch.setenv("TICKWELL_PASSPHRASE", "not for commands")
    script = "import json, os, sys; print(json.dumps([sys.argv[1:], sys.stdin.read(), os.getcwd(), dict(os.environ)]))"
    declare(rig.home.path, script, "{text}", more=f'args.text = {{}}\nenv.MODE = "dry"\ncwd = "{tmp_path}"')
    both = await value(rig, '[command.run("job", {"text": "a b; $HOME *"}) for _ in range(2)]')
    (*seen, env), (*_, second) = (json.loads(done.pop("stdout")) for done in both)
    assert both[0] == {"exitCode": 0, "stderr": "", "truncated": False}
    assert (seen, env["MODE"]) == ([["a b; $HOME *"], "", str(tmp_path)], "dry")
    assert "not for commands" not in env.values()
    assert env["TICKWELL_IDEMPOTENCY_KEY"] != second["TICKWELL_IDEMPOTENCY_KEY"]


async def test_nothing_starts_without_the_grant_or_a_declaration(rig, tmp_path):
    assert "command.unknown" in (await run(rig, 'command.run("job")')).result.error
    declare(rig.home.path, "import sys; open(sys.argv[1], 'w')", started := tmp_path / "started")
    assert "needs the grant command:job" in (await run(rig, 'command.run("job")', ["command:other"])).result.error
    assert not started.exists()
    await value(rig, 'command.run("job")')
    assert started.exists()


async def test_a_failing_exit_fails_run_and_is_a_value_for_try_run(rig):
    declare(rig.home.path, "import os; os.write(2, b'no table \\xff'); os._exit(3)")
    assert "command.failed: job exited with 3. no table \ufffd" in (await run(rig, 'command.run("job")')).result.error
    tried = await value(rig, 'command.try_run("job")')
    assert (tried["ok"], tried["value"]["exitCode"]) == (False, 3)


@pytest.mark.limit("command_output_bytes_max")
async def test_long_output_keeps_the_start_of_stdout_and_the_end_of_stderr(rig):
    declare(rig.home.path, "import sys\nfor to in sys.stdout, sys.stderr: to.write('<' + '\\1' * 5_000_000 + '>')")
    done, filling = await value(rig, 'command.run("job")'), "\1" * (limits.command_output_bytes_max - 1)
    assert done == {"exitCode": 0, "stdout": "<" + filling, "stderr": filling + ">", "truncated": True}


@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [("deadline", "error", "printed: so far"), ("cancel", "cancelled", "cancelled"), ("leave", "ok", "")],
)
async def test_the_whole_process_group_ends_with_the_command(rig, tmp_path, ending, status, cause):
    declare(rig.home.path, FAMILY, file := tmp_path / "pids", ending, more="timeout_s = 5")
    started = await run(rig, 'command.run("job")', wait=False)
    await until(file.exists)
    if ending == "cancel":
        await rig.cancel_run(started.id)
    elif ending == "deadline":
        await rig.clock.advance(5)
    await until(lambda: are_gone(map(int, file.read_text().split())))
    await until(lambda: rig.query("agent_runs", filter={"id": started.id, "status": status}))
    assert cause in ((await rig.device.engine.load(started.id)).result.error or "")


async def test_closing_the_device_ends_its_commands_and_they_are_not_started_again(rig, tmp_path):
    declare(rig.home.path, FAMILY, file := tmp_path / "pids", "stay")
    started = await run(rig, 'command.run("job")', wait=False)
    await until(file.exists)
    pids = file.read_text()
    await rig.restart()
    await until(lambda: are_gone(map(int, pids.split())))
    assert ((await rig.device.engine.load(started.id)).status, file.read_text()) == ("interrupted", pids)


async def test_a_command_may_outlast_the_usual_claim_on_durable_work(rig, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    script = "import sys; open(sys.argv[1] + '.log', 'a').write('begun'); open(sys.argv[1]).read()"
    declare(rig.home.path, script, gate, more=f"timeout_s = {2 * limits.work_claim_seconds}")
    source = 'parse_intent = str\nacquire = lambda *_: use("command@v1").run("job")\ncommit = lambda *_: None'
    await rig.deploy("long@v1", source)
    request = work.Enqueue.parse({"program": "long@v1", "intent": None, "grants": ["command:job"], "attempts": 1})
    work_id = await rig.enqueue(request)
    await until(gate.with_suffix(".log").exists)
    await rig.upsert({"later": rig.reminder("later", limits.work_claim_seconds + 1)})
    await rig.clock.advance(limits.work_claim_seconds + 1)
    await until(lambda: rig.query("agent_triggers", filter={"lastStatus": "ok"}))
    assert (await rig.act(work.work_state, work_id)).status == "pending"
    gate.write_text("")
    assert (await rig.act(work.settled, work_id)).status == "completed"


def test_a_trigger_runs_a_script_with_no_program_of_its_own_and_none_outlives_a_killed_device(served, tmp_path):
    script = "import sys; open('/dev/stderr', 'w'); open(sys.argv[1], 'a').write(sys.argv[2])"
    declare(served.home, script, file := tmp_path / "days", "{days}", more='args.days.type = "integer"')
    terms = {"program": "command@v1", "args": {"name": "job", "args": {"days": 7}}, "grants": ["command:job"]}
    served.upsert({"backfill": {"kind": "once", "spec": {"at": time.time()}} | terms})
    served.settled("backfill")
    assert file.read_text() == "7"

    declare(served.home, FAMILY, file := tmp_path / "pids", "stay")
    served.upsert({"long": {"kind": "once", "spec": {"at": time.time()}} | terms | {"args": {"name": "job"}}})
    wait_for(file.exists)
    served.kill()
    wait_for(lambda: are_gone(map(int, file.read_text().split())))
