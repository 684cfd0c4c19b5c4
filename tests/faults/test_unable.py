"""What a person sees of a device whose disk is full, there and on its peer."""

import resource

import pytest

from tests.faults.test_full_disk import limit_files, linux_only
from tests.support.nats import Cluster
from tests.support.served import said
from tests.support.waiting import wait_for


@pytest.fixture(params=["direct", "relay"])
def pair(request, make_served, tmp_path):
    """A server, which is the active device, and a laptop."""

    def paired(*flags):
        server, laptop = (make_served("--sync-listen", "127.0.0.1:0", *flags) for _ in range(2))
        said(server.start(), "devices", "rename", "server")
        said(laptop, "join", server.cli("invite")["invite"], *flags)
        return server, laptop.start()

    if request.param == "direct":
        yield paired()
    else:
        with Cluster(tmp_path) as cluster:
            yield paired("--relay", cluster.urls[0])


def cannot_fire(device):
    return {each["name"]: each["cannotFire"] for each in device.cli("devices")["devices"] if each["cannotFire"]}


@linux_only
def test_a_full_disk_is_named_everywhere_and_takes_no_new_reminder(pair):
    server, laptop = pair
    pinned = laptop.cli("remind", "in 1h", "pinned", "--on", "server", "--failover", laptop.peer)["id"]
    wait_for(lambda: server.query("agent_triggers"))
    limit_files(server, 0)
    laptop.upsert({"note": {"n": 1}}, "notes")
    assert wait_for(lambda: cannot_fire(laptop)) == {"server": "its disk is full"}

    for device in pair:
        assert pinned in said(device, "list", "--problems")
        why, doctor = said(device, "why", pinned), device.run_cli("doctor")
        assert "server cannot fire (its disk is full)" in why and "relay" not in why
        assert doctor.returncode == 1 and "cannot fire: its disk is full" in doctor.stdout
        assert "Check the server" not in doctor.stdout
    fresh = laptop.run_cli("remind", "now", "fresh")
    assert "The active device server cannot fire (its disk is full)" in fresh.stderr
    assert wait_for(laptop.said) == ["fresh"]

    limit_files(server, resource.RLIM_INFINITY)
    wait_for(lambda: not cannot_fire(laptop))
    assert wait_for(server.said) == ["fresh"] and server.query("notes") == [{"id": "note", "n": 1}]
