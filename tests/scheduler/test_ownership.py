"""Which of several devices fires a trigger."""

import shutil

import pytest

from tests.support.waiting import until
from tickwell import limits
from tickwell.operations import devices, prune, triggers
from tickwell.records import settings
from tickwell.scheduler.ownership import HandOver, Mine, Theirs, decide
from tickwell_spaces.errors import BadInput, NotFound, Unavailable

SLOW = 'def main(args):\n    sleep(30)\n    use("remind@v1").main(args)'


@pytest.mark.parametrize(
    ("holder", "candidates", "away", "expected"),
    [
        ("me", ["me"], "", Mine(must_take=False)),
        ("a", ["a"], "a", Theirs()),
        ("me", ["a"], "", HandOver("a")),
        ("me", ["a"], "a", HandOver("a")),
        ("a", ["me"], "", Theirs()),
        ("a", ["me"], "a", Mine(must_take=True)),
        ("a", ["a", "b", "me"], "a", Theirs()),
        ("a", ["a", "b", "me"], "a b", Mine(must_take=True)),
        ("me", ["a", "me"], "", HandOver("a")),
        ("me", [], "", Theirs()),
    ],
)
def test_the_baton_goes_to_the_first_candidate_that_is_not_away(holder, candidates, away, expected):
    assert decide("me", holder, candidates, away.split().__contains__) == expected


@pytest.fixture
async def laptop(house):
    return await house.add("laptop")


@pytest.fixture
async def server(house, laptop):
    return await house.add("server", active=True)


async def ran_on(rig, trigger_id):
    return sorted(run["device"] for run in await rig.runs(trigger_id))


async def test_a_reminder_set_on_the_laptop_fires_on_the_active_server(house, laptop, server):
    assert (await laptop.upsert({"pill": laptop.reminder("pill", 3)})).warnings == []
    await house.settle()
    await house.stop(laptop)
    await house.advance(3)
    assert await server.said() == ["pill"]

    await house.start(laptop)
    assert (await laptop.said(), await ran_on(laptop, "pill")) == (["pill"], [server.peer])
    with pytest.raises(NotFound, match="on the device server"):
        await laptop.device.engine.load((await laptop.trigger("pill"))["lastRunRef"])


async def test_with_the_active_device_away_the_writer_owns_and_a_pin_says_so(house, laptop, server):
    await house.stop(server)
    await house.advance(11)
    reply = await laptop.upsert({"own": laptop.reminder("own", 1), "pin": laptop.reminder("pin", 1, owner=server.peer)})
    fallback, warning = reply.warnings
    assert (fallback.id, fallback.code) == ("own", "trigger.active_away")
    assert (warning.id, warning.code) == ("pin", "trigger.owner_away")
    assert warning.reason.startswith("Its owner server (last seen 11 s ago) is away.")
    assert (await laptop.trigger("pin"))["ownerNotice"] == warning.reason

    await house.advance(20)
    assert await laptop.said() == ["own"]
    await house.start(server)
    assert await laptop.said() == ["own", "pin"]


async def test_a_new_owner_does_not_repeat_what_the_old_one_has_started(house, laptop, server):
    await laptop.deploy("spin@v1", "def main(a):\n    [[0 for _ in range(1000000) if False] for _ in range(1000000)]")
    endless = {"fuelPerRun": 1e13, "timeoutS": 3600}
    await laptop.upsert({"job": laptop.reminder("", 0, owner=laptop.peer, program="spin@v1", limits=endless)})
    [run] = await until(lambda: server.runs("job"))
    await server.upsert({"job": {"owner": server.peer}, "after": server.reminder("after", 0)})
    await until(laptop.said)
    await server.cancel_run(run["id"])
    await house.advance(2)
    assert (await ran_on(server, "job"), await server.statuses("job")) == ([laptop.peer], ["cancelled"])


async def test_a_handover_waits_for_the_old_owner_only_until_it_is_away(house, laptop, server):
    await laptop.upsert({"pill": laptop.reminder("pill", 2, owner=laptop.peer)})
    await house.settle()
    await house.stop(laptop)
    await server.act(triggers.pin, triggers.Pin(id="pill", on=" SERVER "))
    await house.advance(9)
    assert await server.said() == []
    await house.advance(3)
    await house.start(laptop)
    assert (await laptop.said(), await ran_on(laptop, "pill")) == (["pill"], [server.peer])


async def test_failover_goes_in_order_and_only_when_the_owner_is_away(house, laptop, server):
    spare = await house.add("spare")
    terms = {"owner": laptop.peer, "failover": [spare.peer, server.peer]}
    await laptop.upsert({name: laptop.reminder(name, s, **terms) for name, s in (("a", 1), ("b", 14), ("c", 27))})
    for leaving in (laptop, spare):
        await house.advance(1 if leaving is laptop else 13)
        await house.stop(leaving)
    await house.advance(13)
    await house.start(laptop)
    assert [await ran_on(laptop, name) for name in "abc"] == [[laptop.peer], [spare.peer], [server.peer]]


