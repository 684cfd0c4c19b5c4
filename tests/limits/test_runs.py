"""Limits on what is started: how much at once, how often and how late."""

import asyncio
import contextlib
import json

import pytest

from tests.limits.refusal_probes import WORK
from tests.support.clock import FakeClock
from tests.support.rig import Rig
from tests.support.waiting import PATIENCE_S, until
from tickwell import limits
from tickwell.device import DeviceOptions
from tickwell.effects.host import host_effect
from tickwell.features.notify import services
from tickwell.features.notify.targets import Target
from tickwell.home import Home, write_private
from tickwell.operations import work
from tickwell.records import datasets
from tickwell.records.authority import PERSON
from tickwell.records.requests import Message
from tickwell.runs.effect import Input
from tickwell_spaces.errors import Refusal

pytestmark = pytest.mark.hypothesis

ECHO = """
def main(args):
    event = args["event"]
    use("any@v1").upsert_record(event["space"], event["objectId"], "notes", uuid4(), {"to": args["to"]})
"""


@pytest.mark.limit("outside_calls_max")
@pytest.mark.parametrize("name", ["outside_calls_max"])
async def test_outside_calls_past_the_limit_wait(tmp_path, limit):
    under_way, counts, release = [], [], asyncio.Event()

    async def hold(request, key):
        under_way.append(key)
        counts.append(len(under_way))
        await release.wait()
        under_way.remove(key)

    options = DeviceOptions(host_effects=[host_effect("test.hold", Input, hold)])
    rig = await Rig(Home(tmp_path / "home"), FakeClock(), options).start()
    try:
        runs = asyncio.gather(
            *(rig.run('effect("test.hold", {})', grants=["effect:test.hold"]) for _ in range(3 * limit))
        )
        await until(lambda: len(under_way) >= limit)
        assert (await rig.run("now()")).status == "ok"
        release.set()
        assert {run.status for run in await runs} == {"ok"} and max(counts) == limit
    finally:
        await rig.stop()


async def test_commands_past_the_limit_wait(rig, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "commands_running_max", 1)
    await rig.restart()
    argv = ["/bin/sh", "-c", "mkdir alone && sleep 0.05 && rmdir alone"]
    write_private(rig.home.commands_file, f"[job]\nargv = {json.dumps(argv)}\ncwd = {json.dumps(str(tmp_path))}")
    source = 'use("command@v1").main({"name": "job"})'
    assert {
        run.status for run in await asyncio.gather(*(rig.run(source, grants=["command:job"]) for _ in range(4)))
    } == {"ok"}


@pytest.mark.limit("unasked_turn_seconds")
@pytest.mark.parametrize(("past", "turns"), [(-1, 1), (1, 0)])
async def test_an_agents_message_gets_a_turn_only_while_it_is_fresh(rig, past, turns):
    def post(tx):
        tx.now -= limits.unasked_turn_seconds + past
        rig.device.writer.post(
            tx, PERSON, rig.space, rig.chat, Message(text="Done", agent={"name": "trigger:job"}), "late"
        )

    await rig.device.store.write(post)
    await rig.settle()
    assert len(await rig.query(datasets.OTHER_RUNS)) == turns


@pytest.mark.limit("work_attempts_default")
async def test_work_that_names_no_attempts_gets_the_default(rig):
    await rig.deploy("bad@v1", WORK.replace("return i", 'fail("no")'))
    work_id = await rig.enqueue(work.Enqueue(program="bad@v1", intent={}))
    for _ in range(2 * limits.work_attempts_default):
        await rig.advance(3_600)
    assert (await rig.act(work.work_state, work_id)).status == "failed"
    assert len(await rig.query(datasets.LEDGER)) == 1 + limits.work_attempts_default


@pytest.mark.limit("queued_runs_max")
@pytest.mark.parametrize("name", ["queued_runs_max"])
async def test_a_full_queue_skips_and_names_the_limit(rig, limit):
    await rig.deploy("slow@v1", "def main(args):\n    sleep(86400)")
    await rig.upsert({"job": {"kind": "cron", "spec": {"every_s": 1}, "program": "slow@v1", "overlap": "queue"}})
    for _ in range(limit + 2):
        await rig.advance(1)
    runs = await rig.runs("job")
    assert sum(run["status"] == "queued" for run in runs) == limit
    assert [run["error"] for run in runs if run["status"] == "skipped"] == [
        f"{limit:,} runs of it were queued already."
    ]


