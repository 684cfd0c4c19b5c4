"""Kill the process at each commit point, start again, and count."""

import itertools
import shutil
import signal

from tests.support import doomed
from tests.support.clock import FakeClock
from tests.support.rig import Rig
from tickwell.home import Home

LATER = "2027-03-03T09:00:00"

# One of each thing that commits: a write, a read that a later write depends on, a computed use, a park, a follow-up.
JOB = """
c = use("any@v1")

def main(a):
    token = uuid4()
    c.chat_send(a["space"], a["chatId"], {"text": "first " + token})
    remind = use("remind" + "@v1")
    sleep(0)
    remind.main(a | {"text": "second " + token})
    once = {"kind": "once", "spec": {"at": now()}, "program": "remind@v1", "args": a | {"text": "third " + token}}
    c.upsert_record(a["space"], a["anchor"], "agent_triggers", token, once)
"""


def dies_at(commit, home):
    code = doomed.run(home, commit, LATER)
    assert code in (0, -signal.SIGKILL)
    return code != 0


async def test_a_run_has_each_effect_once_wherever_it_is_killed(rig, tmp_path):
    await rig.deploy("job@v1", JOB)
    args = {"space": rig.space, "chatId": rig.chat, "anchor": rig.anchor}
    await rig.upsert({"job": rig.reminder("", 60, program="job@v1", args=args)})
    await rig.stop()

    for commit in itertools.count(1):
        home = Home(shutil.copytree(rig.home.path, tmp_path / f"copy{commit}"))
        died = dies_at(commit, home)
        after = await Rig(home, FakeClock(LATER)).start()
        try:
            await after.settle()
            words, tokens = zip(*(text.split() for text in await after.said()), strict=True)
            assert (words, len(set(tokens))) == (("first", "second", "third"), 1), commit
            assert [run["status"] for run in await after.query("agent_trigger_runs")] == ["ok", "ok"], commit
        finally:
            await after.stop()
        if not died:
            break
    assert commit > 10


async def test_a_home_killed_as_it_is_first_made_still_opens(tmp_path):
    for commit in (1, 2):
        home = Home(tmp_path / f"home{commit}")
        assert dies_at(commit, home)
        rig = await Rig(home, FakeClock()).start()
        try:
            await rig.upsert({"pill": rig.reminder("pill", 0)})
            await rig.settle()
            assert await rig.said() == ["pill"]
        finally:
            await rig.stop()
