"""A transport with nothing behind it: the links that it accepts are handed to the test."""

import asyncio

from tests.spaces.sync.nodes import direct, key_of


class End:
    def __init__(self, name, make_transport=direct):
        self.key = key_of(name)
        self.id, self.transport = self.key.peer_id, make_transport(self.key)
        self.accepted, self.addresses = asyncio.Queue(), []
        self._links, self._over = [], asyncio.Event()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self._over.set()
        await asyncio.gather(*(link.close() for link in self._links))
        await self.transport.close()

    async def listen(self):
        self.addresses = await self.transport.listen(self._accept, self.addresses)
        return self.addresses

    async def dial(self, other, as_stranger=False):
        self._links.append(link := await self.transport.dial(other.id, other.addresses, as_stranger))
        return link

    async def _accept(self, link):
        self.accepted.put_nowait(link)
        await self._over.wait()
