"""An event loop on virtual time, where each machine's callbacks can be frozen as a suspend freezes them."""

import asyncio
import contextvars
import heapq
import itertools
import logging
import math

_PER_SECOND = 1_000_000  # Whole microseconds, so that rounding never reorders two callbacks.
_TIMELINE = contextvars.ContextVar("timeline")


class Timeline:
    """One machine's monotonic time. A task belongs to the timeline of whatever started it."""

    def __init__(self, loop):
        self._loop, self._frozen_at = loop, None
        self.behind, self.held = 0, []

    @property
    def frozen(self):
        return self._frozen_at is not None

    @property
    def ticks(self):
        return (self._frozen_at if self.frozen else self._loop.ticks) - self.behind

    @property
    def seconds(self):
        return self.ticks / _PER_SECOND

    def spawn(self, work):
        context = contextvars.Context()
        context.run(_TIMELINE.set, self)
        return self._loop.create_task(work, context=context)

    def freeze(self):
        self._frozen_at = self._loop.ticks

    def thaw(self):
        self.behind += self._loop.ticks - self._frozen_at
        held, self.held, self._frozen_at = self.held, [], None
        for call in held:
            self._loop.enqueue(call)


class _Call:
    __slots__ = ("args", "callback", "context", "due", "number", "timeline")

    def cancel(self):
        self.callback = None


def hashed_in_order(base, numbers):
    """A subclass whose instances iterate from a set in an order that does not depend on their addresses."""

    class Numbered(base):
        def __init__(self, *args, **options):
            self._number = next(numbers)
            super().__init__(*args, **options)

        def __hash__(self):
            return self._number

    return Numbered


class VirtualLoop(asyncio.AbstractEventLoop):
    def __init__(self):
        self.ticks, self.outside = 0, Timeline(self)
        self._queue, self._numbers = [], itertools.count()
        self._task = hashed_in_order(asyncio.Task, itertools.count())

    @property
    def now(self):
        """True time, which no device can read."""
        return self.ticks / _PER_SECOND

    def run(self, work, seconds_max):
        asyncio._set_running_loop(self)
        try:
            main = self.outside.spawn(work)
            while not main.done():
                if not self._queue or self.now > seconds_max:
                    raise TimeoutError("the simulation hangs")
                self._step()
            return main.result()
        finally:
            asyncio._set_running_loop(None)

    def call_outside(self, delay, callback, *args):
        """On true time, whichever machine asks."""
        self.call_later(delay, callback, *args, context=contextvars.Context())

    def enqueue(self, call):
        heapq.heappush(self._queue, (call.due + call.timeline.behind, call.number, call))

    def _step(self):
        due, _, call = heapq.heappop(self._queue)
        if not call.callback:
            return
        if call.timeline.frozen:
            call.timeline.held.append(call)
        elif call.due + call.timeline.behind > due:  # Its machine has slept since.
            self.enqueue(call)
        else:
            self.ticks = due
            call.context.run(call.callback, *call.args)

    def _schedule(self, ticks, callback, args, context):
        call = _Call()
        call.callback, call.args, call.number = callback, args, next(self._numbers)
        call.context = contextvars.copy_context() if context is None else context
        call.timeline = call.context.get(_TIMELINE, self.outside)
        call.due = call.timeline.ticks + ticks
        self.enqueue(call)
        return call

    def time(self):
        return _TIMELINE.get(self.outside).seconds

    def call_soon(self, callback, *args, context=None):
        return self._schedule(0, callback, args, context)

    def call_later(self, delay, callback, *args, context=None):
        return self._schedule(max(1, math.ceil(delay * _PER_SECOND)), callback, args, context)

    def call_at(self, when, callback, *args, context=None):
        return self.call_later(when - self.time(), callback, *args, context=context)

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, **options):
        return self._task(coro, loop=self, **options)

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        logging.getLogger("asyncio").error(context["message"], exc_info=context.get("exception"))
