"""This version opens the home that each release made, and restores its backup."""

import json
import shutil
from pathlib import Path

import pytest

from tests.releases.keeping import ring
from tests.releases.unplugged import Unplugged
from tests.support.clock import FakeClock
from tests.support.rig import Rig
from tests.support.waiting import until
from tickwell.admin.backup import archive, export, phrase, restoring
from tickwell.features.http import secrets
from tickwell.home import Home
from tickwell.operations import devices, work
from tickwell.records import settings
from tickwell.runs.replay import replay
from tickwell_spaces.sync.catch_up import Stage
from tickwell_spaces.sync.mesh import Mesh

KEPT = sorted(home.parent for home in Path(__file__).parent.glob("*/home"))


@pytest.fixture(params=KEPT, ids=lambda folder: folder.name)
def kept(request):
    return request.param


@pytest.fixture(params=["copied", "restored"])
async def rig(request, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(Mesh, "_stage_with", lambda *_: Stage.CURRENT)  # Its peer will never answer.
    home = Home(tmp_path / "home")
    if request.param == "copied":
        shutil.copytree(kept / "home", home.path)
        for path in (home.path, *home.path.iterdir()):
            path.chmod(0o700 if path.is_dir() else 0o600)
    else:
        with (kept / "home.backup").open("rb") as file:
            await restoring.restore(home, archive.Reader(file), phrase.read((kept / "test-phrase.txt").read_text()))
    rig = await Rig(home, FakeClock("2027-03-03T08:01:00"), Unplugged()).start()

    async def is_active():
        return (await rig.act(devices.list_devices)).active["bao"] == rig.peer

    await until(is_active)
    await rig.settle()
    yield rig
    await rig.stop()


def records(text):
    lines = [line for line in map(json.loads, text.splitlines()) if line["type"] == "record"]
    return {(line["space"], line["objectId"], line["dataset"], line["id"]): line["fields"] for line in lines}


def test_there_is_a_kept_home():
    assert KEPT


async def test_everything_is_there(rig, kept):
    found = records("".join([piece async for piece in export.lines(rig.device.store, 0)]))
    for place, fields in records((kept / "export.jsonl").read_text(encoding="utf-8")).items():
        fields.pop("owner", None)  # A restored device inherits them.
        assert {name: found[place].get(name) for name in fields} == fields, place

    assert [each.code for each in (await rig.upsert({"gone": {}}, "notes")).rejections] == ["upsert.record_deleted"]
    assert (await rig.device.store.read(secrets.load))["token"].value == "a-test-value"
    assert (await rig.device.store.read(settings.defaults)).grace_s == 120
    members = (await rig.act(devices.list_devices)).devices
    assert [(member.name, member.groups) for member in members] == [("laptop", ["home"]), ("server", ["home"])]
    assert {"once", "cron", "interval", "record", "rule", "manual"} <= {each["id"] for each in await rig.listed()}

    runs = await rig.query("agent_trigger_runs") + await rig.query("agent_runs")
    ended = [await rig.device.engine.load(run["id"]) for run in runs if run["status"] in ("ok", "error")]
    assert len(ended) > 10 and sum(len(run.journal) for run in ended) > 10
    for run in ended:
        assert (await replay(rig.device.sandbox, run)).difference is None, run.spec.program


async def test_what_was_pending_happens_once_and_what_was_spent_stays_so(rig):
    before = len(await rig.said())
    await rig.answer()
    assert await rig.query("notes", filter={"id": "approved"}) == [{"id": "approved", "by": "a person"}]

    await ring(rig, "again")
    await rig.advance_to("2027-03-03T09:00:30")
    expected = ["count 2", "cron", "interval", "once", "record", "rule disk again", "stretch", "woken"]
    assert sorted((await rig.said())[before:]) == expected
    assert await rig.statuses("tripped") == ["error"]

    endings = await rig.query("ledger", filter={"terminal": True})
    assert [(fact["kind"], fact["data"]["result"]) for fact in endings] == [("work.completed", "first")] * 3
    repeated = work.Enqueue(program="job@v1", intent={"sleep": 0}, key="done")
    assert await rig.enqueue(repeated) == endings[0]["workId"]
