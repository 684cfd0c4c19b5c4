"""Once triggers, on a fake clock."""

import pytest

from tickwell.operations import prune, reminders, rescheduling
from tickwell_spaces.errors import BadInput

HOUR = 3600


async def test_it_fires_at_its_time_and_is_its_own_receipt(rig):
    await rig.upsert({"pill": rig.reminder("take the pill", HOUR)})
    await rig.advance(HOUR - 0.01)
    assert await rig.said() == []
    await rig.advance(0.01)

    [message], [run] = await rig.query("chat_messages"), await rig.runs("pill")
    assert (message["text"], message["agent"]) == ("⏰ Reminder: take the pill", {"name": "bao", "done": True})
    assert (run["status"], run["device"], run["runBy"]) == ("ok", rig.peer, "schedule")
    assert run["scheduledAt"] == pytest.approx(rig.clock.wall, abs=1e-3)
    trigger = await rig.trigger("pill")
    assert (trigger["enabled"], trigger["lastStatus"], trigger["runCount"]) == (False, "ok", 1)
    assert (trigger["lastRunAt"], trigger["lastRunRef"]) == (rig.clock.wall, run["traceRef"])


async def test_late_beats_lost_and_a_restart_repeats_nothing(rig):
    await rig.upsert({"pill": rig.reminder("pill", HOUR)})
    await rig.restart(at="2027-04-01T00:00:00")
    await rig.restart()
    assert (await rig.said(), await rig.statuses("pill")) == (["pill"], ["ok"])


async def test_a_sooner_trigger_rearms_the_timer(rig):
    await rig.upsert({"later": rig.reminder("later", HOUR)})
    await rig.settle()
    await rig.upsert({"sooner": rig.reminder("sooner", 0.25)})
    await rig.advance(0.25)
    assert await rig.said() == ["sooner"]


async def test_time_asleep_counts(rig):
    await rig.upsert({"pill": rig.reminder("pill", 3 * HOUR)})
    await rig.settle()
    await rig.clock.step(2.5 * HOUR)
    await rig.advance(HOUR / 2 - 1)
    assert await rig.said() == []
    await rig.advance(1)
    assert await rig.said() == ["pill"]


async def test_a_clock_set_back_repeats_nothing(rig):
    await rig.upsert({"pill": rig.reminder("pill", 60)})
    await rig.advance(60)
    await rig.clock.step(-HOUR)
    await rig.advance(2 * HOUR)
    assert await rig.said() == ["pill"]


POISON = {
    "word": ({"spec": "soon"}, "spec is 'soon'"),
    "absent": ({"spec": None}, "spec is missing"),
    "text": ({"spec": {"at": "1771005600"}}, "unix seconds"),
    "true": ({"spec": {"at": True}}, "unix seconds"),
    "milliseconds": ({"spec": {"at": 1771005600000}}, "looks like milliseconds. Use unix seconds: 1771005600"),
    "huge": ({"spec": {"at": 1e300}}, "too far off"),
    "extra": ({"spec": {"at": 1, "every_s": 60}}, "'every_s'"),
    "kind": ({"kind": ["once"]}, "kind is"),
    "program": ({"program": 7}, "program"),
    "limits": ({"limits": {"timeoutS": -1}}, "limits.timeoutS"),
    "enabled": ({"enabled": "yes"}, "enabled"),
    "grants": ({"grants": ["*"]}, "not a grant"),
}


async def test_poison_records_name_their_fault_and_stop_nothing(rig):
    records = {name: rig.reminder(name, 0) | fields for name, (fields, _) in POISON.items()}
    reply = await rig.upsert(records | {"good": rig.reminder("good", 1)})
    await rig.advance(1)
    assert await rig.said() == ["good"]
    assert [warning.id for warning in reply.warnings] == list(POISON)
    for name, (_, cause) in POISON.items():
        trigger = await rig.trigger(name)
        assert trigger["lastStatus"] == "invalid_spec" and trigger["enabled"]
        assert cause in trigger["lastError"]


async def test_an_invalid_trigger_fires_once_fixed(rig):
    await rig.upsert({"pill": rig.reminder("pill", 0, spec={})})
    await rig.upsert({"pill": {"spec": {"at": rig.clock.wall + 5}}})
    assert "lastStatus" not in await rig.trigger("pill")
    await rig.advance(5)
    assert await rig.said() == ["pill"]


@pytest.mark.parametrize(
    ("fields", "cause"), [({"args": {}}, "needs args.space"), ({"program": "nothing@v1"}, "no program nothing@v1")]
)
async def test_a_failure_consumes_the_shot(rig, fields, cause):
    await rig.upsert({"pill": rig.reminder("pill", 0, **fields)})
    await rig.settle()
    await rig.advance(HOUR)
    trigger = await rig.trigger("pill")
    assert (trigger["enabled"], trigger["consecutiveFailures"], await rig.statuses("pill")) == (False, 1, ["error"])
    assert cause in trigger["lastError"]


async def test_only_a_new_definition_rearms(rig):
    fields = rig.reminder("pill", 0)
    await rig.upsert({"pill": fields})
    await rig.settle()
    for write in (fields, {"enabled": False}, {"enabled": True}, {"name": "renamed"}, {"owner": "x"}, {"owner": None}):
        await rig.upsert({"pill": write})
        await rig.advance(1)
    assert await rig.said() == ["pill"]

    await rig.upsert({"pill": {"args": fields["args"] | {"text": "again"}}})
    await rig.settle()
    await rig.upsert({"pill": {"spec": {"at": rig.clock.wall + 5}}})
    assert "lastRunAt" not in await rig.trigger("pill")
    await rig.advance(5)
    assert await rig.said() == ["pill", "again", "again"]


