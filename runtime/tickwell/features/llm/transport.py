"""The transport through which an SDK sends its request. Import it late: it loads the SDKs' HTTP library.

An SDK reads keys, headers and proxies from the environment. So only its path and its body are taken from it. It never
holds the key, and sees a reply only once that is redacted and known to be a success.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

import httpx2

Post: TypeAlias = Callable[[str, Mapping[str, str], bytes], Awaitable[bytes]]
"""Posts JSON to a path, with headers. Returns the reply's JSON, or raises a Refusal."""

NO_KEY = "unused"


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, post: Post, headers: Mapping[str, str]) -> None:
        self._post, self._headers = post, headers

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = await self._post(request.url.raw_path.decode(), self._headers, await request.aread())
        return httpx2.Response(200, headers={"content-type": "application/json"}, content=body)


def client(post: Post, headers: Mapping[str, str]) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_Transport(post, headers), trust_env=False)
