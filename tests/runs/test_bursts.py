"""Many runs at once are recorded as one is."""

from collections import Counter

from tests.support.waiting import until
from tickwell.records import datasets

NAMES = sorted(map(str, range(1_200)))


async def test_receipts_keep_up_with_the_messages_of_a_burst(rig):
    seen, gaps = Counter(), []

    def count(changes):
        seen.update(change.dataset.name for change in changes)
        gaps.append(seen["chat_messages"] - seen[datasets.TRIGGER_RUNS])

    with rig.device.store.listening(count):
        await rig.upsert({name: rig.reminder(name, after=0) for name in NAMES})
        await rig.settle()
    assert gaps[-1] == 0 and max(gaps) <= 384, "only runs that are under way lack a receipt"
    assert sorted(await rig.said()) == NAMES


async def test_a_change_of_owner_and_a_stop_in_mid_burst_run_nothing_twice(house):
    laptop, server = await house.add("laptop"), await house.add("server")
    await laptop.upsert({name: laptop.reminder(name, after=0, owner=laptop.peer) for name in NAMES})
    await until(laptop.said)
    await laptop.upsert({name: {"owner": server.peer} for name in NAMES})
    await house.stop(laptop)
    await house.start(laptop)
    runs = await server.query(datasets.TRIGGER_RUNS)
    assert sorted(run["triggerId"] for run in runs) == sorted(await server.said()) == NAMES
