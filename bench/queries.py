"""Indexed queries of a million records, over HTTP. The peer is a request that does nothing."""

import random
import time
from collections.abc import Callable, Iterator
from typing import Any

from bench import large_home
from bench.large_home import RUNS, TRIGGERS
from bench.measuring import percentile_ms


def query() -> Iterator[str]:
    pick, now = random.Random(0).randrange, time.time()
    queries: dict[str, Callable[[], dict[str, Any]]] = {
        "one by its id": lambda: {"filter": {"id": f"{pick(1, RUNS):032x}"}},
        "a trigger's last 10": lambda: {"filter": {"triggerId": f"t{pick(TRIGGERS)}"}, "sort": ["-ts"], "limit": 10},
        "50 from a time on": lambda: {"filter": {"ts": {"$gte": now - pick(1_000, RUNS)}}, "limit": 50},
    }
    with large_home.serving() as served:
        floor_ms = percentile_ms(_times(lambda: served.call("GET", "/v1/health")), 50)
        for name, options in queries.items():
            times = _times(lambda options=options: served.query("agent_trigger_runs", **options()))
            p50, p99 = percentile_ms(times, 50), percentile_ms(times, 99)
            yield f"{name:21}{p50:.1f} ms at p50, {p99:.1f} at p99; {p50 / floor_ms:.1f} times an empty request"


def _times(ask: Callable[[], object]) -> list[float]:
    times = []
    for _ in range(500):
        began = time.perf_counter()
        assert ask()
        times.append(time.perf_counter() - began)
    return times
