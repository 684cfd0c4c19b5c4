"""Three nodes and three devices, as processes on real time, with everything going wrong at once."""

import json
import time
from collections import defaultdict

from tests.support.relayed import account
from tests.support.waiting import wait_for

SLOW = """
def main(args):
    sleep(1)
    for _ in range(600 if args["text"] == "0" else 0):  # This one is sure to be under way when its device is killed.
        if use("any@v1").query(args["space"], args["anchor"], "gate"):
            break
        sleep(0.5)
    use("remind@v1").main(args)
"""
FIRES = 150


def test_each_occurrence_gives_one_message_and_runs_twice_only_if_its_winner_vanished(tmp_path):
    with account(tmp_path, devices=3, nodes=3) as (cluster, (steady, killed, cut_off)):
        steady.call("PUT", "/v1/groups/pool", {"members": [steady.peer, killed.peer, cut_off.peer]})
        steady.call("PUT", f"{steady.base}/programs/slow@v1", {"source": SLOW})
        start, triggers = time.time() + 2, {}
        for number in range(FIRES):
            fields = steady.reminder(str(number), start + number / 50, owner="any:pool", program="slow@v1")
            triggers[f"r{number}"] = fields | {"args": fields["args"] | {"anchor": steady.anchor}}
        triggers["r0"] |= {"owner": killed.peer, "failover": [steady.peer]}
        steady.upsert(triggers)

        held = {"triggerId": "r0", "device": killed.peer, "status": "sleeping"}
        wait_for(lambda: steady.query("agent_trigger_runs", filter=held))
        killed.kill()
        cut_off.cable.cut()
        steady.upsert({"open": {}}, "gate")
        cut_off.upsert({"offline": {"n": 1}}, "notes")
        [leases] = (name for name in cluster.servers[0].streams() if name.startswith("KV_"))
        wait_for(lambda: cluster.leader(leases)).kill()
        wait_for(lambda: len(steady.said()) >= FIRES, every_s=0.3)

        cut_off.cable.mend()
        killed.start()
        ended = {"endedAt": {"$exists": False}}
        for device in (steady, killed, cut_off):
            wait_for(lambda d=device: d.query("notes") and len(d.said()) >= FIRES, every_s=0.3)
            wait_for(lambda d=device: not d.query("agent_trigger_runs", filter=ended), every_s=0.3)
            assert sorted(map(int, device.said())) == list(range(FIRES))
        ran_on = defaultdict(list)
        for run in steady.query("agent_trigger_runs"):
            ran_on[run["triggerId"]].append((run["device"], run.get("lapsed", False)))
        assert (killed.peer, True) in [run for runs in ran_on.values() for run in runs]
        for runs in ran_on.values():
            assert sum(not lapsed for _, lapsed in runs) == 1 and (steady.peer, True) not in runs, json.dumps(runs)
