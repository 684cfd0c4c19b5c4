"""Defines what sync needs of a network. A transport carries opaque frames, and may lose, repeat or reorder them."""

import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from tickwell_spaces.errors import BadInput, Unavailable, excerpt

PROTOCOL = 2
"""The newest protocol that this version speaks. `messages` says what each has."""

_ADDRESS = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]{1,253})):([0-9]{1,5})", re.ASCII)
_HOSTS_MAX = 5  # Each makes an invite longer.


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def read(cls, text: str) -> "Address":
        if not (found := _ADDRESS.fullmatch(text.strip().lower())) or int(found[3]) > 65_535:
            raise BadInput(
                "address.invalid", f"{excerpt(text)} is not HOST:PORT, such as 192.168.1.5:7002 or [::]:7002."
            )
        return cls(found[1] or found[2], int(found[3]))

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def own_hosts() -> list[str]:
    """Returns this machine's IPv4 addresses, and its name, which outlasts them."""
    import ifaddr

    found = [ipaddress.ip_address(str(ip.ip)) for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv4]
    hosts = [str(ip) for ip in found if not (ip.is_loopback or ip.is_link_local)] or ["127.0.0.1"]
    name = socket.gethostname().lower()
    return hosts[: _HOSTS_MAX - 1] + [name] * bool(_ADDRESS.fullmatch(f"{name}:1"))


class LinkDown(Unavailable):
    def __init__(self, message: str = "The connection closed.") -> None:
        super().__init__("sync.unreachable", message)


class Link(Protocol):
    """A connection to one other device. `send` and `receive` raise LinkDown."""

    @property
    def peer(self) -> str | None:
        """The device at the other end. None for a stranger: a caller that shows no credential, to send a hello."""

    @property
    def address(self) -> str | None:
        """The address that was dialled, if this device dialled."""

    @property
    def protocol(self) -> int:
        """The newest protocol that both ends speak."""

    @property
    def received_bytes(self) -> int:
        """A count that grows as a frame arrives, before it is whole."""

    async def send(self, frame: bytes) -> None: ...

    async def receive(self) -> bytes: ...

    async def close(self) -> None: ...


class Transport(Protocol):
    @property
    def credential(self) -> bytes:
        """The bytes that a listener must be given, in a hello, before it will know this device."""

    @property
    def port(self) -> int | None:
        """The port that it listens on now, whatever it advertises."""

    def trust(self, peer: str, credential: bytes) -> None: ...

    async def listen(self, accept: Callable[[Link], Awaitable[None]], before: Sequence[str]) -> list[str]:
        """Listens, if not yet listening, and returns the addresses to tell others. `before` has those last told."""

    async def dial(self, peer: str, addresses: Sequence[str], as_stranger: bool) -> Link: ...

    async def close(self) -> None: ...
