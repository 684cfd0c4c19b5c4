"""`kill -9` at random, under load. A victim may be starting, recovering or syncing, and several may be down at once."""

import random
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.faults import oracle
from tests.faults.load import Load
from tests.support.waiting import PATIENCE_S, wait_for


def run(devices, seed, kills, rate, pause_s):
    """Gives the problems, and counts of what happened."""
    choice, load, workers, counts = random.Random(seed), Load(devices, seed), [], Counter()
    with load.shop_open():
        with load.running(rate):
            while counts["kills"] < kills:
                time.sleep(choice.uniform(0, 2 * pause_s))
                victims = choice.sample(devices, choice.choices([1, 2, len(devices)], [8, 1, 1])[0])
                if choice.random() < 0.8:
                    wait_for(lambda victims=victims: all(map(_is_serving, victims)))
                    _await_more(load)
                for device in victims[: kills - counts["kills"]]:
                    assert device.process.poll() is None, device.log.read_text()
                    workers += psutil.Process(device.process.pid).children()
                    counts.update(["kills", *["kills while starting"] * (not _is_serving(device))])
                    device.process.kill()
                    device.process.wait(PATIENCE_S)
                    device.spawn()
                if choice.random() < 0.2:
                    counts["workers killed"] += _kill_workers(choice.choice(devices))
        wait_for(lambda: all(map(_is_serving, devices)))
        problems, state = oracle.verdict(devices, load)
    with suppress(AssertionError):
        wait_for(lambda: not any(map(_is_alive, workers)))
    problems += [f"the worker {worker.pid} outlived its device" for worker in workers if _is_alive(worker)]
    counts["requests acknowledged"] = len(load.acknowledged)
    counts["runs"] = len(state["agent_trigger_runs"]) + len(state["agent_runs"])
    counts["pieces of work"] = sum(fact["terminal"] for fact in state["ledger"].values())
    counts["redrives"] = sum(fact["kind"] == "work.attempt_failed" for fact in state["ledger"].values())
    return problems, counts


def _await_more(load):
    """However slow the machine, there is something to lose."""
    before = sum(len(user.acknowledged) for user in load.users)
    wait_for(lambda: sum(len(user.acknowledged) for user in load.users) >= before + 5)


def _is_serving(device):
    assert device.process.poll() is None, device.log.read_text()
    return (device.home / "address.json").exists()


def _kill_workers(device):
    workers = psutil.Process(device.process.pid).children() if _is_serving(device) else []
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    return len(workers)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
