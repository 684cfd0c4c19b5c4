"""An outside effect, `test.call`, that notes its idempotency keys and can hold back its first answers."""

import asyncio

from tickwell.runs.effect import Input, Outside


class Outsider:
    def __init__(self, rig, hold=0):
        self.keys, self._hold, self._released = [], hold, asyncio.Event()
        self.plug_into(rig)

    def plug_into(self, rig):
        rig.device.effects["test.call"] = Outside(Input, self._perform)

    def release(self):
        self._released.set()

    async def _perform(self, call, _):
        self.keys.append(call.new_id(""))
        if len(self.keys) <= self._hold:
            await self._released.wait()
        return str(len(self.keys))
