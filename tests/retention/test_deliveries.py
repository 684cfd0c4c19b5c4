"""Settled deliveries expire, and no notice goes out again because of it."""

import shutil

import pytest

from tests.retention.aging import DAY, HOUR, add_target, age, arrive, come_back, held, keep, notified, row_counts
from tests.support.waiting import until
from tickwell.features.notify import deliveries, delivery_expiry, targets
from tickwell.operations import devices, triggers, work
from tickwell.runs.work import ledger


async def statuses(rig):
    return [each.status for each in (await rig.act(deliveries.list_deliveries, 100, False)).deliveries]


async def reaches(rig, *wanted):
    async def check():
        return await statuses(rig) == [*wanted]

    await until(check)
    await until(lambda: rig.device.engine.idle)


async def test_with_chat_retention_a_notified_fire_leaves_nothing(rig, service):
    await add_target(rig, service)
    await keep(rig, keepChatS=30 * DAY)
    message = {"text": "done", "agent": {"name": "trigger:job"}}  # It gets a turn, and so a mark.
    await rig.deploy(
        "job@v1", f'def main(args):\n    use("any@v1").chat_send(args["space"], args["chatId"], {message})'
    )
    await rig.upsert({"job": rig.reminder("", 0, kind="manual", spec={}, program="job@v1")})
    counts = []
    for _ in range(2):
        service.status = 502
        await rig.act(triggers.run_now, triggers.RunNow(id="job"))
        await until(lambda: service.refused > len(counts))
        await rig.settle()
        service.status = 200
        await rig.advance(60)
        await until(lambda: len(service.taken) > len(counts))
        await rig.settle()
        assert (await row_counts(rig)).keys() >= {"agent_answered", "ledger"}
        await age(rig, 400)
        counts.append(await row_counts(rig))
        await rig.advance(1)
    assert counts[0] == counts[1]
    assert counts[0].keys().isdisjoint(["agent_answered", "chat_messages", "ledger"])
    assert [counts[0][table] for table in ("stumbles", "open_work", "unanswered", "runs", "journal")] == [0] * 5


async def test_peoples_own_work_stays_even_with_the_delivering_program(rig, service):
    await add_target(rig, service)
    intent = {"target": "json", "kind": "message", "about": None}
    own = work.Enqueue(program=targets.DELIVERER, intent=intent, key="mine", grants=["notify"])
    work_id = await rig.enqueue(own)
    await rig.act(work.settled, work_id)
    await notified(rig, service, "pill")
    await age(rig, 29)
    assert len(await rig.query("ledger")) == 4
    await age(rig, 2)
    assert [fact["workId"] for fact in await rig.query("ledger")] == [work_id] * 2
    assert await rig.said() == ["pill"]


@pytest.mark.parametrize("pages", [[0], [0, 1], [1, 0]], ids=["request alone", "request first", "ending first"])
@pytest.mark.parametrize("kept_s", [None, 3_000 * DAY], ids=["", "kept longer since"])
async def test_facts_that_come_back_send_nothing(rig, service, pages, kept_s):
    await add_target(rig, service)
    await notified(rig, service, "pill")
    facts = await held(rig, dataset := ledger.dataset(rig.space))
    await age(rig, 31)
    await keep(rig, keepRunsS=kept_s)
    for page in pages:
        await arrive(rig, dataset, facts[page])
        await rig.advance(1)
        assert await rig.query("agent_runs") == [] and "pending" not in await statuses(rig)
    await rig.restart()
    await keep(rig, keepRunsS=None)
    await age(rig, 1)
    assert (len(service.taken), await rig.query("ledger")) == (1, [])


