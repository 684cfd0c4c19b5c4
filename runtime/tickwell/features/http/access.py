"""Decides where a run's grants let it connect. No I/O.

A grant for a name opens only that name's public addresses, since whoever answers for the name chooses them. Any other
address needs a grant that spells it out. `localhost` is never looked up, so a grant for it opens loopback.
"""

from collections.abc import Collection, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import NamedTuple

from tickwell.features.http.urls import Ip, Site, Url, host_of, site_for
from tickwell.records.authority import EVERYTHING, denied

LOCALHOST = "localhost"

_UNICAST, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
# Protocol assignments, Teredo and 6to4. Versions of Python disagree about them.
_SPECIAL = [ip_network(text) for text in ("192.0.0.0/24", "2001::/23", "2002::/16")]


class Listeners(NamedTuple):
    """The ports and addresses on which this device itself listens."""

    ports: Collection[int | None] = ()
    addresses: Collection[Ip] = ()
    """Its addresses other than loopback."""

    def has(self, address: Ip, port: int) -> bool:
        return port in self.ports and (address.is_loopback or address in self.addresses)


def missing_grants(grants: Collection[str], url: Url) -> list[str]:
    """Returns the grant that this URL's host needs, or nothing if one of `grants` covers it."""
    if EVERYTHING in grants or _has_grant(grants, url.host, url.port):
        return []
    return [f"http:{site_for(url.host, url.port)}"]


def allowed_addresses(grants: Collection[str], url: Url, addresses: Sequence[Ip], listeners: Listeners) -> list[Ip]:
    """Returns those of the host's addresses that may be dialled. Raises if there is none."""
    if any(listeners.has(address, url.port) for address in addresses):
        raise denied(f"{url.authority} is this device's own port, which no grant opens. Use any@v1 for records.")
    usable = [address for address in addresses if not (address.is_unspecified or address.is_multicast)]
    if not usable:
        raise denied(f"{url.host} is not the address of one machine, so no grant opens it.")
    if allowed := [address for address in usable if _is_granted(grants, url, address)]:
        return allowed
    grant = f"http:{site_for(host_of(usable[0]), url.port)}"
    raise denied(f"{url.host} is at {usable[0]}, which is not a public address. That needs the grant {grant} too.")


def is_public(address: Ip) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _SPECIAL)


def _is_granted(grants: Collection[str], url: Url, address: Ip) -> bool:
    by_localhost = url.host == LOCALHOST and address.is_loopback and _has_grant(grants, LOCALHOST, url.port)
    return is_public(address) or by_localhost or _has_grant(grants, host_of(address), url.port)


def _has_grant(grants: Collection[str], host: str, port: int) -> bool:
    sites = (Site.read(grant.removeprefix("http:")) for grant in grants if grant.startswith("http:"))
    return any(site and site.covers(host, port) for site in sites)
