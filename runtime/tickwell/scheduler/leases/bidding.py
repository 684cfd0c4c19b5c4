"""When a device bids for a contested run. Pure.

The first live device of the ranking bids at once. Each other gives those before it a few seconds, since a device may be
alive and yet cut off from the relay, or too busy. The relay's compare-and-set decides, so a bid too many does no harm.
A claim is a lease that its holder's heartbeats keep up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tickwell import limits
from tickwell.scheduler.leases.contests import Contest

_LOOK_AGAIN_S = 60  # A device that comes or goes, and the relay's return, end the wait sooner.


class Arbiter(Protocol):
    @property
    def connected(self) -> bool: ...

    async def claim(self, key: str, over: str | None) -> str:
        """Claim it for this device, if nobody has or only `over`. Gives the holder, or raises Unavailable."""


@dataclass(frozen=True)
class Bid:
    pass


@dataclass(frozen=True)
class Take:
    """There is no relay to ask."""


@dataclass(frozen=True)
class Wait:
    until: float


def lapse(contest: Contest, is_away: Callable[[str], bool], now: float) -> Contest:
    if contest.holder and is_away(contest.holder):
        return contest._replace(holder=None, lapsed=contest.holder, since=now)
    if contest.lapsed and not contest.holder and not is_away(contest.lapsed):
        return contest._replace(holder=contest.lapsed, lapsed=None)
    return contest


def decide(
    me: str, contest: Contest, is_away: Callable[[str], bool], relay: bool | None, now: float
) -> Bid | Take | Wait:
    """`relay` is whether it is connected, or None where there is none."""
    if contest.holder not in (None, me) or relay is False:
        return Wait(now + _LOOK_AGAIN_S)
    rank = 0 if contest.holder else [peer for peer in contest.ranking if not is_away(peer)].index(me)
    if relay is None and rank:
        return Wait(max(contest.since, now + _LOOK_AGAIN_S))
    if (turn := contest.since + rank * limits.bid_delay_seconds) > now:
        return Wait(turn)
    return Bid() if relay else Take()