async def test_owners_that_were_both_alive_and_cut_off_leave_one_message_and_two_runs(house, laptop, server):
    await laptop.upsert({"pill": laptop.reminder("pill", 1, owner=laptop.peer, failover=[server.peer])})
    await house.settle()
    await house.stop(laptop)
    await house.advance(12)
    await house.stop(server)
    await house.start(laptop)
    await house.advance(limits.peer_wait_seconds_default)
    await house.start(server)
    assert (await server.said(), await ran_on(server, "pill")) == (["pill"], sorted([laptop.peer, server.peer]))


async def test_a_device_that_wakes_syncs_before_it_fires(house, laptop, server):
    await laptop.upsert({"pill": laptop.reminder("pill", 3600, owner=laptop.peer)})
    await house.settle()
    await house.stop(laptop)
    await server.delete("pill")
    await house.clock.advance(7200)
    await house.start(laptop)
    await house.advance(6)
    assert (await laptop.said(), await laptop.runs("pill")) == ([], [])


async def test_one_of_a_group_fires_and_the_work_is_spread(house, laptop, server):
    await laptop.act(devices.set_group, "Home", devices.Group(members=["laptop", "server"]))
    await laptop.upsert({f"r{i}": laptop.reminder(str(i), 1, owner="any:home") for i in range(40)})
    await laptop.upsert({f"s{i}": laptop.reminder(str(i), 5, owner="any:home") for i in range(40, 80)})
    await house.advance(1)
    assert {run["device"] for run in await server.query("agent_trigger_runs")} == {laptop.peer, server.peer}
    await house.stop(laptop)
    await house.advance(12)
    assert sorted(map(int, await server.said())) == list(range(80))
    assert len(await server.query("agent_trigger_runs")) == 80


async def test_every_member_fires_and_a_later_member_does_not(house, laptop, server):
    await laptop.act(devices.set_group, "home", devices.Group(members=["laptop", "server"]))
    await laptop.upsert({"each": laptop.reminder("each", 1, owner="all:home")})
    await house.settle()
    await house.stop(server)
    await house.advance(1)
    assert [(await laptop.trigger("each"))[name] for name in ("enabled", "runCount")] == [True, 1]
    await house.start(server)
    assert [(await laptop.trigger("each"))[name] for name in ("enabled", "runCount")] == [False, 2]

    await house.add("spare")
    await laptop.act(devices.set_group, "home", devices.Group(members=["laptop", "server", "spare"]))
    await house.advance(1)
    assert await ran_on(laptop, "each") == sorted([laptop.peer, server.peer])


async def test_a_revoked_devices_triggers_role_and_runs_pass_to_its_successor(house, laptop, server):
    spare = await house.add("spare")
    await laptop.deploy("slow@v1", SLOW)
    await laptop.upsert({"pill": laptop.reminder("pill", 2), "nap": laptop.reminder("nap", 0, program="slow@v1")})
    await house.settle()
    await laptop.act(devices.revoke_device, "server", devices.Revoke(successor="spare"))
    await until(lambda: server.peer not in server.device.mesh.context.roster.devices)
    await laptop.upsert({"late": laptop.reminder("late", 2, owner=server.peer)})
    await house.advance(limits.reassignment_seconds + 1)

    assert [await ran_on(laptop, name) for name in ("pill", "late")] == [[spare.peer]] * 2
    assert (
        (await laptop.trigger("pill"))["owner"] == (await laptop.act(devices.list_devices)).active["bao"] == spare.peer
    )
    assert (await laptop.trigger("nap"))["lastStatus"] == "interrupted"
    assert (await server.said(), await server.trigger("late")) == ([], None)
    assert "was removed" in (await server.upsert({"x": server.reminder("x", 0)})).warnings[0].reason


async def test_an_old_copy_of_a_home_refires_nothing_and_its_new_writes_arrive(house, laptop, server, tmp_path):
    await laptop.deploy("slow@v1", SLOW)
    own = {"owner": laptop.peer}
    await laptop.upsert({"a": laptop.reminder("a", 5, **own), "b": laptop.reminder("b", 0, program="slow@v1", **own)})
    await house.settle()
    await house.stop(laptop)
    shutil.copytree(laptop.home.path, tmp_path / "old")
    await house.start(laptop)
    await house.advance(30)
    before = await server.query("agent_trigger_runs")

    await house.stop(laptop)
    shutil.rmtree(laptop.home.path)
    (tmp_path / "old").rename(laptop.home.path)
    await house.start(laptop)
    await laptop.upsert({"new": {"n": 1}}, "notes")
    await house.advance(2)
    assert (await server.query("agent_trigger_runs"), await server.said()) == (before, ["a", "b"])
    assert await server.query("notes") == [{"id": "new", "n": 1}]


async def test_a_device_cannot_revoke_itself_and_a_shared_name_is_not_guessed_at(house, laptop, server):
    with pytest.raises(BadInput, match="cannot revoke itself"):
        await laptop.act(devices.revoke_device, "laptop", devices.Revoke())
    await laptop.act(devices.rename_device, "server", devices.Rename(name="Laptop"))
    with pytest.raises(BadInput, match="could be"):
        await laptop.act(devices.revoke_device, "laptop", devices.Revoke())


