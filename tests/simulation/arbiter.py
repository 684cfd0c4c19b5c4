"""Claims on the relay in memory. They cross the same link as its batches."""

from tickwell_spaces.errors import Unavailable
from tickwell_spaces.sync.transport import LinkDown


class MemoryArbiter:
    def __init__(self, server, me):
        self._server, self._me = server, me

    @property
    def connected(self):
        return self._server.connected

    async def acquire(self, key, over):
        try:
            return await self._server.acquire_lease(key, self._me, over)
        except LinkDown:
            raise Unavailable("relay.unreachable", "The relay granted no lease.") from None
