"""The wall clock, and waiting on it. Nothing else in a device reads the time of day."""

import asyncio
import contextlib
import time
from typing import NamedTuple


class Moment(NamedTuple):
    wall: float
    monotonic: float


class Clock:
    coarseness_s = 0.001
    """How late `wait` may return on an idle machine."""

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def moment(self) -> Moment:
        return Moment(self.now(), self.monotonic())

    def age_s(self, moment: Moment) -> float:
        """By whichever clock says more, since the monotonic one stands still during a suspend."""
        return max(abs(self.now() - moment.wall), self.monotonic() - moment.monotonic)

    async def wait(self, wake: asyncio.Event, seconds: float) -> None:
        """Return when `wake` is set, or after about this long. The timer stands still while the machine sleeps."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await wake.wait()
