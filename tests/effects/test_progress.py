import pytest

from tickwell import limits
from tickwell.records.datasets import OTHER_RUNS

USE = 'p = use("progress@v1")\n'
JOB = """
p = use("progress@v1")

def main(args):
    job = p.start("backfill", total = 3, message = "reading")
    p.tick(job)
    p.tick(job)
    sleep(60)
    p.done(job, "3 rows", notify = True)
    sleep(60)
"""


async def shown(rig, run):
    return (await rig.query(OTHER_RUNS, filter={"id": run.id}))[0]["progress"]


async def test_progress_shows_on_the_record_and_the_outcome_is_posted_once_across_restarts(rig):
    await rig.silence_agent()
    await rig.deploy("job@v1", JOB)
    await rig.upsert({"job": rig.reminder("", 1, program="job@v1", autonomy="confirm")})
    await rig.advance(1)
    [run] = await rig.runs("job")
    assert run["progress"] == {"job": "backfill", "done": 2, "total": 3, "message": "reading", "state": "running"}
    for _ in range(2):
        await rig.restart()
        await rig.advance(60)
    [run], [message] = await rig.runs("job"), await rig.query("chat_messages")
    assert run["status"] == "ok"
    assert run["progress"] == {"job": "backfill", "done": 3, "total": 3, "message": "3 rows", "state": "done"}
    assert (message["text"], message["agent"]) == ("backfill done: 3 rows", {"name": "trigger:backfill", "done": True})


async def test_a_quick_run_gets_its_whole_record_with_its_first_progress(rig):
    run = await rig.run(USE + f'p.start("a")\nc.query(space, anchor, "{OTHER_RUNS}")')
    assert f'"ts":{rig.clock.wall}' in run.result.value
    assert '"status":"running"' in run.result.value


async def test_fail_posts_the_outcome_and_ends_the_run_at_its_line(rig):
    run = await rig.run(USE + 'p.tick("a", 2, 5)\np.fail("a", "no route", notify = chat)\nprint("after")')
    assert (run.status, run.result.output) == ("error", "")
    assert run.result.error.startswith("script.star:4: a failed: no route")
    assert await shown(rig, run) == {"job": "a", "done": 2, "total": 5, "message": "no route", "state": "failed"}
    assert await rig.said() == ["a failed: no route"]


async def test_notify_takes_what_a_caller_has_to_hand(rig):
    forms = '[None, False, True, chat, {"space": space, "chatId": chat, "text": "x"}, {"chat_id": chat}]'
    run = await rig.run(USE + f'[p.done("j%d" % n, {{"n": n}}, notify = to) for n, to in enumerate({forms})]')
    assert run.status == "ok", run.result.error
    assert await rig.said() == [f'j{n} done: {{"n":{n}}}' for n in range(2, 6)]


async def test_notify_refuses_a_sentence_and_another_space(rig):
    assert "goes in message" in (await rig.run(USE + 'p.done("a", notify = "All done!")')).result.error
    assert "capability_denied" in (await rig.run(USE + 'p.done("a", notify = {"space": "0" * 32})')).result.error
    assert await rig.said() == []


@pytest.mark.limit("progress_message_chars_max")
async def test_another_job_starts_afresh_and_a_long_message_is_cut(rig):
    run = await rig.run(USE + 'p.start("a", 9)\np.tick("a", 5)\np.tick("b", message = "x" * 5000)')
    progress = await shown(rig, run)
    assert (progress["job"], progress["done"], progress["total"]) == ("b", 1, None)
    assert len(progress["message"]) == limits.progress_message_chars_max