async def test_a_delivery_that_is_owed_outlasts_retention_with_its_message(rig, service):
    await add_target(rig, service)
    await keep(rig, keepRunsS=HOUR, keepChatS=HOUR)
    service.status = 502
    await rig.upsert({"owed": rig.reminder("owed", 0)})
    await reaches(rig, "failing")
    service.status = 200
    await rig.clock.step(0.1)
    await notified(rig, service, "later")
    await age(rig, 41)  # The scheduler sleeps through it.
    assert (await rig.said(), await statuses(rig)) == (["owed"], ["sent", "failing"])
    await rig.advance(1)
    await reaches(rig, "sent", "sent")
    await age(rig, 1)
    assert service.texts == ["⏰ Reminder: later", "⏰ Reminder: owed (was due Wed 3 Mar 2027 08:00 UTC)"]
    assert await rig.query("ledger") == []


@pytest.mark.parametrize("nudge", [False, True])
async def test_a_trigger_that_stays_switched_off_is_told_of_once(rig, service, nudge):
    await add_target(rig, service, nudge=nudge)
    await rig.deploy("broken@v1", 'def main(args):\n    fail("no disk")')
    await rig.upsert(
        {"t": {"kind": "cron", "spec": {"every_s": 9}, "program": "broken@v1", "maxConsecutiveFailures": 1}}
    )
    await rig.advance(9)
    await reaches(rig, "sent")
    await age(rig, 31)
    await rig.advance(1)
    await rig.act(triggers.run_now, triggers.RunNow(id="t"))
    await until(lambda: rig.runs("t"))
    await rig.settle()
    assert len(service.taken) == 1
    await rig.delete("t")
    await age(rig, 1)
    assert await rig.query("ledger") == []


@pytest.fixture
async def pair(house, service):
    """Both devices hold a delivery of the server's, whose first attempt has failed."""
    server, laptop = await house.add("server"), await house.add("laptop")
    await add_target(server, service)
    service.status = 502
    await server.upsert({"pill": server.reminder("pill", 0, owner=server.peer)})
    await reaches(laptop, "failing")
    await house.settle()
    service.status = 200
    return server, laptop


async def test_an_heir_that_missed_the_ending_sends_nothing(house, pair, service, monkeypatch):
    monkeypatch.setattr(delivery_expiry, "_LAST_SEEN_ERROR_S", -DAY)  # As if it had been seen since, for a moment.
    server, laptop = pair
    await house.stop(laptop)
    await server.advance(2)
    await reaches(server, "sent")
    await age(server, 41)
    assert await server.query("ledger") == []
    await come_back(house, laptop)
    await reaches(laptop)
    await house.stop(server)
    await laptop.act(devices.revoke_device, "server", devices.Revoke())
    await laptop.restart()
    await age(laptop, 2)
    assert (len(service.taken), await laptop.query("ledger")) == (1, [])
    assert await laptop.query("agent_runs", filter={"device": laptop.peer}) == []


async def test_an_ending_is_kept_for_a_peer_that_left_while_it_was_under_way(house, pair):
    server, laptop = pair
    await house.stop(laptop)
    await until(lambda: not server.device.mesh.sessions)
    await server.advance(2)
    await reaches(server, "sent")
    await age(server, 41)
    await come_back(house, laptop)
    await reaches(laptop, "sent")
    await house.stop(laptop)

    async def has_expired():
        await server.device.sweeper.sweep()
        return not await server.query("ledger")

    assert await until(has_expired)


async def test_an_old_copy_of_a_home_does_not_send_what_has_been_sent_since(house, pair, service, tmp_path):
    server, laptop = pair
    await house.stop(server)
    shutil.copytree(server.home.path, tmp_path / "old")
    await house.start(server)
    await house.advance(2)
    await reaches(laptop, "sent")
    await house.clock.step(HOUR)
    await house.advance(3)
    await house.stop(server)
    await age(laptop, 41)
    assert await laptop.query("ledger") == []
    shutil.rmtree(server.home.path)
    (tmp_path / "old").rename(server.home.path)
    await come_back(house, server)
    await until(lambda: server.query("agent_runs", filter={"status": "cancelled"}))
    assert (len(service.taken), await server.query("ledger")) == (1, [])
