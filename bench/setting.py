"""Setting reminders: from Python and over HTTP, beside the peers, and from a shell."""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing

from bench.measuring import scratch
from bench.subjects import OURS, PEERS, Tickwell, backlog, started
from tests.support.served import COMMAND
from tickwell import embed

_CALLS, _CALLERS, _BATCHED = 2_000, 20, 20_000


def schedule() -> Iterator[str]:
    """Each call returns once its job is on disk. The median of three rounds, in which the subjects take turns."""
    names = (*PEERS, "embed, one call at a time", f"embed, {_CALLERS} callers", "batches of 1,000 over HTTP")
    rounds = [
        [*(_rate(name, _CALLS) for name in PEERS), _embedded_rate(1), _embedded_rate(_CALLERS), _rate(OURS, _BATCHED)]
        for _ in range(3)
    ]
    rates = dict(zip(names, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    fastest = max(PEERS, key=rates.__getitem__)
    for name, rate in rates.items():
        yield f"{name:28}{rate:6,.0f}/s, {rate / rates[fastest]:.2f} times {fastest}"


def command() -> Iterator[str]:
    with scratch() as folder, closing(Tickwell(folder)) as subject:
        ours = _process_ms([*COMMAND, "remind", "tomorrow 9am", "take the pill", "--home", str(subject.served.home)])
    bare = _process_ms([sys.executable, "-c", "pass"])
    yield f"tickwell remind, whole process, median of 21: {ours:.0f} ms, {ours / bare:.1f} times a bare Python"


def _rate(name: str, count: int) -> float:
    with started(name) as subject:
        return count / subject.add(backlog(count))


def _embedded_rate(callers: int) -> float:
    """One call for each reminder. Callers that wait together share a commit."""
    numbers = iter(range(_CALLS))

    async def call(device: embed.Embedded) -> None:
        for n in numbers:
            await device.remind(f"in {86_400 + n} seconds", f"stand up and stretch {n}")

    async def measure() -> float:
        with scratch() as folder:
            async with embed.open_home(folder / "home") as device:
                began = time.perf_counter()
                await asyncio.gather(*(call(device) for _ in range(callers)))
                return _CALLS / (time.perf_counter() - began)

    return asyncio.run(measure())


def _process_ms(arguments: list[str]) -> float:
    seconds = []
    for _ in range(21):
        began = time.perf_counter()
        subprocess.run(arguments, check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)
