"""Limits of mail, against a real server. A proxy in front of it shows what the device sends."""

import asyncio
import contextlib
import os
import uuid

import pytest

from tests.features.mail.desk import LONG_AGO, Desk, ended, rule
from tests.support.dovecot import PASSWORD, PROGRAM, Dovecot
from tests.support.waiting import until
from tickwell import limits
from tickwell.features.mail import watcher
from tickwell.features.mail.session import Session


class Proxy:
    """Records what the device sends to the server. New connections wait for `is_open`, or end if `hangs_up`."""

    def __init__(self, server_port):
        self.sent, self.connections, self.is_open = bytearray(), [], asyncio.Event()
        self.is_open.set()
        self.hangs_up, self._server_port = False, server_port

    async def serve(self, reader, writer):
        self.connections.append(writer)
        if self.hangs_up:
            writer.close()
            return
        await self.is_open.wait()
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self._server_port)
        await asyncio.gather(copy(reader, server_writer, self.sent), copy(server_reader, writer, bytearray()))


async def copy(reader, writer, log):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            log += data
            writer.write(data)


@pytest.fixture(scope="module")
def server():
    if not PROGRAM and not os.environ.get("CI"):
        pytest.skip("Dovecot is not installed")
    with Dovecot.running() as server:
        yield server


@pytest.fixture
def desk(server):
    desk = Desk(server, f"{uuid.uuid4().hex[:8]}@example.com")
    yield desk
    desk.client.shutdown()


@pytest.fixture
async def proxy(server):
    proxy = Proxy(server.port)
    async with await asyncio.start_server(proxy.serve, "127.0.0.1", 0) as listener:
        proxy.host = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        yield proxy
        proxy.is_open.set()
        for connection in proxy.connections:
            connection.close()


@pytest.fixture
def watch(proxy, desk, device):
    """A function that has the device watch the mailbox through the proxy."""

    async def add(**choice):
        body = {"host": proxy.host, "tls": "none", "password": PASSWORD, "check": False} | choice
        await device.call(f"/v1/mailboxes/{desk.address}", body, "PUT")
        await until(lambda: proxy.connections)
        await device.settle()

    return add


@pytest.mark.limit("mail_idle_seconds")
async def test_idle_is_renewed_at_its_interval_and_no_sooner(watch, device, proxy):
    await watch()
    await device.advance(limits.mail_idle_seconds - 1)
    assert proxy.sent.count(b" IDLE\r\n") == 1
    await device.advance(1)
    assert proxy.sent.count(b" IDLE\r\n") == 2


@pytest.mark.limit("mail_retry_seconds_max")
async def test_the_pause_after_a_refused_sign_in_doubles_up_to_its_limit(watch, device, proxy, monkeypatch):
    monkeypatch.setattr(limits, "mail_retry_seconds_max", 40)  # Still longer than after any other failure.
    await watch(password="wrong")
    for tries, pause in enumerate([1, 2, 4, 8, 16, 32, 40, 40], 1):
        await device.advance(pause - 0.5)
        assert len(proxy.connections) == tries
        await device.advance(0.5)
        assert len(proxy.connections) == tries + 1


@pytest.mark.limit("mail_poll_seconds")
async def test_the_pause_after_a_lost_connection_doubles_up_to_the_poll_interval(watch, device, proxy):
    proxy.hangs_up = True
    await watch()
    for pause in [1, 2, 4, 8, 16, limits.mail_poll_seconds, limits.mail_poll_seconds]:
        tries = len(proxy.connections)
        await device.advance(pause - 0.5)
        assert len(proxy.connections) == tries
        await device.advance(0.5)
        assert len(proxy.connections) > tries


@pytest.mark.limit("mail_catch_up_days")
def test_a_device_that_was_away_reads_back_to_the_limit_and_no_further(desk):
    session, now = Session(desk.client), LONG_AGO + 40 * 86_400
    cursor, oldest = (
        watcher.find_new_mail(session, "Inbox", None, LONG_AGO).end,
        now - limits.mail_catch_up_days * 86_400,
    )
    desk.deliver("too old", at=oldest - 60)
    desk.deliver("just in time", at=oldest + 60)
    assert watcher.find_new_mail(session, "Inbox", cursor, now).uids == [2]


@pytest.mark.limit("mail_bytes_max")
@pytest.mark.parametrize(("past", "is_read"), [(-1_000, True), (1_000, False)])
async def test_text_is_read_only_from_the_start_of_a_large_mail(watch, device, desk, past, is_read):
    await device.upsert({"r": rule(device)})
    await watch()
    attachment = ("A" * 98 + "\r\n") * ((limits.mail_bytes_max + past) // 100)
    parts = [f"Content-Type: image/png\r\n\r\n{attachment}", "Content-Type: text/plain\r\n\r\nThe end.\r\n"]
    body = "".join(f"--b\r\n{part}" for part in parts) + "--b--"
    desk.deliver("large", head="Content-Type: multipart/mixed; boundary=b\r\n", body=body)
    [event] = await until(lambda: device.query("agent_events"))
    assert ("The end." in event["payload"]["body"], event["payload"]["truncated"]) == (is_read, not is_read)


@pytest.mark.limit("mail_calls_max")
async def test_searches_past_the_limit_wait_for_a_connection(watch, device, desk, proxy):
    await watch()
    proxy.is_open.clear()
    watching, source = len(proxy.connections), f'effect("mail.search", {{"mailbox": "{desk.address}"}})'
    runs = asyncio.gather(*(device.run(source, grants=["mail"]) for _ in range(3 * limits.mail_calls_max)))
    await until(lambda: len(proxy.connections) >= watching + limits.mail_calls_max)
    assert (await device.run("[now() for _ in range(10)]")).status == "ok"  # The others have had time to connect.
    connected = len(proxy.connections) - watching
    proxy.is_open.set()
    assert {run.status for run in await runs} == {"ok"} and connected == limits.mail_calls_max


@pytest.mark.limit("mail_marks_max")
async def test_categories_past_the_limit_are_dropped_while_the_server_is_slow(watch, device, desk, proxy, monkeypatch):
    monkeypatch.setattr(limits, "mail_marks_max", 2)
    await device.upsert({"r": rule(device)})
    await watch(categories=True)
    proxy.is_open.clear()
    for count in range(1, 6):
        desk.deliver(f"m{count}")
        await ended(device, count=count)
    proxy.is_open.set()
    await device.settle()
    marked = ["tickwell:rule:r" in flags for flags in desk.flags()]
    assert marked[:2] == [True, True] and marked[3:] == [False, False]  # The first may not have had to wait.


@pytest.mark.limit("mail_claim_seconds")
async def test_a_claim_that_nobody_takes_expires(rig):
    claim = '{"mailbox": "a@example.org", "entryId": "e", "to": "Taken"}'
    await rig.run(f'effect("mail.claim", {claim})', grants=["mail"], wait=False)
    await until(rig.approvals)
    await rig.advance(limits.mail_claim_seconds - 1)
    assert await rig.approvals()
    await rig.advance(1)
    assert [request["status"] for request in await rig.query("agent_approvals")] == ["expired"]
