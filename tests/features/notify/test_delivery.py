"""What reaches a push service, and what happens when it fails."""

import logging
import socket

import pytest

from tests.support.outside import Outsider
from tests.support.waiting import PATIENCE_S, until
from tickwell import limits
from tickwell.admin.backup import export
from tickwell.features.notify import deliveries, operations
from tickwell.features.notify.services import NUDGE
from tickwell.records.authority import PERSON
from tickwell.records.requests import Message
from tickwell.runs import approvals

LATE_PILL = "⏰ Reminder: pill (was due Wed 3 Mar 2027 08:00:10 UTC)"


async def add(rig, service, **options):
    return await rig.act(operations.add_target, operations.Add.parse({"url": service.url} | options))


async def log(rig, problems=False):
    return (await rig.act(deliveries.list_deliveries, 100, problems)).deliveries


async def reaches(rig, *statuses):
    """Wait until the deliveries, newest first, have these statuses."""

    async def check():
        found = await log(rig)
        return [each.status for each in found] == [*statuses] and found

    found = await until(check)
    await rig.settle()
    return found


async def remind(rig, text):
    await rig.upsert({text: rig.reminder(text, 10)})
    await rig.advance(10)


async def exported(rig):
    return "".join([lines async for lines in export.lines(rig.device.store, 0)])


async def test_a_reminder_is_sent_as_it_was_written_and_the_ledger_holds_no_copy(rig, service):
    await add(rig, service)
    text = r"<b>pill</b> *now* \n 100%s"
    await rig.upsert({"r": rig.reminder(text, 10)})
    await rig.advance(10)
    [delivery] = await reaches(rig, "sent")
    assert service.texts == [f"⏰ Reminder: {text}"]
    assert (delivery.target, delivery.kind, delivery.attempts, delivery.error) == ("json", "message", 1, None)
    assert "pill" not in str(await rig.query("ledger"))


async def test_nothing_is_staged_without_a_target_nor_for_what_no_run_said_as_an_agent(rig, service):
    await remind(rig, "before")
    await add(rig, service)
    posing = Message(text="from a person", agent={"name": "bao"})
    await rig.device.store.write(lambda tx: rig.device.writer.post(tx, PERSON, rig.space, rig.chat, posing, "m"))
    await rig.run('c.chat_send(space, chat, {"text": "plain"})')
    assert len(await rig.said()) == 3
    assert await rig.query("ledger") == []


async def test_a_502_shows_as_failing_and_is_retried_after_a_restart(rig, service, caplog):
    caplog.set_level(logging.DEBUG, "")
    await add(rig, service)
    service.status = 502
    await remind(rig, "pill")
    [delivery] = await reaches(rig, "failing")
    assert await rig.statuses("pill") == ["ok"]
    assert delivery.error == "The service answered 502. Check that it is up."
    assert await log(rig, problems=True) == [delivery]

    service.status = 200
    await rig.restart(at="2027-03-03T09:00:00")
    [delivery] = await reaches(rig, "sent")
    assert (delivery.attempts, service.texts, await log(rig, problems=True)) == (2, [LATE_PILL], [])
    journals = await rig.device.store.read(lambda snapshot: snapshot.sql.execute("SELECT * FROM journal").fetchall())
    assert service.secret not in await exported(rig) + str(journals) + caplog.text


@pytest.mark.limit("notify_attempts")
async def test_a_delivery_that_gave_up_is_resent_without_running_the_program_again(rig, service):
    await add(rig, service)
    service.status = 502
    await remind(rig, "pill")
    for _ in range(limits.notify_attempts):
        await rig.advance(3_600)
    [failed] = await reaches(rig, "failed")
    assert failed.attempts == service.refused == limits.notify_attempts and "502" in failed.error

    service.status = 200
    await rig.act(deliveries.resend, failed.id)
    await reaches(rig, "sent", "resent")
    assert (service.texts, await rig.statuses("pill")) == ([LATE_PILL], ["ok"])
    assert await log(rig, problems=True) == []


async def test_resending_a_failing_delivery_ends_its_own_retries(rig, service):
    await add(rig, service)
    service.status = 502
    await remind(rig, "pill")
    [failing] = await reaches(rig, "failing")
    service.status = 200
    await rig.act(deliveries.resend, failing.id)
    await rig.advance(3_600)
    await reaches(rig, "sent", "resent")
    assert len(service.taken) == 1


async def test_removing_a_target_drops_what_has_yet_to_reach_it(rig, service):
    await add(rig, service)
    service.status = 502
    await remind(rig, "pill")
    await reaches(rig, "failing")
    await rig.act(operations.remove_target, "json")
    assert await log(rig, problems=True) == []
    await rig.advance(3_600)
    await reaches(rig, "dropped")
    assert service.refused == 1


async def test_a_nudge_carries_no_text_even_from_a_program_that_gives_some(rig, service):
    await add(rig, service, nudge=True)
    await rig.upsert({"dose": rig.reminder("pill", 0)})
    await reaches(rig, "sent")
    await rig.run('effect("notify.send", {"target": "json", "title": "pill", "text": "pill"})', grants=["notify"])
    assert service.texts == [NUDGE, NUDGE]
    assert "pill" not in str(service.taken) + str(await rig.query("ledger"))


