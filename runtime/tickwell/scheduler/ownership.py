"""Which device fires a trigger. Pure.

Only the holder of a trigger's baton starts an occurrence. The device that should have it is the first of the owner and
its failovers that is not away. The holder hands it over by a synced write, naming the last occurrence that it started,
so however owners change, and on however many devices at once, nothing runs twice.

The one exception keeps a reminder from being lost with its owner: the baton is taken from a holder that is away. If
that device was alive but cut off, both may run.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Mine:
    must_take: bool


@dataclass(frozen=True)
class HandOver:
    to: str


@dataclass(frozen=True)
class Theirs:
    """Until the record changes, or a device comes or goes."""


def decide(me: str, holder: str, candidates: list[str], is_away: Callable[[str], bool]) -> Mine | HandOver | Theirs:
    wanted = next((peer for peer in candidates if not is_away(peer)), candidates[0] if candidates else None)
    if wanted == me and (holder == me or is_away(holder)):
        return Mine(must_take=holder != me)
    return HandOver(wanted) if holder == me and wanted else Theirs()
