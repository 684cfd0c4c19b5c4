"""One call, from its first request to its last redirect. Every hop is checked afresh."""

import asyncio
import socket
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from tickwell import limits
from tickwell.features.http import access, messages, secrets
from tickwell.features.http.messages import Reply, Request, redirected
from tickwell.features.http.secrets import Redactor, Secret
from tickwell.features.http.urls import Ip, Url, address_of, host_of, site_for
from tickwell.records.authority import EVERYTHING, denied
from tickwell_spaces import values
from tickwell_spaces.errors import Refusal

if TYPE_CHECKING:
    from tickwell.features.http.transport import Wire


class Client:
    def __init__(self, own_ports: Callable[[], Collection[int | None]]) -> None:
        self._own_ports, self._loading = own_ports, asyncio.Lock()
        self._wire: Wire | None = None

    async def call(self, request: Request, grants: Collection[str], known: dict[str, Secret], seconds: float) -> str:
        """The reply as JSON. Neither it nor a refusal holds a secret that is bound to a host on the way."""
        wire = await self.wire()
        visited: list[Url] = []
        try:
            async with asyncio.timeout(seconds):
                reply = await self._follow(wire, request, grants, known, visited)
        except TimeoutError:
            message = f"{request.url.authority} took over {seconds:g} s, and may have acted on the request."
            raise Refusal("http.timeout", f"{message} Try later, or raise timeout=.") from None
        except Refusal as refusal:
            message = refusal.message
            if visited:
                acted = "" if request.method in ("GET", "HEAD") else ", and may have acted on the request"
                message = _redactor(known, visited).text(f"{request.url.authority} sent a redirect{acted}. {message}")
            raise Refusal(refusal.code, message) from None
        return await asyncio.to_thread(lambda: _shown(reply, _redactor(known, visited)))

    async def fetch(self, request: Request) -> Reply:
        """For a URL that the person gave, which may be on their own network. A redirect opens no other private host."""
        port = request.url.port
        grants = [f"http:{site_for(host_of(address), port)}" for address in await resolve(request.url.host)]
        return await self._follow(await self.wire(), request, [EVERYTHING, *grants], {}, [])

    async def _follow(
        self, wire: "Wire", request: Request, grants: Collection[str], known: dict[str, Secret], visited: list[Url]
    ) -> Reply:
        """`visited` is filled with the URLs that answered."""
        for _ in range(limits.http_redirects_max + 1):
            url = request.url
            if missing := access.missing(grants, url):
                raise denied(f"Going there needs the grant {missing[0]}, which this caller does not have.")
            credential = secrets.header_for(known, request.credential, url) if request.credential else {}
            addresses = access.vet(grants, url, await resolve(url.host), self.own(url))
            reply = await wire.send(replace(request, headers=request.headers | credential), addresses)
            visited.append(url)
            if not (location := reply.location):
                return reply
            request = redirected(request, reply.status, location)
            if not url.same_site(request.url) and _redactor(known, visited).text(location) != location:
                raise Refusal("http.bad_redirect", "It would take a secret to another host. Check the server.")
        message = f"There were more than {limits.http_redirects_max} in a row. Ask for the final URL."
        raise Refusal("http.bad_redirect", message)

    async def wire(self) -> "Wire":
        async with self._loading:
            self._wire = self._wire or await asyncio.to_thread(_load_wire)
        return self._wire

    def own(self, url: Url) -> access.Own:
        if url.port not in (ports := self._own_ports()):
            return access.Own()
        import ifaddr

        found = (ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips)
        return access.Own(ports, _addresses(ip if isinstance(ip, str) else ip[0] for ip in found))


async def resolve(host: str) -> list[Ip]:
    if known := _addresses(["127.0.0.1", "::1"] if host == access.LOCALHOST else [host]):
        return known
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise Refusal("http.unreachable", f"Cannot find {host}. Check its spelling, and the network.") from None
    return _addresses(str(entry[4][0]) for entry in found)


def _addresses(texts: Iterable[str]) -> list[Ip]:
    return list(dict.fromkeys(filter(None, map(address_of, texts))))


def _load_wire() -> "Wire":
    from tickwell.features.http.transport import Wire

    return Wire()


def _redactor(known: dict[str, Secret], visited: list[Url]) -> Redactor:
    """Whether or not this call sent them: a server may show what an earlier one did."""
    return Redactor(secret.value for secret in known.values() if any(map(secret.bindings, visited)))


def _shown(reply: Reply, redactor: Redactor) -> str:
    # Before decoding and after: a wrong charset would disguise an echo, and a right one reveal it.
    text = redactor.text(messages.body_text(redactor.raw(reply.body), reply.headers.get("content-type", "")))
    headers = {redactor.text(name): redactor.text(value) for name, value in reply.headers.items()}
    shown = values.dump({"status": reply.status, "headers": headers, "text": text})
    if len(shown.encode()) > limits.effect_result_bytes_max:
        raise messages.too_large()
    return shown
