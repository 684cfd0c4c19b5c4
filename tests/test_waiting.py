"""What the other tests rely on: a fake clock overtakes no real work, and a failed wait says what it waited for."""

import asyncio
import threading

import pytest

from tests.support import waiting
from tests.support.clock import FakeClock
from tests.support.outside import Outsider
from tests.support.rest import at_rest, rest
from tests.support.waiting import until, wait_for


async def test_the_clock_waits_for_a_thread_and_for_the_timer_that_follows_it():
    clock, released = FakeClock(), threading.Event()

    async def work():
        await asyncio.to_thread(released.wait)
        await clock.wait(asyncio.Event(), 5)
        return clock.monotonic()

    working, advancing = asyncio.create_task(work()), asyncio.create_task(clock.advance(5))
    try:
        assert (await at_rest()).why == "In flight: work on a thread."
        await asyncio.wait([advancing], timeout=0.02)
        assert clock.monotonic() == 0
    finally:
        released.set()
    await advancing
    assert await working == 5


async def test_a_failed_wait_quotes_its_check_with_its_place_and_values(monkeypatch):
    wanted = "pill"

    def has_arrived():
        return [text for text in ("tea",) if text == wanted]

    quoted = r"(?s)has_arrived at \S*test_waiting.py:\d+, with wanted='pill':.*text == wanted\]\nIt last gave \[\]"
    with pytest.raises(AssertionError, match=quoted):
        await FakeClock().run_until(has_arrived)
    monkeypatch.setattr(waiting, "PATIENCE_S", 0)
    with pytest.raises(AssertionError, match=quoted):
        wait_for(has_arrived)
    with pytest.raises(AssertionError, match=quoted):
        await until(has_arrived)


async def test_a_household_that_does_not_settle_names_the_device_and_what_is_busy(house, monkeypatch):
    _, server = await house.add("laptop"), await house.add("server")
    outsider = Outsider(server, hold=1)
    await server.run('effect("test.call", {})', wait=False)
    await until(lambda: outsider.keys)
    await rest()
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match=r"server is not at rest\. Busy: engine"):
        patch.setattr(waiting, "PATIENCE_S", 0)
        await house.settle()
    outsider.release()
