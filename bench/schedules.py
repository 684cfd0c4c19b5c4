"""A device that holds 100,000 recurring triggers."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta

from bench.measuring import idle_cpu_percent, percentile_ms, resident_mb, scratch
from bench.subjects import BATCH, Tickwell
from tests.support.served import Served

STORED = 100_000
ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata")


def crons() -> Iterator[str]:
    return _measure(lambda minute, hour, day: {"cron": f"{minute} {hour} {day.day % 28 + 1} * *"})


def rrules() -> Iterator[str]:
    return _measure(
        lambda minute, hour, day: {
            "rrule": "FREQ=WEEKLY;INTERVAL=2",
            "start": f"{day:%Y-%m-%d}T{hour:02}:{minute:02}:00",
        }
    )


def _measure(spec: Callable[[int, int, datetime], dict[str, str]]) -> Iterator[str]:
    with scratch() as folder, closing(Tickwell(folder)) as subject:
        device, empty_s = subject.served, _start_up_s(subject.served)
        day = datetime.now(UTC) + timedelta(days=10)  # So that none fires meanwhile.
        for start in range(0, STORED, BATCH):
            specs = {
                i: spec(i % 60, i // 60 % 24, day) | {"tz": ZONES[i // 1_440 % 4]} for i in range(start, start + BATCH)
            }
            device.upsert({f"c{i}": device.reminder(str(i), 0, kind="cron", spec=each) for i, each in specs.items()})
        assert device.query("agent_triggers", filter={"id": "c0"})[0]["nextRunAt"] > time.time()
        yield f"start-up to the first reminder: {_start_up_s(device):.2f} s; with none stored, {empty_s:.2f} s"
        edits = [_edit_s(device, f"c{i}") for i in range(100)]
        p50, p99 = percentile_ms(edits, 50), percentile_ms(edits, 99)
        yield f"an edit takes effect in {p50:.1f} ms at p50, {p99:.1f} ms at p99"
        time.sleep(10)
        pid = device.process.pid
        yield f"idle at {idle_cpu_percent(pid):.2f}% CPU and {resident_mb(pid):.0f} MB"


def _start_up_s(device: Served) -> float:
    """From spawning the process until it has taken, and fired, a reminder that is due. The median of three."""
    times = []
    for attempt in range(3):
        device.stop()
        began = time.monotonic()
        name = f"start {time.time()} {attempt}"
        device.start().upsert({name: device.reminder("", 0)})
        device.settled(name)
        times.append(time.monotonic() - began)
    return statistics.median(times)


def _edit_s(device: Served, trigger_id: str) -> float:
    """From before the request that makes a stored cron due at once, until its run starts."""
    began = time.time()
    device.upsert({trigger_id: {"kind": "once", "spec": {"at": 0}}})
    return float(device.settled(trigger_id)["lastRunAt"]) - began