async def test_a_write_that_carries_last_run_at_stays_spent_and_says_so(rig):
    reply = await rig.upsert({"old": rig.reminder("old", -HOUR, lastRunAt=5, lastStatus="ok")})
    await rig.advance(1)
    assert (await rig.said(), (await rig.trigger("old"))["enabled"]) == ([], False)
    assert [warning.code for warning in reply.warnings] == ["trigger.spent"]


async def test_paused_manual_and_deleted_triggers_do_not_fire(rig):
    await rig.upsert(
        {
            "paused": rig.reminder("paused", 5, enabled=False),
            "manual": rig.reminder("manual", 5, autonomy="manual"),
            "deleted": rig.reminder("deleted", 5),
        }
    )
    await rig.delete("deleted")
    reply = await rig.upsert({"deleted": rig.reminder("deleted", 5)})
    await rig.advance(HOUR)
    assert (await rig.said(), reply.rejections[0].code) == ([], "upsert.record_deleted")
    await rig.upsert({"paused": {"enabled": True}})
    await rig.settle()
    assert await rig.said() == ["paused"]


async def test_a_snooze_made_mid_run_outlives_that_runs_receipt(rig):
    await rig.deploy("slow@v1", 'def main(args):\n    sleep(10)\n    use("remind@v1").main(args)')
    await rig.upsert({"pill": rig.reminder("pill", 0, program="slow@v1")})
    await rig.settle()
    moved = await rig.act(rescheduling.snooze, rescheduling.Snooze(id="pill", when="1m", tz="UTC"))
    assert "still under way" in moved.warnings[0]
    await rig.advance(10)
    assert (await rig.trigger("pill"))["enabled"]
    await rig.advance(50)
    await rig.advance(10)
    assert await rig.said() == ["pill", "pill"]


async def test_a_backlog_larger_than_a_batch_drains_once_each(rig):
    await rig.upsert({f"r{i}": rig.reminder(str(i), 1) for i in range(1000)})
    await rig.advance(1)
    assert sorted(map(int, await rig.said())) == list(range(1000))


async def test_a_reminder_that_asks_for_a_reminder_is_only_text(rig):
    await rig.upsert({"loop": rig.reminder("remind me in 1 minute to stretch {x} %s", 0)})
    await rig.settle()
    await rig.advance(HOUR)
    assert await rig.said() == ["remind me in 1 minute to stretch {x} %s"]
    assert len(await rig.query("agent_triggers")) == 1


async def test_a_phrase_is_read_in_the_askers_zone(rig):
    request = reminders.Remind(when="2027-07-01T09:00", text="call", tz="Asia/Kolkata")
    await rig.act(reminders.remind, request)
    await rig.advance_to("2027-07-01T03:29:59")
    assert await rig.said() == []
    await rig.advance(1)
    assert await rig.said() == ["call"]


async def test_a_time_in_the_past_is_refused_with_todays_date(rig):
    request = reminders.Remind(when="2026-03-03 09:00", text="call", tz="UTC")
    with pytest.raises(BadInput, match="It is now Wed 3 Mar 2027 08:00"):
        await rig.act(reminders.remind, request)
    assert await rig.query("agent_triggers") == []


async def test_prune_takes_old_spent_triggers_with_their_runs_and_leaves_the_chat(rig):
    await rig.upsert({name: rig.reminder(name, h * HOUR) for name, h in (("old", 0), ("new", 2), ("live", 9))})
    await rig.settle()
    await rig.advance(2 * HOUR)
    pruned = await rig.act(prune.prune, prune.Prune.parse({"olderThanS": HOUR}))
    assert (pruned.record_ids, pruned.runs) == (["old"], 1)
    assert [trigger["id"] for trigger in await rig.query("agent_triggers")] == ["live", "new"]
    assert (await rig.runs("old"), await rig.said()) == ([], ["old", "new"])
    assert await rig.device.store.read(lambda s: s.sql.execute("SELECT count(*) FROM runs").fetchone()) == (1,)


async def test_prune_leaves_no_trace_of_a_deleted_trigger_or_a_script(rig):
    await rig.upsert({"pill": rig.reminder("pill", 0)})
    await rig.run("'a secret in the source'")
    await rig.settle()
    await rig.delete("pill")
    assert (await rig.act(prune.prune, prune.Prune())).runs == 2
    statement = "SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM journal) + (SELECT count(*) FROM sources)"
    assert await rig.device.store.read(lambda snapshot: snapshot.sql.execute(statement).fetchone()) == (0,)


async def test_a_spent_record_that_is_read_and_written_back_with_a_new_time_fires(rig):
    await rig.upsert({"pill": rig.reminder("pill", 0)})
    await rig.settle()
    await rig.upsert({"pill": await rig.trigger("pill") | {"spec": {"at": rig.clock.wall + 5}, "lastRunAt": None}})
    await rig.advance(5)
    assert await rig.said() == ["pill", "pill"]


async def test_a_write_warns_of_what_will_not_be_delivered(rig):
    good = rig.reminder("pill", 5)
    faults = {"no chat": {"chatId": ""}, "anchor": {"chatId": rig.anchor}, "long": {"text": "x" * 40_000}}
    records = {name: good | {"args": good["args"] | args} for name, args in faults.items()}
    records |= {"word": good | {"args": "hi"}, "paused": good | {"enabled": False}, "good": good}
    assert [warning.id for warning in (await rig.upsert(records)).warnings] == list(records)[:-1]


async def test_a_bare_number_is_not_taken_for_a_snoozes_hour(rig):
    with pytest.raises(BadInput, match="Write 15m"):
        await rig.act(rescheduling.snooze, rescheduling.Snooze(id="pill", when="15"))
