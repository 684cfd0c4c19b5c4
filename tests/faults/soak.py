"""A steady load for minutes, with subscribers coming and going, while each device's resources are counted."""

import signal
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.faults import oracle
from tests.faults.load import Load
from tests.support.waiting import wait_for

PROBED = [sys.executable, str(Path(__file__).with_name("probed.py"))]

_SAMPLES = 60
_GROWTH_MAX = {"device MiB": 4, "worker MiB": 4, "Python blocks": 5_000, "descriptors": 8, "threads": 2, "tasks": 10}
"""From the second quarter of the soak to the last. In the first, caches fill."""


def run(devices, seed, seconds, rate):
    """Gives the problems, and for each measure its median in each quarter, on the device where it grew most."""
    load, samples = Load(devices, seed), [[] for _ in devices]
    with load.shop_open():
        with load.running(rate):
            began = time.monotonic()
            for number in range(1, _SAMPLES + 1):
                for device, taken in zip(devices, samples, strict=True):
                    _browse(device)
                    taken.append(_measure(device))
                time.sleep(max(0, began + seconds * number / _SAMPLES - time.monotonic()))
        problems, state = oracle.verdict(devices, load)
    figures = {"requests acknowledged": len(load.acknowledged)}
    figures["runs"] = len(state["agent_trigger_runs"]) + len(state["agent_runs"])
    for name, growth_max in _GROWTH_MAX.items():
        figures[name] = worst = max((_quarters(taken, name) for taken in samples), key=lambda by: by[3] - by[1])
        if worst[3] - worst[1] > growth_max:
            problems.append(f"{name} grew from {worst[1]} to {worst[3]}")
    return problems, figures


def _browse(device):
    for dataset in ("notes", "agent_triggers", "agent_trigger_runs"):
        body = {"objectId": device.anchor, "dataset": dataset, "limit": 20}
        with device.http.stream("POST", f"{device.base}/query/subscribe", json=body) as reply:
            assert next(reply.iter_lines()) == "event: ready"
    device.call("GET", "/v1/devices")


def _measure(device):
    def probes():
        return [line.split()[1:] for line in device.log.read_text().splitlines() if line.startswith("probe ")]

    before, process, workers = len(probes()), psutil.Process(device.process.pid), [0]
    process.send_signal(signal.SIGUSR1)
    tasks, blocks = map(int, wait_for(lambda: probes()[before:])[0])
    for worker in process.children():
        with suppress(psutil.NoSuchProcess):
            workers.append(worker.memory_info().rss)
    memory = {"device MiB": process.memory_info().rss / 2**20, "worker MiB": max(workers) / 2**20}
    handles = {"descriptors": process.num_fds(), "threads": process.num_threads(), "tasks": tasks}
    return memory | handles | {"Python blocks": blocks}


def _quarters(samples, name):
    size = len(samples) // 4
    return [round(statistics.median(s[name] for s in samples[at * size : (at + 1) * size]), 1) for at in range(4)]
