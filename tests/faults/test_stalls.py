"""Readers that never read."""

import json
import socket

from tests.support.waiting import PATIENCE_S

BULK = {f"n{i}": {"text": "x" * 100_000} for i in range(40)}


def ask_and_never_read(port, method, path, body=None, token=""):
    caller, content = socket.socket(), json.dumps(body or {})
    caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
    caller.settimeout(PATIENCE_S)
    caller.connect(("127.0.0.1", port))
    head = f"Host: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    caller.sendall(f"{method} {path} HTTP/1.1\r\n{head}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode())
    return caller


def test_streams_that_nobody_reads_hold_up_no_reminder_subscriber_or_shutdown(served):
    for dataset in ("notes", "more notes"):
        served.upsert(BULK, dataset)
    served.run_cli("backup", served.home.parent / "backup", "--new-phrase")
    notes, subscribe = {"objectId": served.anchor, "dataset": "notes"}, f"{served.base}/query/subscribe"
    streams = [("POST", subscribe, notes), ("GET", "/v1/changes"), ("GET", "/v1/export"), ("POST", "/v1/backup")]
    stalled = [ask_and_never_read(served.http.base_url.port, *stream, token=served.token) for stream in streams]
    assert [caller.recv(12) for caller in stalled] == [b"HTTP/1.1 200"] * len(streams)

    with served.http.stream("POST", subscribe, json={"objectId": served.chat, "dataset": "chat_messages"}) as reply:
        served.upsert({name: {"n": 1} for name in BULK}, "notes")
        served.upsert({"pill": served.reminder("pill", 0)})
        assert any("pill" in line for line in reply.iter_lines())
    assert served.stop() == 0 and "ERROR" not in served.log.read_text()
    for caller in stalled:
        caller.close()
