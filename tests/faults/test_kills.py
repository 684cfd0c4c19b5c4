"""The short form of `make faults`, and proof that its oracle can tell."""

import copy
import sys

import pytest

from tests.faults import kills, oracle, pool
from tests.faults.load import Load, User
from tests.support.waiting import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a port be held for another process")


def test_random_kills_under_load_lose_and_double_nothing(tmp_path):
    with pool.paired(tmp_path, 3) as devices:
        problems, counts = kills.run(devices, seed=1, kills=6, rate=8, pause_s=0.2)
    assert (problems, counts["kills"]) == ([], 6)


def test_the_oracle_notices_any_record_that_is_lost_or_doubled(tmp_path):
    with pool.paired(tmp_path, 1) as devices, (load := Load(devices, seed=1)).shop_open():
        with load.running(rate=100):
            wait_for(lambda: {name.partition("-")[0] for name in load.users[0].acknowledged.copy()} == {*User.KINDS})
        problems, state = oracle.verdict(devices, load)
    assert problems == []

    def noticed(dataset, change):
        change((changed := copy.deepcopy(state))[dataset])
        return any(oracle.problems(changed, load))

    for dataset in ("notes", "pings", "chat_messages", "ledger"):
        assert noticed(dataset, dict.popitem), dataset
    for dataset in ("chat_messages", "ledger", "agent_trigger_runs"):
        assert noticed(dataset, lambda records: records.update({key * 2: records[key] for key in records})), dataset
    assert noticed("agent_trigger_runs", lambda runs: next(iter(runs.values())).update(status="running"))
