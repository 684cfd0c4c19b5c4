"""Signing in to the console."""

import re

from tests.support.waiting import wait_for


def test_a_link_works_once_and_its_session_outlasts_a_restart_until_it_is_ended(served):
    code = served.cli("open")["url"].partition("#code=")[2]
    first, second = (served.http.post("/v1/console/sessions", json={"code": code}) for _ in "12")
    assert (first.status_code, second.status_code) == (201, 401) and "set-cookie" not in first.headers
    session = {"Authorization": f"Bearer {first.json()['token']}"}
    served.stop()
    served.start()
    assert served.http.get("/v1/devices", headers=session).status_code == 200
    assert served.http.get("/v1/devices", headers=session | {"Origin": "http://127.0.0.1:1"}).status_code == 403
    served.http.delete("/v1/console/session", headers=session)
    assert served.http.get("/v1/devices", headers=session).status_code == 401


def test_the_stream_names_what_was_written_and_only_the_consoles_files_are_served(served):
    with served.http.stream("GET", "/v1/changes") as stream:
        lines = (line for line in stream.iter_lines() if line.startswith("data:"))
        assert next(lines) == 'data: {"datasets":[]}'
        served.upsert({"n": {"a": 1}}, "notes")
        wait_for(lambda: "notes" in next(lines))  # A beat may come first.
    assert "default-src 'none'" in served.http.get("/").headers["content-security-policy"]
    folder = re.search(r'"(/console/\w+)/main.js"', served.http.get("/").text)[1]
    paths = [f"{folder}/main.js", f"{folder}/__init__.py", f"{folder}/%2e%2e/device.py", "/console/older/main.js"]
    assert [served.http.get(path).status_code for path in paths] == [200, 404, 404, 404]