async def test_a_final_failure_is_told_once_and_the_one_that_opens_the_breaker_only_as_that(rig, service):
    await add(rig, service)
    await rig.deploy("broken@v1", 'def main(args):\n    fail("no disk")')
    fields = {"kind": "cron", "spec": {"every_s": 600}, "program": "broken@v1", "name": "Backup"}
    await rig.upsert({"t": fields | {"maxConsecutiveFailures": 2, "retry": {"attempts": 2}}})
    for seconds in (600, 300):
        assert await log(rig) == []
        await rig.advance(seconds)
    await reaches(rig, "sent")
    for _ in range(3):
        await rig.advance(300)
    await rig.upsert({"t": {"name": "Renamed"}})
    assert [each.kind for each in await reaches(rig, "sent", "sent")] == ["breaker", "failure"]
    assert [text.split(".")[0] for text in service.texts] == ["Backup failed", "Backup was switched off"]
    assert all("no disk" in text for text in service.texts)


async def test_a_trigger_that_reports_failed_work_starts_no_loop_with_a_failing_delivery(rig, service):
    await add(rig, service)
    service.status = 502
    spec = {"dataset": "ledger", "objectId": rig.anchor, "filter": {"kind": "work.attempt_failed"}}
    await rig.upsert({"watch": rig.reminder("work failed", 0) | {"kind": "event", "spec": spec}})
    await remind(rig, "pill")
    await until(lambda: rig.runs("watch"))
    await rig.settle()
    assert (await rig.said(), len(await log(rig))) == (["pill", "work failed"], 1)


async def test_an_approval_request_names_the_effect_and_not_its_input(rig, service):
    await add(rig, service)
    await rig.run('c.upsert_record(space, anchor, "notes", "n", {"pin": 987654})', autonomy="confirm", wait=False)
    await reaches(rig, "sent")
    assert service.texts == ["A run asks to perform any.upsert. See: tickwell approvals"]


async def test_of_several_devices_only_the_one_that_fired_sends(house, service):
    laptop, server = await house.add("laptop"), await house.add("server")
    await add(laptop, service)
    await laptop.upsert({"r": laptop.reminder("pill", 2, owner=server.peer)})
    await house.settle()
    await house.advance(2)
    [delivery] = await reaches(laptop, "sent")
    late = await house.add("late")
    assert await log(late) == await log(server) == [delivery] and delivery.device == server.peer
    assert service.texts == ["⏰ Reminder: pill"]


@pytest.mark.limit("notify_burst_max", "notify_interval_seconds")
async def test_a_flood_is_paced_even_after_a_night_and_loses_nothing_and_delays_no_reminder(rig, service, monkeypatch):
    monkeypatch.setattr(limits, "notify_burst_max", 2)
    await add(rig, service)
    await rig.run('[c.chat_send(space, chat, {"text": str(n), "agent": {"name": "x"}}) for n in range(7)]')
    await rig.settle()
    assert len(service.texts) == 2
    await remind(rig, "pill")
    assert service.texts[2:] == ["⏰ Reminder: pill"]
    await rig.clock.step(8 * 3_600)
    await rig.advance(1)
    assert len(service.texts) == 3
    await rig.restart(at="2027-03-04T09:00:00")
    for sent in (5, 6, 7):
        assert len(service.texts) == sent
        await rig.advance(limits.notify_interval_seconds)
    assert sorted(service.texts) == [*"0123456", "⏰ Reminder: pill"]
    assert {(each.status, each.attempts) for each in await log(rig)} == {("sent", 1)}


async def test_a_direct_send_past_the_rate_is_refused(rig, service, monkeypatch):
    monkeypatch.setattr(limits, "notify_burst_max", 2)
    await add(rig, service)
    run = await rig.run(
        '[effect("notify.send", {"target": "json", "text": t}) for t in "abc".elems()]', grants=["notify"]
    )
    assert "notify.too_fast" in run.result.error and service.texts == ["a", "b"]


async def test_nobody_is_asked_for_an_approval_that_has_been_answered(rig, service):
    await add(rig, service)
    service.status = 502
    await rig.run('c.upsert_record(space, anchor, "notes", "n", {})', autonomy="confirm")
    await reaches(rig, "failing")
    [asked] = await rig.query("agent_approvals")
    await rig.device.store.write(lambda tx: approvals.answer(tx, PERSON, rig.peer, asked["id"], "deny"))
    service.status = 200
    await rig.advance(1)
    await reaches(rig, "dropped")
    assert service.texts == []


async def test_neither_stalled_calls_nor_a_stalled_target_delay_a_notice(rig, service):
    stalled = Outsider(rig, hold=limits.outside_calls_max)
    with socket.create_server(("127.0.0.1", 0), backlog=100) as silent:
        await add(rig, service)
        await add(rig, service, url=f"json://127.0.0.1:{silent.getsockname()[1]}/?rto={PATIENCE_S}", name="silent")
        await rig.deploy("call@v1", 'def main(args):\n    effect("test.call", {})')
        calls = range(limits.outside_calls_max + 4)
        await rig.upsert({f"call{n}": rig.reminder("", 0, program="call@v1") for n in calls})
        await until(lambda: len(stalled.keys) == limits.outside_calls_max)
        names = [f"pill{n}" for n in range(2 * limits.notify_sends_max)]
        await rig.upsert({name: rig.reminder(name, 0) for name in names})
        await until(lambda: len(service.taken) == len(names))
        assert {each.status for each in await log(rig) if each.target == "silent"} == {"pending"}
    assert len(stalled.keys) == limits.outside_calls_max
