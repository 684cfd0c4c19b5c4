"""Decides when a device bids for a run's lease. Pure.

The first live device of the ranking bids at once. Each other gives those before it a few seconds, since a device may be
alive and yet cut off from the relay, or too busy. The relay's compare-and-set decides, so a bid too many does no harm.
A lease lasts for as long as its holder's heartbeats do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tickwell import limits
from tickwell.scheduler.leases.pending import PendingLease

_RECHECK_S = 60  # A device that comes or goes, and the relay's return, end the wait sooner.


class LeaseStore(Protocol):
    @property
    def connected(self) -> bool: ...

    async def acquire(self, key: str, over: str | None) -> str:
        """Takes a lease for this device, if it is free or `over` holds it.

        Returns the holder, or raises Unavailable.
        """


@dataclass(frozen=True)
class Bid:
    pass


@dataclass(frozen=True)
class Take:
    """Start the run without a bid, since there is no relay to ask."""


@dataclass(frozen=True)
class Wait:
    until: float


def lapse(lease: PendingLease, is_away: Callable[[str], bool], now: float) -> PendingLease:
    if lease.holder and is_away(lease.holder):
        return lease._replace(holder=None, lapsed=lease.holder, since=now)
    if lease.lapsed and not lease.holder and not is_away(lease.lapsed):
        return lease._replace(holder=lease.lapsed, lapsed=None)
    return lease


def decide(
    me: str, lease: PendingLease, is_away: Callable[[str], bool], relay: bool | None, now: float
) -> Bid | Take | Wait:
    """Decides this device's next step. `relay` is whether the relay is connected, or None if there is none."""
    if lease.holder not in (None, me) or relay is False:
        return Wait(now + _RECHECK_S)
    rank = 0 if lease.holder else [peer for peer in lease.ranking if not is_away(peer)].index(me)
    if relay is None and rank:
        return Wait(max(lease.since, now + _RECHECK_S))
    if (bid_at := lease.since + rank * limits.bid_delay_seconds) > now:
        return Wait(bid_at)
    return Bid() if relay else Take()
