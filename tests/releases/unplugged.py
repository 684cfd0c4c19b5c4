"""A device that has peers, and neither listens nor has an address to give."""

from tickwell.device import DeviceOptions


class _Nowhere:
    port, credential = None, b""

    async def listen(self, accept, before):
        return []

    async def dial(self, peer, addresses, as_stranger):
        raise AssertionError(f"a kept home has the addresses {addresses}")

    async def close(self):
        pass


class Unplugged(DeviceOptions):
    def transport(self, key):
        return _Nowhere()

    def sources(self):
        return []
