"""What any caller's write does, and what none may do."""

import pytest

from tickwell import limits
from tickwell.records import datasets
from tickwell.records.authority import PERSON, Caller
from tickwell_spaces.errors import BadInput, Denied


async def test_only_the_fields_sent_change_and_null_clears_one(rig):
    await rig.upsert({"a": {"x": 1, "y": 2, "z": 3}, "b": {"x": 1}}, "notes")
    reply = await rig.upsert({"a": {"x": 5, "y": None}, "b": {"x": 1.0}, "c": {}}, "notes")
    assert (reply.created, reply.updated, reply.skipped) == (1, 1, 1)
    assert await rig.query("notes") == [{"id": "a", "x": 5, "z": 3}, {"id": "b", "x": 1}, {"id": "c"}]


async def test_a_rejected_record_leaves_the_rest_of_its_batch(rig):
    await rig.delete("gone", dataset="notes")
    big = {"text": "x" * limits.record_bytes_max}
    reply = await rig.upsert({"gone": {"x": 1}, "big": big, "other": {"id": "else"}, "kept": {"x": 1}}, "notes")
    codes = ["upsert.record_deleted", "record.too_large", "upsert.id_mismatch"]
    assert [(rejection.index, rejection.code) for rejection in reply.rejections] == list(enumerate(codes))
    assert await rig.query("notes") == [{"id": "kept", "x": 1}]


@pytest.mark.parametrize("name", ["$version", "a.b", ""])
async def test_a_field_name_cannot_reach_the_hosts_fields_or_pass_for_a_path(rig, name):
    with pytest.raises(BadInput, match="cannot be written"):
        await rig.upsert({"a": {name: 1}}, "notes")


async def test_reserved_datasets_refuse_every_caller_in_any_spelling(rig):
    for name in [*datasets.RESERVED, " Programs"]:
        for caller in (PERSON, Caller("tokenless", space=rig.space)):
            with pytest.raises(Denied, match="reserved"):
                await rig.upsert({"a": {"x": 1}}, name, caller)
            with pytest.raises(Denied, match="reserved"):
                await rig.delete("a", dataset=name, caller=caller)
    run = await rig.run('c.upsert_record(space, anchor, "programs", "any@v1", {"source": ""})')
    assert "dataset.reserved" in run.result.error


async def test_a_trigger_in_the_wrong_place_is_refused_rather_than_never_fired(rig):
    with pytest.raises(BadInput, match="fire only from"):
        await rig.upsert({"a": rig.reminder("a", 0)}, "Agent_Triggers")


async def test_each_record_names_its_origin(rig):
    await rig.upsert({"person": {}}, "notes")
    await rig.upsert({"script": {}}, "notes", Caller("tokenless", space=rig.space))
    run = await rig.run('c.upsert_record(space, anchor, "notes", "guest", {})')
    assert {record["id"]: record["$origin"] for record in await rig.query("notes", includeOrigin=True)} == {
        "person": {"kind": "person", "depth": 0},
        "script": {"kind": "tokenless", "depth": 0},
        "guest": {"kind": "run", "depth": 1, "run": run.id},
    }
