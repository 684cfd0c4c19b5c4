"""HOST:PORT, and the hosts that this machine can be reached at."""

import ipaddress
import re
import socket
from typing import NamedTuple

from tickwell_spaces.errors import BadInput, excerpt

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
    """Its IPv4 addresses, and its name, which outlasts them."""
    import ifaddr

    found = [ipaddress.ip_address(str(ip.ip)) for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv4]
    hosts = [str(ip) for ip in found if not (ip.is_loopback or ip.is_link_local)] or ["127.0.0.1"]
    name = socket.gethostname().lower()
    return hosts[: _HOSTS_MAX - 1] + [name] * bool(_ADDRESS.fullmatch(f"{name}:1"))
