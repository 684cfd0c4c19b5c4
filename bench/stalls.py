"""The device's memory while callers stall, and what a caller that behaves waits meanwhile."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator

import psutil

from bench.measuring import scratch
from tests.support.served import Served

_WATCHED_S = 45


def stalls() -> Iterator[str]:
    yield _measure("256 unread subscriptions to 6,000 records of 1 kB", 6_000, 1_000, _subscribe)
    yield _measure("256 unread subscriptions to 20,000 small records", 20_000, 1, _subscribe)
    yield _measure("400 uploads that stop at 7 of 8 MiB", 6_000, 1_000, _upload)


def _head(served: Served, path: str, length: int) -> bytes:
    return f"POST {served.base}/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n\r\n".encode()


def _subscribe(served: Served) -> list[bytes]:
    body = json.dumps({"objectId": served.anchor, "dataset": "notes"}).encode()
    return [_head(served, "query/subscribe", len(body)) + body] * 256


def _upload(served: Served) -> list[bytes]:
    return [_head(served, "upsert", 8 << 20) + b" " * (7 << 20)] * 400


def _measure(title: str, records: int, chars: int, requests: Callable[[Served], list[bytes]]) -> str:
    with scratch() as folder, contextlib.ExitStack() as stack:
        served = Served(folder / "home").start()
        stack.callback(served.kill)
        for start in range(0, records, 2_000):
            served.upsert({f"n{i}": {"text": "x" * chars} for i in range(start, start + 2_000)}, "notes")
        sizes = [psutil.Process(served.process.pid).memory_info().rss]
        threading.Thread(target=_sample, args=(served.process.pid, sizes), daemon=True).start()
        for request in requests(served):
            caller = stack.enter_context(socket.create_connection(("127.0.0.1", served.http.base_url.port)))
            threading.Thread(target=_send, args=(caller, request), daemon=True).start()
        calls: dict[str, Callable[[], object]] = {
            "small query": lambda: served.query("notes", limit=1),
            "whole query": lambda: served.query("notes"),
            "1 MB upsert": lambda: served.upsert({f"n{i}": {"text": "x" * 100_000} for i in range(10)}, "other"),
        }
        slowest, until = dict.fromkeys(calls, 0.0), time.monotonic() + _WATCHED_S
        while time.monotonic() < until:
            for name, call in calls.items():
                began = time.monotonic()
                call()
                slowest[name] = max(slowest[name], time.monotonic() - began)
            time.sleep(0.5)
        waits = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in slowest.items())
        return f"{title}: {sizes[0] / 1e6:.0f} MB before, {max(sizes) / 1e6:.0f} MB at most; slowest {waits}"


def _sample(pid: int, sizes: list[int]) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        while True:
            sizes.append(psutil.Process(pid).memory_info().rss)
            time.sleep(0.05)


def _send(caller: socket.socket, request: bytes) -> None:
    with contextlib.suppress(OSError):
        caller.sendall(request)
