"""What every workload needs: scratch folders, percentiles, and a process's use of the machine."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil


@contextmanager
def scratch() -> Iterator[Path]:
    """Under $TMPDIR, which must be a real disk for fsync to cost anything."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def percentile_ms(seconds: list[float], percent: int) -> float:
    return 1000 * sorted(seconds)[math.ceil(len(seconds) * percent / 100) - 1]


def wait_until_still(read: Callable[[], int], still_s: float, goal: float = math.inf, every_s: float = 0.05) -> None:
    """Until a number reaches its goal, or has not changed for this long."""
    seen, changed_at = -1, time.monotonic()
    while seen < goal and time.monotonic() - changed_at < still_s:
        time.sleep(every_s)
        if (number := read()) != seen:
            seen, changed_at = number, time.monotonic()


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def idle_cpu_percent(pid: int, seconds: float = 20) -> float:
    """Of one core, with child processes, living or ended."""

    def used() -> float:
        return float(sum(sum(process.cpu_times()[:4]) for process in family(pid)))

    before = used()
    time.sleep(seconds)
    return 100 * (used() - before) / seconds


def resident_mb(pid: int) -> float:
    """With child processes. Pages that they share count once for each."""
    return float(sum(process.memory_info().rss for process in family(pid))) / 1e6
