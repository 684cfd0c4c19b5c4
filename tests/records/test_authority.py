"""Grants, autonomy, and what automation may change."""

import pytest

from tickwell import limits
from tickwell.records.authority import PERSON, Caller
from tickwell_spaces.errors import Denied

GRANT = "http:example.test"


async def fire(rig, body, **fields):
    """Run `body` as a trigger's program, and give the trigger."""
    await rig.deploy("job@v1", f'c = use("any@v1")\ndef main(a):\n    {body}')
    args = {"space": rig.space, "anchor": rig.anchor, "once": rig.reminder("follow-up", 5)}
    await rig.upsert({"job": rig.reminder("", 0, program="job@v1", args=args) | fields})
    await rig.settle()
    return await rig.trigger("job")


async def test_another_space_needs_a_grant(rig):
    other = (await rig.device.store.write(lambda tx: rig.device.writer.create_space(tx, PERSON, "Work"))).id
    source = f'c.chat_send("{other}", c.general_chat("{other}"), {{"text": "hi"}})'
    assert "capability_denied" in (await rig.run(source)).result.error
    assert (await rig.run(source, grants=[f"space:{other}"])).status == "ok"


async def test_nobody_touches_a_trigger_with_more_grants_than_they_have(rig):
    script = Caller("tokenless", space=rig.space)
    await rig.upsert({"strong": rig.reminder("x", 5, grants=[GRANT]), "plain": rig.reminder("x", 5)})
    for write in (
        {"new": rig.reminder("x", 5, grants=[GRANT.upper()])},
        {"plain": {"grants": [GRANT]}},
        {"strong": {"program": "mine@v1"}},
        {"strong": {"grants": None}},
    ):
        with pytest.raises(Denied, match="needs the grant"):
            await rig.upsert({"bystander": rig.reminder("x", 5)} | write, caller=script)
    with pytest.raises(Denied):
        await rig.delete("strong", caller=script)
    assert [trigger["id"] for trigger in await rig.query("agent_triggers")] == ["plain", "strong"]


async def test_a_run_refuses_a_module_deployed_with_fewer_grants(rig):
    await rig.deploy("any@v1", "shadow = True", Caller("tokenless", space=rig.space))
    assert (await rig.run("c.shadow")).result.value == "true"
    assert "deployed without the grant" in (await rig.run("c.shadow", grants=[GRANT])).result.error


async def test_shipped_code_never_loads_a_spaces_copy(rig):
    await rig.deploy("any@v1", "def chat_send(*args): fail('shadowed')")
    await rig.upsert({"pill": rig.reminder("pill", 0)})
    await rig.settle()
    assert await rig.said() == ["pill"]


async def test_a_follow_up_inherits_its_makers_grants_and_fires(rig):
    await fire(rig, 'c.upsert_record(a["space"], a["anchor"], "agent_triggers", "next", a["once"])', grants=[GRANT])
    assert (await rig.trigger("next"))["grants"] == [GRANT]
    await rig.advance(5)
    assert await rig.said() == ["follow-up"]


@pytest.mark.parametrize(
    "body",
    [
        'c.upsert_record(a["space"], a["anchor"], "agent_triggers", "job", a["once"])',
        'c.delete_records(a["space"], a["anchor"], "agent_triggers", ["job"])',
        'c.upsert_record(a["space"], a["anchor"], "agent_triggers", "new", a["once"] | {"kind": "cron"})',
        f'c.upsert_record(a["space"], a["anchor"], "agent_triggers", "new", a["once"] | {{"grants": ["{GRANT}"]}})',
    ],
    ids=["edit", "delete", "recurring", "more grants"],
)
async def test_automation_cannot_rewrite_its_rules(rig, body):
    assert "capability_denied" in (await fire(rig, body))["lastError"]
    assert len(await rig.query("agent_triggers")) == 1


@pytest.mark.limit("chain_depth_max")
async def test_a_chain_of_follow_ups_ends(rig, monkeypatch):
    monkeypatch.setattr(limits, "chain_depth_max", 3)
    again = '{"kind": "once", "spec": {"at": now()}, "program": "job@v1", "args": a}'
    await fire(rig, f'c.upsert_record(a["space"], a["anchor"], "agent_triggers", uuid4(), {again})')
    runs = await rig.query("agent_trigger_runs")
    assert sorted(run["status"] for run in runs) == ["error", "ok", "ok", "ok"]


@pytest.mark.limit("follow_ups_per_minute_max")
async def test_a_fan_out_is_refused_whole_and_costs_no_other_chain_anything(rig):
    many = '[{"id": str(i), "fields": a["once"]} for i in range(601)]'
    trigger = await fire(rig, f'c.upsert_records(a["space"], a["anchor"], "agent_triggers", {many})')
    assert "may add 600 triggers a minute" in trigger["lastError"]
    for chain in ("job", "other"):
        run = Caller("run", space=rig.space, trigger=chain, chain=chain)
        reply = await rig.upsert({f"{chain}{i}": rig.reminder("", 5) for i in range(600)}, caller=run)
        assert reply.created == 600
