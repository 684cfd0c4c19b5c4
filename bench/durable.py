"""Durable work beside DBOS, and what parked and waiting runs cost."""

import threading
import time
from collections.abc import Callable, Iterator, Sized
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.measuring import percentile_ms, resident_mb, scratch
from bench.subjects import BATCH, Tickwell, started
from tests.support.served import Served

WORK, PARKED, WAITING = 1_000, 10_000, 200
JOB = """
def parse_intent(payload):
    return payload

def acquire(intent, ctx):
    return intent

def commit(outcome, tx):
    tx.append("done", outcome)
"""


def settle() -> Iterator[str]:
    """Timed from the first settlement to the last, which leaves out DBOS's wait for its one-second sweep."""
    with scratch() as folder, closing(Tickwell(folder)) as subject:
        device, due = subject.served, time.time() + 12
        _deploy(device, JOB)
        for number in range(WORK):
            device.call("POST", f"{device.base}/work", {"program": "job@v1", "intent": number, "at": due})
        ours = _rate(due, lambda: [fact["ts"] for fact in device.query("ledger", filter={"kind": "work.completed"})])
    with started("DBOS, exactly-once") as peer:
        due = time.time() + 8
        peer.add([(number, due) for number in range(WORK)])
        theirs = _rate(due, lambda: [at for _, at in peer.deliveries()])
    yield f"{WORK:,} due at once: {ours:,.0f}/s; DBOS, exactly-once, {theirs:,.0f}/s; ratio {ours / theirs:.1f}"


def parked() -> Iterator[str]:
    with scratch() as folder, closing(Tickwell(folder)) as subject:
        device = subject.served
        _deploy(device, "def main(args):\n    sleep(86400)")
        time.sleep(12)  # Until spare workers have ended.
        before = resident_mb(device.process.pid)
        _fire(device, PARKED, {})
        _await(lambda: device.query("agent_trigger_runs", offset=PARKED - 1), 1)
        time.sleep(12)
        yield f"{PARKED:,} sleeping runs add {resident_mb(device.process.pid) - before:.1f} MB"


def waiting() -> Iterator[str]:
    arrived, done = list[None](), threading.Event()

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            arrived.append(None)
            done.wait()

    ThreadingHTTPServer.request_queue_size = WAITING
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server,
        scratch() as folder,
        closing(Tickwell(folder)) as subject,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        device, place = subject.served, f"127.0.0.1:{server.server_port}"
        _deploy(device, f'def main(args):\n    http.get("http://{place}/", timeout = 60)')
        _fire(device, WAITING, {"grants": [f"http:{place}"]})
        _await(lambda: arrived, WAITING)
        jobs = [(number, time.time() + 1 + number / 30) for number in range(100)]
        subject.add(jobs)
        time.sleep(5)
        late = [at - jobs[number][1] for number, at in subject.deliveries()]
        done.set()
        server.shutdown()
    assert len(late) == len(jobs)
    yield f"with {WAITING} runs waiting on HTTP, reminders are {percentile_ms(late, 99):.1f} ms late at p99"


def _deploy(device: Served, source: str) -> None:
    device.call("PUT", f"{device.base}/programs/job@v1", {"source": source})


def _fire(device: Served, count: int, fields: dict[str, object]) -> None:
    trigger = {"kind": "once", "spec": {"at": 0}, "program": "job@v1"} | fields
    for start in range(0, count, BATCH):
        device.upsert({f"job{number}": trigger for number in range(start, min(start + BATCH, count))})


def _rate(due: float, settled_at: Callable[[], list[float]]) -> float:
    assert time.time() < due, "loading ran past the due time, so the burst is void"
    time.sleep(due - time.time() + 2)
    _await(settled_at, WORK)
    times = settled_at()
    assert len(times) == WORK, "a piece of work was doubled"
    return (WORK - 1) / (max(times) - min(times))


def _await(found: Callable[[], Sized], count: int) -> None:
    deadline = time.monotonic() + 120
    while len(found()) < count:
        assert time.monotonic() < deadline, "the work never finished"
        time.sleep(1)
