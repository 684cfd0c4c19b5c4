"""The journal, and what is built on it: trace, replay, sleep and resumption."""

import json

import pytest

from tests.support.waiting import until
from tickwell.runs.replay import replay

DAY = 86_400
NAP = """
c.chat_send(space, chat, {"text": "before " + str(now())})
sleep(86400)
c.chat_send(space, chat, {"text": "after " + use("word@v1").word})
now()
"""


async def replayed(rig, run_id):
    return await replay(rig.device.sandbox, await rig.device.engine.load(run_id))


async def test_every_effect_and_source_is_kept_and_a_replay_performs_nothing(rig):
    run = await rig.run('c.chat_send(space, chat, {"text": "hi"})\n[now(), rand(), uuid4(), try_effect("no.such")]')
    stored = await rig.device.engine.load(run.id)
    effects = ["any.chat_send", "time.now", "random.float", "random.uuid4", "no.such"]
    assert [entry.effect for entry in stored.journal] == effects
    assert set(stored.program.sources) == {"script.star", "agent:any@v1"}

    await rig.restart(at="2028-01-01T00:00:00")
    assert await replayed(rig, run.id) == (run.result.value, None)
    assert await rig.said() == ["hi"]


async def test_a_replay_notices_a_journal_that_does_not_fit(rig):
    run = await rig.run('c.chat_send(space, chat, {"text": str(now())})')
    await rig.device.store.write(lambda tx: tx.sql.execute("UPDATE journal SET output = '7' WHERE position = 0"))
    assert "effect 2" in (await replayed(rig, run.id)).difference


async def test_a_failed_run_replays_to_the_same_failure(rig):
    run = await rig.run("x = now()\nx // 0")
    assert (run.status, run.result.error.split(" ")[0]) == ("error", "script.star:3:")
    assert (await replayed(rig, run.id)).difference is None


async def test_a_deployed_program_is_live_on_its_next_use_by_any_spec(rig):
    for word in ("one", "two"):
        await rig.deploy("word@v1", f"word = '{word}'")
        run = await rig.run('[use("word@v1").word, use("wo" + "rd@v1").word]')
        assert json.loads(run.result.value) == [word, word]


async def test_sleep_parks_a_run_and_it_wakes_after_a_restart_with_its_old_sources(rig):
    began = int(rig.clock.wall)
    await rig.deploy("word@v1", "word = 'old'")
    run = await rig.run(NAP, wait=False, limits={"timeoutS": 20})
    await rig.settle()
    [receipt] = await rig.query("agent_runs")
    assert (receipt["status"], receipt["wakeAt"]) == ("sleeping", began + DAY)

    await rig.deploy("word@v1", "word = 'new'")
    await rig.restart()
    await rig.advance(DAY - 1)
    assert await rig.said() == [f"before {began}"]
    await rig.advance(1)
    assert await rig.said() == [f"before {began}", "after old"]
    ended = await rig.device.engine.load(run.id)
    assert (ended.status, ended.result.value) == ("ok", str(began + DAY))


async def test_deleting_a_trigger_cancels_its_sleeping_run(rig):
    await rig.deploy("slow@v1", 'def main(args):\n    sleep(10)\n    use("remind@v1").main(args)')
    await rig.upsert({"pill": rig.reminder("pill", 0, program="slow@v1")})
    await rig.settle()
    assert (await rig.trigger("pill"))["lastStatus"] == "sleeping"
    await rig.delete("pill")
    await rig.settle()
    assert await rig.statuses("pill") == ["cancelled"]
    await rig.advance(10)
    assert await rig.said() == []


@pytest.mark.parametrize("delay", ["sleep(5)", "[[0 for _ in range(1000000) if False] for _ in range(1000000)]"])
async def test_a_cancelled_run_performs_nothing_more(rig, delay):
    source = delay + '\nc.chat_send(space, chat, {"text": "hi"})'
    run = await rig.run(source, wait=False, limits={"fuelPerRun": 1e13, "timeoutS": 3600})
    await until(lambda: rig.query("agent_runs"))
    for result in ("requested", "already_completed"):
        assert await rig.cancel_run(run.id) == result
        await rig.advance(5)
    assert ((await rig.device.engine.load(run.id)).status, await rig.said()) == ("cancelled", [])


async def test_a_run_stopped_midway_resumes_and_repeats_no_effect(rig):
    run = await rig.run('[c.chat_send(space, chat, {"text": str(i)}) for i in range(300)]', wait=False)
    await until(lambda: rig.query("chat_messages", offset=30))
    await rig.restart()
    assert await rig.said() == [str(i) for i in range(300)]
    assert (await replayed(rig, run.id)).difference is None