async def test_a_recurring_trigger_runs_once_each_through_handover_and_failover(house, laptop, server):
    beat = laptop.reminder("beat", 0, kind="cron", spec={"every_s": 20}, owner=laptop.peer)
    await laptop.upsert({"beat": beat})
    await house.advance(21)
    await laptop.upsert({"beat": {"owner": server.peer, "failover": [laptop.peer]}})
    await house.advance(20)
    await house.stop(server)
    await house.advance(20)
    await house.start(server)
    await house.advance(20)
    runs = [(run["device"], run["status"]) for run in await laptop.runs("beat")]
    assert runs == [(device.peer, "ok") for device in (laptop, server, laptop, server)]
    assert (await laptop.trigger("beat"))["runCount"] == 4


async def test_every_member_runs_a_recurring_trigger(house, laptop, server):
    await laptop.act(devices.set_group, "home", devices.Group(members=["laptop", "server"]))
    await laptop.upsert(
        {"beat": laptop.reminder("beat", 0, kind="cron", spec={"every_s": 2}, owner="all:home", maxRuns=2)}
    )
    await house.advance(8)
    assert await ran_on(laptop, "beat") == sorted([laptop.peer, server.peer] * 2)
    assert [(await server.trigger("beat"))[name] for name in ("runCount", "finished")] == [4, True]


async def test_a_record_fires_once_wherever_it_is_written_and_whoever_is_away(house, laptop, server):
    await laptop.deploy("tell@v1", 'def main(args):\n    use("remind@v1").main(args | {"text": args["event"]["id"]})')
    spec = {"dataset": "notes", "objectId": laptop.anchor}
    watch = laptop.reminder("", 0, kind="event", spec=spec, program="tell@v1", failover=[laptop.peer])
    await laptop.upsert({"watch": watch})
    await laptop.upsert({"synced in": {}}, "notes")
    await house.settle()
    await house.stop(server)
    await laptop.upsert({"in the gap": {}}, "notes")
    await house.advance(12)
    await house.start(server)
    await house.advance(1)
    await house.add("spare")
    await laptop.upsert({"back": {}}, "notes")
    await house.advance(1)
    runs = [(run["eventId"], run["device"]) for run in await server.runs("watch")]
    assert runs == [("synced in", server.peer), ("in the gap", laptop.peer), ("back", server.peer)]


async def test_run_now_reaches_the_owner_from_any_device(house, laptop, server):
    await laptop.upsert({"job": laptop.reminder("job", 0, owner=laptop.peer)})
    await house.settle()
    await laptop.upsert({"job": {"owner": server.peer}})
    await laptop.act(triggers.run_now, triggers.RunNow(id="job"))
    await house.advance(1)
    assert [run["device"] for run in await laptop.runs("job")] == [laptop.peer, server.peer]


async def test_a_run_that_has_expired_here_is_not_taken_back_from_a_peer(house, laptop, server):
    await house.stop(server)
    await laptop.upsert({"job": laptop.reminder("job", 0, owner=laptop.peer)})
    await house.settle()
    await house.stop(laptop)
    await house.clock.advance(2 * 3600)
    await house.start(server)
    await server.device.store.write(lambda tx: settings.change(tx, server.space, {"keepRunsS": 3600}))
    await server.device.sweeper.sweep()
    house.running.append(await laptop.start())
    await until(server.said)
    await until(lambda: server.query("agent_triggers", filter={"lastStatus": "ok"}))
    assert await server.query("agent_trigger_runs", includeDeleted=True) == []


async def test_a_group_is_not_left_empty_under_its_triggers(house, laptop, server):
    await laptop.act(devices.set_group, "servers", devices.Group(members=["server"]))
    await laptop.upsert({"pill": laptop.reminder("pill", 2, owner="any:servers")})
    with pytest.raises(BadInput, match="'pill' is on this group"):
        await laptop.act(devices.set_group, "servers", devices.Group(members=[]))
    await house.stop(server)
    await laptop.act(devices.revoke_device, "server", devices.Revoke())
    await house.advance(2)
    assert await laptop.said() == ["pill"]


async def test_prune_does_not_risk_a_snooze_made_on_a_device_that_is_away(house, laptop, server):
    await laptop.upsert({"pill": laptop.reminder("pill", 0)})
    await house.settle()
    await house.stop(server)
    await house.advance(11)
    with pytest.raises(Unavailable, match="server is away"):
        await laptop.act(prune.prune, prune.Prune())
    assert (await laptop.act(prune.prune, prune.Prune(force=True))).record_ids == ["pill"]


async def test_a_copy_from_before_pairing_finds_its_account_again(house, laptop, tmp_path):
    await house.stop(laptop)
    shutil.copytree(laptop.home.path, tmp_path / "old")
    await house.start(laptop)
    server = await house.add("server")
    await server.upsert({"new": {}}, "notes")
    await house.stop(server)
    await house.stop(laptop)
    shutil.rmtree(laptop.home.path)
    (tmp_path / "old").rename(laptop.home.path)
    await house.start(laptop)
    house.running.append(await server.start())
    assert await until(lambda: laptop.query("notes")) == [{"id": "new"}]
