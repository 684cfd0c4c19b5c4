"""Give memory back to the system after work, so that an idle device is small whatever it did before.

This acts on the whole process, so a device that is embedded in an application leaves it out.
"""

import asyncio
import contextlib
import ctypes
import gc
import sys

from tickwell.device import Device
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.transaction import Transaction

_GC_AFTER_OBJECTS = 20_000  # By default Python scans a batch's objects again and again, though they make no cycles.
_AFTER_S = 5
_LULL_S = 0.2


async def serve(device: Device) -> None:
    gc.set_threshold(_GC_AFTER_OBJECTS)
    gc.freeze()  # What is loaded by now lives for good, and scanning it again would make reminders late.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Only glibc needs to be asked.
    while True:
        await device.store.used.wait()
        await device.clock.wait(asyncio.Event(), _AFTER_S)
        if device.scheduler.has_nothing_due_within(_LULL_S):
            with contextlib.suppress(Unavailable):
                await device.store.write(Transaction.shed)
            device.store.used.clear()
            sys._clear_type_cache()  # A few bytes of it can hold a megabyte of otherwise free memory.
            gc.collect()
            if trim:
                trim(0)
