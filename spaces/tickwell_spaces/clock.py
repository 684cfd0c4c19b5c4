"""The wall clock, and waiting on it. Nothing else in a device reads the time of day."""

import asyncio
import contextlib
import time


class Clock:
    coarseness_s = 0.001
    """How late `wait` may return on an idle machine."""

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    async def wait(self, wake: asyncio.Event, seconds: float) -> None:
        """Return when `wake` is set, or after about this long. The timer stands still while the machine sleeps."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await wake.wait()
