"""`tickwell serve` processes that can reach only a NATS server on loopback."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from bench.measuring import scratch
from bench.sync import NOTES, delay, note
from tests.support.nats import Cluster, Server, version
from tests.support.relayed import account
from tests.support.served import Served
from tests.support.waiting import wait_for

_SPELL_S, _WRITES = 20, 400
_COUNTERS = ("in_msgs", "in_bytes", "out_msgs", "out_bytes")


def relayed() -> Iterator[str]:
    release = ".".join(map(str, version()))
    for nodes in (1, 3):
        with _account(2, nodes) as (_, (first, second)):
            yield f"NATS {release}, cluster of {nodes}, 500 writes: {delay(first, second)}"


def traffic() -> Iterator[str]:
    """Payloads as the server counts them for its clients. The devices write in turn, and idling is subtracted."""
    for count in (2, 10):
        with _account(count, 1) as (cluster, devices):
            yield from _traffic(cluster.servers[0], devices)


def _traffic(server: Server, devices: list[Served]) -> Iterator[str]:
    def write() -> None:
        for i in range(_WRITES):
            devices[i % count].upsert({f"n{i}": note(i)}, NOTES)
            time.sleep(_SPELL_S / _WRITES)
        wait_for(lambda: all(len(device.query(NOTES, limit=_WRITES)) == _WRITES for device in devices))
        time.sleep(2)  # For anything that a device would send again.

    count = len(devices)
    idle_s, idle = _spent(server, lambda: time.sleep(_SPELL_S))
    up, up_bytes, down, down_bytes, stored, _, cpu_s = (each / idle_s / count for each in idle)
    yield (
        f"{count} devices, each idle, per s: {up:.2f} messages and {up_bytes:.0f} B up, {down:.2f} and "
        f"{down_bytes:.0f} B down, {stored:.2f} stored; {1e6 * cpu_s:.0f} µs of the server's CPU"
    )
    busy_s, busy = _spent(server, write)
    each_write = ((total - idling * busy_s / idle_s) / _WRITES for total, idling in zip(busy, idle, strict=True))
    up, up_bytes, down, down_bytes, stored, stored_bytes, cpu_s = each_write
    yield (
        f"{count} devices, each write: {up:.2f} messages and {up_bytes:.0f} B up, {stored:.2f} and {stored_bytes:.0f} "
        f"B stored, {down / count:.2f} and {down_bytes / count:.0f} B down to each; {1e6 * cpu_s:.0f} µs of CPU"
    )


def _spent(server: Server, work: Callable[[], None]) -> tuple[float, list[float]]:
    """The time that it took, and what the server counted meanwhile."""

    def counted() -> list[float]:
        clients, (stream,) = server.monitor("connz")["connections"], server.streams().values()
        cpu_s = sum(psutil.Process(server.pid).cpu_times()[:2])
        carried = [sum(client[counter] for client in clients) for counter in _COUNTERS]
        return [*carried, stream["state"]["messages"], stream["state"]["bytes"], cpu_s]

    before, began = counted(), time.monotonic()
    work()
    return time.monotonic() - began, [now - then for now, then in zip(counted(), before, strict=True)]


@contextmanager
def _account(count: int, nodes: int) -> Iterator[tuple[Cluster, list[Served]]]:
    with scratch() as folder, account(folder, count, nodes, cables=False) as (cluster, devices):
        time.sleep(6)
        yield cluster, devices
