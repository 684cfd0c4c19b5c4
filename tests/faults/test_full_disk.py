"""A disk that takes no more. For a process it is a limit on the size of files, which needs no privilege."""

import resource
import sys
import time

import pytest

from tests.support.served import COMMAND, refusal, tickwell
from tests.support.waiting import wait_for

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")

NO_PAGE = 4_096
"""The database's log cannot take a page. The device's own log still has room."""
LIMITED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, [{}] * 2)
os.execv(sys.argv[1], sys.argv[1:])
"""


def limit_files(device, size):
    resource.prlimit(device.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@linux_only
def test_a_device_refuses_writes_still_reads_and_fires_once_when_there_is_room(served):
    served.upsert({"kept": {"n": 1}}, "notes")
    served.upsert({"tick": served.reminder("tick", 0, kind="cron", spec={"every_s": 1})})
    served.upsert({name: served.reminder(name, time.time() + 1) for name in "abc"})
    limit_files(served, NO_PAGE)

    body = {"objectId": served.anchor, "dataset": "notes", "records": [{"id": "refused", "fields": {"n": 2}}]}
    reply = served.http.post(f"{served.base}/upsert", json=body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (507, "store.disk_full")
    assert "Free some space" in refusal(served, "remind", "in 1h", "refused")
    wait_for(lambda: "Runs are waiting" in served.log.read_text())
    assert served.query("notes") == [{"id": "kept", "n": 1}]

    limit_files(served, resource.RLIM_INFINITY)
    for name in "abc":
        served.settled(name)
    assert "ERROR" not in served.log.read_text()
    served.kill()
    assert served.start().query("notes") == [{"id": "kept", "n": 1}]
    assert sorted(text for text in served.said() if text != "tick") == ["a", "b", "c"]


@pytest.mark.parametrize("size", [0, NO_PAGE], ids=["no room for the key", "none for the database"])
def test_a_start_on_a_full_disk_says_so_and_spoils_no_later_one(make_served, size):
    device, limited = make_served(), [sys.executable, "-B", "-c", LIMITED.format(size), *COMMAND]
    done = tickwell("serve", "--port", 0, home=device.home, command=limited, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "The disk is full" in done.stderr, done.stderr
    assert device.start().upsert({"a": {"n": 1}}, "notes")["rejections"] == []
