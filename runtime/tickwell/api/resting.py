"""Give memory back to the system after work, so that a device stays small whatever it did before.

This acts on the whole process, so a device that is embedded in an application leaves it out.
"""

import asyncio
import contextlib
import ctypes
import gc
import platform
import sys

from tickwell.device import Device
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.transaction import Transaction

_GC_AFTER_OBJECTS = 20_000  # By default Python scans a batch's objects again and again, though they make no cycles.
_AFTER_S, _LULL_S = 5, 0.15
_M_ARENA_MAX = -8

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
"""The allocator that has to be asked."""

if sys.version_info >= (3, 13):
    _clear_type_cache = sys._clear_internal_caches
else:
    _clear_type_cache = sys._clear_type_cache


def prepare() -> None:
    """Before any thread starts. Each would get a heap of its own, whose top is never given back."""
    gc.set_threshold(_GC_AFTER_OBJECTS)
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)


async def serve(device: Device) -> None:
    gc.freeze()  # What is loaded by now lives for good, and scanning it again would make reminders late.
    never = asyncio.Event()
    while True:
        await device.store.used.wait()
        await device.clock.wait(never, _AFTER_S)
        while not device.scheduler.has_nothing_due_within(_LULL_S):
            await device.clock.wait(never, _LULL_S)
        with contextlib.suppress(Unavailable):
            await device.store.write(Transaction.shed)
        device.store.used.clear()
        _clear_type_cache()  # A few bytes of it can hold a megabyte of otherwise free memory.
        gc.collect()
        if _glibc:
            _glibc.malloc_trim(0)
