"""Reminders, beside APScheduler. A delivery's time is taken as its row is written, just before the commit."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing

from bench.apscheduler_peer import APScheduler
from bench.device import Tickwell
from bench.measuring import idle_cpu_percent, percentile_ms, resident_mb, scratch

DAY = 86_400
Subject = Tickwell | APScheduler


def burst() -> Iterator[str]:
    rounds = [[_burst_rate(kind, 1_000) for kind in (Tickwell, APScheduler)] for _ in range(3)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    yield f"1,000 due at once, median of 3: {ours:,.0f}/s; APScheduler {theirs:,.0f}/s; ratio {ours / theirs:.2f}"


def lateness() -> Iterator[str]:
    """APScheduler takes minutes to store 100,000 jobs, so it gets a tenth of the backlog."""
    p99 = []
    for kind, backlog in ((Tickwell, 100_000), (APScheduler, 10_000)):
        with scratch() as folder, closing(kind(folder)) as subject:
            subject.add([(-1 - i, time.time() + DAY + i) for i in range(backlog)])
            start = time.time() + 3
            jobs = [(i, start + i / 30) for i in range(300)]
            subject.add(jobs)
            late = [at - jobs[i][1] for i, at in _await(subject, jobs)]
            p99.append(percentile_ms(late, 99))
            label = f"{kind.name}, {backlog:,} pending"
            yield f"{label}: late by {percentile_ms(late, 50):.1f} ms at p50, {p99[-1]:.1f} ms at p99"
            pid = subject.process.pid
            yield f"{label}: idle at {idle_cpu_percent(pid):.2f}% CPU and {resident_mb(pid):.0f} MB"
    yield f"p99 lateness, ratio to APScheduler: {p99[0] / p99[1]:.2f}"


def _burst_rate(kind: type[Subject], count: int) -> float:
    with scratch() as folder, closing(kind(folder)) as subject:
        due = time.time() + (2 if kind is Tickwell else 6)
        jobs = [(i, due) for i in range(count)]
        subject.add(jobs)
        assert time.time() < due, "loading ran past the due time, so the burst is void"
        return count / (max(at for _, at in _await(subject, jobs)) - due)


def _await(subject: Subject, jobs: list[tuple[int, float]]) -> list[tuple[int, float]]:
    time.sleep(max(jobs[-1][1] - time.time(), 0))
    deadline = time.monotonic() + 60
    while subject.delivered() < len(jobs) and time.monotonic() < deadline:
        time.sleep(0.5)
    deliveries = subject.deliveries()
    assert sorted(i for i, _ in deliveries) == [i for i, _ in jobs], f"{subject.name} lost or doubled a job"
    return deliveries
