"""A reminder's way to the phone and a tap's way back, through ntfy on loopback. The peer is a bare publisher."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import httpx

from bench.measuring import idle_cpu_percent, percentile_ms, scratch
from tests.support import ntfy
from tests.support.served import Served

NOTICES = 50
IDLE_S = 120


def phone() -> Iterator[str]:
    with scratch() as folder, closing(ntfy.Server(folder).start()) as server:
        served = Served(folder / "home").start()
        try:
            time.sleep(5)
            without = idle_cpu_percent(served.process.pid, IDLE_S)
            topic = served.cli("phone", "--server", server.url, "--ahead")["topic"]
            with httpx.stream("GET", f"{server.url}/{topic}/json", trust_env=False, timeout=60) as stream:
                events = map(json.loads, stream.iter_lines())
                rounds = [_round(server, served, topic, events, f"r{number}") for number in range(NOTICES)]
            time.sleep(5)
            listening = idle_cpu_percent(served.process.pid, IDLE_S)
        finally:
            served.stop()
    notices, taps, bare = ([*each] for each in zip(*rounds, strict=True))
    for label, times in {"due to notice": notices, "tap to effect": taps, "a bare publisher to notice": bare}.items():
        p50, ratio = percentile_ms(times, 50), percentile_ms(times, 50) / percentile_ms(bare, 50)
        yield f"{label}: {p50:.1f} ms at p50, {percentile_ms(times, 100):.1f} ms at most; ratio {ratio:.1f}"
    yield f"idle at {listening:.3f}% CPU while listening, and {without:.3f}% with no phone"


def _round(server: ntfy.Server, served: Served, topic: str, events: Iterator[Any], name: str) -> tuple[float, ...]:
    """Returns the seconds from the due time to the notice, from the tap to its record, and a bare publisher's."""
    served.upsert({name: served.reminder(name, due := time.time() + 0.2)})
    notice = next(each for each in events if each.get("title") == name)
    rung = time.time()
    server.post(notice["actions"][0]["url"].rpartition("/")[2], notice["actions"][0]["body"])
    while not served.query("agent_occurrences", filter={"triggerId": name, "doneAt": {"$exists": True}}):
        continue
    done = time.time()
    next(each for each in events if each["event"] == "message_delete")
    began = time.time()
    server.post(topic, "bare")
    next(each for each in events if each.get("message") == "bare")
    return rung - due, done - rung, time.time() - began
