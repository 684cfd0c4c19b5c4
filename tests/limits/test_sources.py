"""Limits of the calendar and desktop sources. Each bus is a private one."""

import asyncio
import os
import sys

import pytest

from tests.scheduler.test_rules import rule
from tests.support.dbus import Daemon
from tests.support.ics import calendar
from tests.support.waiting import PATIENCE_S, until
from tickwell import limits

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="D-Bus is read only on Linux")

LOCKED = "The screen is locked."


async def lock_reason(device):
    sources = (await device.call("/v1/sources", method="GET"))["sources"]
    return next(each["reason"] for each in sources if each["source"] == "lock") or ""


@pytest.fixture
async def system_bus(tmp_path_factory, monkeypatch):
    daemon = Daemon(tmp_path_factory.mktemp("bus")).start()
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", daemon.address)
    yield daemon
    daemon.stop()


@pytest.fixture
async def silent_bus(tmp_path_factory, monkeypatch):
    """A desktop whose system bus accepts connections and never answers. Gives the list of connections."""
    path, connections = tmp_path_factory.mktemp("bus") / "bus", []
    async with await asyncio.start_unix_server(lambda _, writer: connections.append(writer), path):
        monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={path}")
        monkeypatch.setenv("DISPLAY", ":77")
        yield connections
        for connection in connections:
            connection.close()


@pytest.mark.limit("calendar_refresh_seconds")
async def test_a_feed_is_fetched_again_at_its_interval_and_no_sooner(device):
    device.site.pages["/work.ics"] = 200, {}, calendar().encode()
    await device.call("/v1/calendars/work", {"location": f"{device.site.url}/work.ics", "tz": "UTC"}, "PUT")
    await until(lambda: device.site.seen)
    await device.advance(limits.calendar_refresh_seconds - 10)
    assert len(device.site.seen) == 1
    await device.advance(10)
    assert len(device.site.seen) == 2


@pytest.mark.limit("calendar_fetch_seconds")
async def test_a_silent_feed_is_given_up_on(device, skip_time, monkeypatch):
    monkeypatch.setattr(limits, "calendar_fetch_seconds", 10 * PATIENCE_S)  # Or real time alone would pass the test.

    async def has_given_up():
        sources = (await device.call("/v1/sources", method="GET"))["sources"]
        return any(f"took over {limits.calendar_fetch_seconds} s" in (each["reason"] or "") for each in sources)

    device.site.pages["/work.ics"] = None
    await device.call("/v1/calendars/work", {"location": f"{device.site.url}/work.ics", "tz": "UTC"}, "PUT")
    await until(lambda: device.site.seen)
    skip_time(limits.calendar_fetch_seconds)
    await until(has_given_up)


@on_linux
@pytest.mark.limit("lock_check_seconds")
async def test_a_lock_that_is_not_signalled_is_found_by_the_next_check(system_bus, device, monkeypatch):
    monkeypatch.setattr(limits, "bus_seconds", PATIENCE_S)
    sessions = [("2", os.getuid(), "ann", "seat0", "/org/freedesktop/login1/session/_32")]
    facts = {"Type": ("s", "wayland"), "Class": ("s", "user"), "Active": ("b", True), "LockedHint": ("b", True)}
    await system_bus.serve(
        "org.freedesktop.login1",
        lambda member, _: ("a(susso)", sessions) if member == "ListSessions" else ("a{sv}", facts),
    )

    async def is_locked():
        return await lock_reason(device) == LOCKED

    async def is_open():
        return not await lock_reason(device)

    await device.upsert({"r": rule(device)})
    await until(is_locked)
    facts["LockedHint"] = ("b", False)
    await device.advance(limits.lock_check_seconds - 1)
    assert await is_locked()
    await device.advance(1)
    await until(is_open)


@on_linux
@pytest.mark.limit("bus_seconds")
async def test_a_silent_bus_is_given_up_on(silent_bus, device, skip_time, monkeypatch):
    monkeypatch.setattr(limits, "bus_seconds", 10 * PATIENCE_S)  # Or real time alone would pass the test.

    async def is_unknown():
        return "does not say" in await lock_reason(device)

    await device.upsert({"r": rule(device)})
    await until(lambda: silent_bus)
    skip_time(limits.bus_seconds - PATIENCE_S)
    assert not await is_unknown()
    skip_time(PATIENCE_S)
    await until(is_unknown)


@on_linux
@pytest.mark.limit("source_start_seconds")
async def test_a_source_that_hangs_does_not_keep_the_device_from_starting(silent_bus, rig, skip_time, monkeypatch):
    monkeypatch.setattr(limits, "bus_seconds", 10 * PATIENCE_S)  # Or the bus would be given up on first.
    await rig.upsert({"r": rule(rig), "pill": rig.reminder("pill", 1)})
    await until(lambda: silent_bus)
    await rig.stop()

    async def wait_out_the_start():
        await until(lambda: len(silent_bus) == 2)
        skip_time(limits.source_start_seconds)

    async with asyncio.timeout(PATIENCE_S), asyncio.TaskGroup() as tasks:
        tasks.create_task(wait_out_the_start())
        await rig.start()
    await rig.advance(1)
    assert await rig.said() == ["pill"]
