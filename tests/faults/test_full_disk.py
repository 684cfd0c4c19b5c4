"""A disk that takes no more. For a process it is a limit on the size of files, which needs no privilege."""

import resource
import sys
import time

import pytest

from tests.faults import pool
from tests.support.served import COMMAND, refusal, tickwell
from tests.support.waiting import PATIENCE_S, wait_for

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")

LIMITED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, [{}] * 2)
os.execv(sys.argv[1], sys.argv[1:])
"""


def limit_files(device, size):
    resource.prlimit(device.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.fixture
def served(make_served):
    """A device whose disk filled up before its three reminders were due. A start that was too slow is made again."""
    for lead_s in (1, 5, 25, PATIENCE_S):
        served = make_served().start()
        served.upsert({"kept": {"n": 1}}, "notes")
        served.due = time.time() + lead_s
        served.upsert({name: served.reminder(name, served.due) for name in "abc"})
        limit_files(served, 0)  # Under a higher limit, Python could leave bytecode files cut short.
        if time.time() < served.due:
            return served
    pytest.fail("The reminders were always due before the disk was full.")


@linux_only
def test_a_device_refuses_writes_still_reads_and_fires_once_when_there_is_room(served):
    wait_for(lambda: time.time() > served.due and served.call("GET", "/v1/devices")["devices"][0]["cannotFire"])

    body = {"objectId": served.anchor, "dataset": "notes", "records": [{"id": "refused", "fields": {"n": 2}}]}
    reply = served.http.post(f"{served.base}/upsert", json=body)
    assert (reply.status_code, reply.json()["error"]["code"]) == (507, "store.disk_full")
    assert "Free some space" in refusal(served, "remind", "in 1h", "refused")
    assert served.said() == served.query("agent_trigger_runs") == []
    assert served.query("notes") == [{"id": "kept", "n": 1}]

    limit_files(served, resource.RLIM_INFINITY)
    for name in "abc":
        served.settled(name)
    assert pool.complaints(served) == []
    served.kill()
    assert served.start().query("notes") == [{"id": "kept", "n": 1}]
    assert sorted(served.said()) == ["a", "b", "c"]


@pytest.mark.parametrize("size", [0, 4_096], ids=["no room for the key", "none for the database"])
def test_a_start_on_a_full_disk_says_so_and_spoils_no_later_one(make_served, size):
    device, limited = make_served(), [sys.executable, "-B", "-c", LIMITED.format(size), *COMMAND]
    done = tickwell("serve", "--port", 0, home=device.home, command=limited, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "The disk is full" in done.stderr, done.stderr
    assert device.start().upsert({"a": {"n": 1}}, "notes")["rejections"] == []
