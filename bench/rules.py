"""Events over HTTP against 1,000 rules, beside a plain loop over the same patterns."""

import asyncio
import json
import random
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import urlsplit

from bench.measuring import scratch
from bench.subjects import Tickwell
from tests.support.served import Served

RULES, EVENTS, SENDERS = 1_000, 2_000, 32
WORDS = ("disk", "report", "meeting", "invoice", "latency", "backup", "deploy", "ticket", "review", "quota")
MATCHES = {
    f"r{n}": {"subject": rf"(?i)(outage|down) at site-{n}\b", "from": rf"@customer{n}\.com$"} for n in range(RULES)
}


def events() -> Iterator[str]:
    for percent in (1, 10, 100):
        payloads = _payloads(percent)
        plain_s, matched = _plain_loop(payloads)
        rate = statistics.median(EVENTS / _served_s(payloads, matched) for _ in range(3))
        plain = EVENTS / plain_s
        yield f"{percent}% start a run: {rate:,.0f} a second; plain loop {plain:,.0f}; ratio {rate / plain:.2f}"


def _payloads(percent: int) -> list[dict[str, str]]:
    draw, payloads = random.Random(7), []
    for number in range(EVENTS):
        site, news = draw.randrange(RULES), "Outage" if number % 100 < percent else "All well"
        subject, body = " ".join(draw.choices(WORDS, k=4)), " ".join(draw.choices(WORDS, k=100))
        payloads.append(
            {"from": f"ops@customer{site}.com", "subject": f"{news} at site-{site}: {subject}", "body": body}
        )
    return payloads


def _plain_loop(payloads: list[dict[str, str]]) -> tuple[float, int]:
    rules = [[(name, re.compile(pattern)) for name, pattern in match.items()] for match in MATCHES.values()]
    began, matched = time.monotonic(), 0
    for payload in payloads:
        for rule in rules:
            for name, pattern in rule:
                if not pattern.search(payload[name]):
                    break
            else:
                matched += 1
    return time.monotonic() - began, matched


def _served_s(payloads: list[dict[str, str]], matched: int) -> float:
    """Until every event is on disk, and every run has posted its message."""
    with scratch() as folder, closing(Tickwell(folder)) as subject:
        device, specs = (
            subject.served,
            {rule: {"source": "webhook", "event": "alert", "match": m} for rule, m in MATCHES.items()},
        )
        device.upsert(
            {rule: device.reminder("{{ subject }}", 0, kind="event", spec=spec) for rule, spec in specs.items()}
        )
        began = time.monotonic()
        asyncio.run(_send(device, payloads))
        while (delivered := subject.delivered()) < matched:
            time.sleep(0.02)
        assert delivered == matched
        return time.monotonic() - began


async def _send(device: Served, payloads: list[dict[str, str]]) -> None:
    """One request an event, on plain streams: a full client would take more of the machine than the device does."""
    address, waiting = urlsplit(device.url), enumerate(payloads)
    head = f"POST {device.base}/events HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {device.token}\r\n"

    async def sender() -> None:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for number, payload in waiting:
            body = json.dumps({"source": "webhook", "event": "alert", "id": str(number), "payload": payload})
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 202"), reply
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
        writer.close()

    await asyncio.gather(*(sender() for _ in range(SENDERS)))