@pytest.mark.limit("commands_running_max")
async def test_a_restart_spends_no_command_that_was_still_waiting_for_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "commands_running_max", 2)
    rig, begun = await Rig(Home(tmp_path / "home"), FakeClock()).start(), tmp_path / "begun"

    def declare(then):
        argv = json.dumps(["/bin/sh", "-c", f'echo >> "$0"; {then}', str(begun)])
        write_private(rig.home.commands_file, f"[job]\nargv = {argv}\n")

    try:
        declare("sleep 600")
        await rig.deploy("job@v1", 'def main(args):\n    use("command@v1").run("job")')
        await rig.upsert({name: rig.reminder("", 0, program="job@v1", grants=["command:job"]) for name in "abcde"})
        await until(lambda: begun.exists() and begun.read_text() == "\n\n")
        await rig.stop()
        declare("true")
        await rig.restart()
        statuses = sorted(run["status"] for run in await rig.query(datasets.TRIGGER_RUNS))
        assert (statuses, begun.read_text()) == (["interrupted"] * 2 + ["ok"] * 3, "\n" * 5)
    finally:
        await rig.stop()


@pytest.mark.limit("notify_sends_max")
async def test_sends_to_a_silent_target_past_the_limit_wait(device, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(limits, "notify_seconds", PATIENCE_S)
    held, release = [], asyncio.Event()

    async def hold(reader, writer):
        held.append(await reader.readuntil(b"}"))
        await release.wait()
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(hold, "127.0.0.1", 0) as server:
        url = f"json://127.0.0.1:{server.sockets[0].getsockname()[1]}/?rto={PATIENCE_S}"
        await device.call("/v1/notify/targets", {"url": url})
        names = [f"pill{n}" for n in range(limits.notify_sends_max + 4)]
        await device.upsert({name: device.reminder(name, 0) for name in names})
        await until(lambda: len(held) >= limits.notify_sends_max)
        assert (await device.run("[now() for _ in range(50)]")).status == "ok"  # The others have had time to connect.
        at_once = len(held)
        release.set()
        await device.settle()
    assert (at_once, len(held)) == (limits.notify_sends_max, len(names))


@pytest.mark.limit("notify_seconds")
async def test_a_silent_notification_service_is_given_up_on(skip_time, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(limits, "notify_seconds", 10 * PATIENCE_S)  # Or real time alone would pass the test.
    connections = []
    async with await asyncio.start_server(lambda _, writer: connections.append(writer), "127.0.0.1", 0) as server:
        url = f"json://127.0.0.1:{server.sockets[0].getsockname()[1]}/?rto={limits.notify_seconds}"
        sending = asyncio.ensure_future(services.send(Target("id", "phone", url, False), "Title", "Text"))
        with contextlib.closing((await until(lambda: connections))[0]):
            skip_time(limits.notify_seconds)
            await until(sending.done)
    with pytest.raises(Refusal, match=f"did not answer within {limits.notify_seconds} s") as refused:
        sending.result()
    assert refused.value.code == "notify.failed"


@pytest.mark.limit("feedback_path_max")
@pytest.mark.parametrize(("spare", "is_seen"), [(1, True), (0, False)])
async def test_a_loop_that_outgrows_the_remembered_path_is_ended_by_its_depth(rig, monkeypatch, spare, is_seen):
    """Two triggers answer each other. The path shows a loop only if it can hold one run more than they are allowed."""
    allowed = 2 * limits.feedback_rounds_max
    monkeypatch.setattr(limits, "feedback_path_max", allowed + spare)
    monkeypatch.setattr(limits, "chain_depth_max", 2 * allowed)
    await rig.deploy("echo@v1", ECHO)
    spec = {"dataset": "notes", "objectId": rig.anchor}
    await rig.upsert(
        {
            name: {"kind": "event", "spec": spec | {"filter": {"to": name}}, "program": "echo@v1", "args": {"to": to}}
            for name, to in ("ab", "ba")
        }
    )
    await rig.upsert({"first": {"to": "a"}}, "notes")
    await rig.settle()
    answers = len(await rig.query("notes")) - 1
    assert answers == (allowed if is_seen else limits.chain_depth_max + 1)  # The first has a depth of 0.
