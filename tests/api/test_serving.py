"""Starting and stopping the process."""

import json
import socket

from tests.support.served import tickwell


def refusal(home, port=0):
    done = tickwell("serve", "--port", port, home=home)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


def test_require_token_closes_the_records_but_not_health(make_served):
    served = make_served("--require-token").start()
    assert served.query("notes") == []
    del served.http.headers["Authorization"]
    reply = served.http.post(f"{served.base}/query", json={"objectId": served.anchor, "dataset": "notes"})
    assert (reply.status_code, served.http.get("/v1/health").status_code) == (401, 200)


def test_sigterm_closes_an_open_stream_and_exits_cleanly(served):
    body = {"objectId": served.anchor, "dataset": "notes"}
    with served.http.stream("POST", f"{served.base}/query/subscribe", json=body) as reply:
        lines = filter(None, reply.iter_lines())
        assert next(lines) == "event: ready"
        served.process.terminate()
        assert list(lines)[-2:] == ["event: closed", 'data: {"reason":"server_shutdown"}']
    assert served.process.wait(60) == 0
    assert not (served.home / "address.json").exists()
    assert not any(secret in served.log.read_text() for secret in (served.token, served.space))


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: another program has it" in refusal(tmp_path, port)


def test_a_second_serve_is_refused_and_the_first_goes_on(served):
    assert "already running" in refusal(served.home)
    assert served.cli("env")["SPACE"] == served.space


def test_a_missing_or_wrong_key_is_refused_and_loses_nothing(served):
    served.upsert({"a": {"n": 1}}, "notes")
    served.stop()
    key_file, database = served.home / "device.key", served.home / "store.db"
    key, stored = key_file.read_text(), database.read_bytes()
    key_file.unlink()
    assert "device.key is missing" in refusal(served.home)
    key_file.write_text(json.dumps(json.loads(key) | {"secret": "00" * 32}))
    assert "key" in refusal(served.home).replace(str(served.home), "")
    assert database.read_bytes() == stored
    key_file.write_text(key)
    assert served.start().query("notes") == [{"id": "a", "n": 1}]
