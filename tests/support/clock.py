"""A clock that moves only when a test moves it."""

import asyncio
from datetime import datetime

from tickwell_spaces.clock import Clock


def instant(iso):
    """Unix seconds. UTC unless the text says otherwise."""
    return datetime.fromisoformat(iso if iso[-6] in "+-" else iso + "+00:00").timestamp()


class FakeClock(Clock):
    """`wall` is the time of day. `awake` is what timers count, which stands still while a machine sleeps."""

    coarseness_s = 0

    def __init__(self, iso="2027-03-03T08:00:00"):
        self.wall, self.awake = instant(iso), 0.0
        self._timers = {}

    def now(self):
        return self.wall

    def monotonic(self):
        return self.awake

    async def wait(self, wake, seconds):
        timer = asyncio.get_running_loop().create_future()
        self._timers[timer] = self.awake + seconds
        woken = asyncio.ensure_future(wake.wait())
        try:
            await asyncio.wait([timer, woken], return_when=asyncio.FIRST_COMPLETED)
        finally:
            woken.cancel()
            del self._timers[timer]

    def advance(self, seconds):
        self.wall += seconds
        self.awake += seconds
        for timer, due in self._timers.items():
            if due <= self.awake + 1e-6 and not timer.done():
                timer.set_result(None)

    def step(self, seconds):
        """Move the time of day alone, as a suspend or a correction does."""
        self.wall += seconds
