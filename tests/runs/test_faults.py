"""Runaway guests and a full disk make nothing else late or lost."""

import asyncio

import pytest

from tests.support.waiting import until
from tickwell import limits
from tickwell.runs import tables
from tickwell_spaces.errors import DiskFull

SPIN = "def main(args):\n    for i in range(1000000):\n        for j in range(1000000):\n            pass"


@pytest.mark.parametrize(
    ("budget", "status", "cause"),
    [({"fuelPerRun": 50_000}, "error", "out of fuel"), ({"timeoutS": 0.1}, "interrupted", "stopped after 0.1 s")],
)
async def test_a_runaway_ends_and_its_receipt_says_why(rig, budget, status, cause):
    await rig.deploy("spin@v1", SPIN)
    await rig.upsert({"spin": rig.reminder("", 0, program="spin@v1", limits=budget)})
    await rig.settle()
    assert await rig.statuses("spin") == [status]
    assert cause in (await rig.trigger("spin"))["lastError"]


async def test_a_reminder_passes_more_busy_guests_than_there_are_workers(rig):
    await rig.deploy("spin@v1", SPIN)
    endless = {"fuelPerRun": limits.fuel_steps_max, "timeoutS": limits.timeout_seconds_max}
    await rig.upsert({f"spin{i}": rig.reminder("", -1, program="spin@v1", limits=endless) for i in range(500)})
    await rig.upsert({"pill": rig.reminder("pill", 0)})
    assert await until(rig.said) == ["pill"]
    assert await rig.query("agent_trigger_runs", filter={"program": "spin@v1", "status": {"$ne": "running"}}) == []


@pytest.mark.parametrize(
    "effect",
    [
        'query(a["space"], a["anchor"], "notes", filter={"n": {"$regex": "zebra"}})',
        'upsert_records(a["space"], a["anchor"], uuid4(), [{"id": str(i), "fields": {}} for i in range(300)])',
    ],
    ids=["queries", "bulk writes"],
)
async def test_a_reminder_passes_guests_that_occupy_the_store(rig, effect):
    await rig.upsert({str(i): {"n": "okapi"} for i in range(10_000)}, "notes")
    await rig.deploy("heavy@v1", f'def main(a):\n    use("any@v1").{effect}')
    args = {"space": rig.space, "anchor": rig.anchor}
    await rig.upsert({f"heavy{i}": rig.reminder("", -1, program="heavy@v1", args=args) for i in range(600)})
    await rig.upsert({"pill": rig.reminder("pill", 0)})
    assert await until(rig.said) == ["pill"]
    assert len(await rig.query("agent_trigger_runs", filter={"status": "ok"})) < 400


async def test_a_full_disk_refuses_writes_and_only_delays_reminders(rig, caplog):
    def allow_pages(count):
        return rig.device.store.write(lambda tx: tx.sql.execute(f"PRAGMA max_page_count = {count}").fetchone())

    texts = [f"{i:02}" * 2000 for i in range(20)]
    await rig.upsert({text[:2]: rig.reminder(text, 5) for text in texts})
    refusals = []
    rig.device.store.refusal_listeners.append(lambda: refusals.append(rig.clock.now()))
    await allow_pages(1)  # SQLite takes this as "no more than now".
    with pytest.raises(DiskFull, match="disk is full"):
        await rig.upsert({"big": {"text": "x" * 100_000}}, "notes")
    await until(lambda: "This device cannot fire: its disk is full." in caplog.text)
    await rig.clock.advance(5)
    await until(lambda: len(refusals) > 1)
    assert await rig.said() == []

    await allow_pages(2**30)
    await rig.clock.run_until(lambda: "This device can fire again." in caplog.text)
    await rig.advance(1)
    assert (sorted(await rig.said()), await rig.query("notes")) == (texts, [])


async def test_waiting_for_the_disk_does_not_count_against_the_deadline(rig, monkeypatch):
    """Deadlines are on the event loop's clock, which here gains a minute while the disk refuses."""
    loop, write, gained = asyncio.get_running_loop(), rig.device.store.write, []
    real_time = loop.time

    async def refusing_once(work, repeatable=False):
        if repeatable and not gained and len(await rig.query("notes")) == 30:
            gained.append(60)
            raise DiskFull("store.disk_full", "The disk is full.")
        return await write(work, repeatable)

    monkeypatch.setattr(loop, "time", lambda: real_time() + sum(gained))
    monkeypatch.setattr(rig.device.store, "write", refusing_once)
    source = '[c.upsert_record(space, anchor, "notes", str(n), {}) for n in range(40)]'
    running = asyncio.create_task(rig.run(source, limits={"timeoutS": 50}))
    await until(lambda: gained)
    await rig.clock.advance(1)
    run = await running
    assert (run.status, gained, len(await rig.query("notes"))) == ("ok", [60], 40)


async def test_a_run_that_is_asked_for_as_the_scheduler_starts_executes_once(rig, monkeypatch):
    store, write, released = rig.device.store, rig.device.store.write, asyncio.Event()

    async def slow_to_return(work):
        monkeypatch.setattr(store, "write", write)
        begun = await write(work)
        await released.wait()
        return begun

    await rig.settle()
    monkeypatch.setattr(store, "write", slow_to_return)
    running = asyncio.create_task(rig.run("rand()"))
    [run_id] = await until(lambda: store.read(lambda snapshot: tables.running(snapshot.sql)))
    assert rig.device.engine.is_executing(run_id)  # So a scheduler that starts now does not resume it.
    released.set()
    assert (await running).status == "ok"
    await until(lambda: not rig.device.engine.is_executing(run_id))
