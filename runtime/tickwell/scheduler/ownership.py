"""Which device fires a trigger. Pure.

Only the holder of a trigger's owner token starts an occurrence. The device that should have it is the first of the
owner and its failovers that is not away. The holder hands it over by a synced write, naming the last occurrence that it
started, so however owners change, and on however many devices at once, nothing runs twice.

The one exception keeps a reminder from being lost with its owner: the token is taken from a holder that is away. If
that device was alive but cut off, both may run. So that two devices do not both take it, one that has just heard of a
change of owners first lets that settle: see `reassignments`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tickwell.records import datasets, fleet
from tickwell.records.triggers import kinds, trigger
from tickwell.records.triggers.definition import Action
from tickwell.records.triggers.trigger import BY_LEASE, Occurrence
from tickwell.runs.receipts import Receipt
from tickwell.scheduler import reassignments
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Transaction


@dataclass(frozen=True)
class Mine:
    must_take: bool


@dataclass(frozen=True)
class HandOver:
    to: str


@dataclass(frozen=True)
class Theirs:
    """Another device fires the trigger, until its record changes or a device comes or goes."""


def decide(me: str, holder: str, candidates: list[str], is_away: Callable[[str], bool]) -> Mine | HandOver | Theirs:
    wanted = next((peer for peer in candidates if not is_away(peer)), candidates[0] if candidates else None)
    if wanted == me and (holder == me or is_away(holder)):
        return Mine(must_take=holder != me)
    return HandOver(wanted) if holder == me and wanted else Theirs()


class Ownership:
    """Decides which triggers this device fires, and passes their owner tokens on. Valid within one transaction."""

    def __init__(self, tx: Transaction, presence: Presence) -> None:
        self.me, self.fleet, self.relay = presence.me, fleet.load(tx), presence.relay()
        self._tx, self._presence = tx, presence
        self.recheck_in_s = math.inf
        """How soon a trigger that `is_mine` has refused only for now may be this device's."""

    @property
    def removed(self) -> bool:
        return self.me not in self.fleet.members

    def member(self, record: Record) -> str:
        """Returns this device's id if each member of the trigger's group has its own occurrences. Otherwise empty."""
        return self.me if trigger.is_for_all(record) else ""

    def candidates(self, record: Record, action: Action) -> list[str]:
        return self.fleet.candidates(record.id, action.owner, [] if trigger.is_for_all(record) else action.failover)

    def needs_lease(self, record: Record, action: Action) -> bool:
        """Whether each occurrence needs a lease. With a relay, that takes the owner token's place for a shared trigger.

        A trigger that was pinned since has no one device to release it, so its owner keeps taking leases while it can.
        A fire that it must start without the relay still waits as for a lease, since another device may have one.
        """
        if fleet.is_shared(action.owner, action.failover):
            return self.relay is not None
        is_by_lease = trigger.owner_token(record).holder == BY_LEASE
        return self.relay is not None and is_by_lease and not trigger.is_for_all(record)

    def is_first(self, record: Record, action: Action) -> bool:
        return next((peer for peer in self.candidates(record, action) if not self.is_away(peer)), None) == self.me

    def ranking(self, record: Record, action: Action, occurrence: Occurrence, stays: bool) -> list[str]:
        """Returns the devices that may run an occurrence, first choice first.

        A pool's order differs by occurrence. With `stays`, a device that is still running the last one comes first.
        """
        ranked = self.fleet.candidates(record.id if action.max_runs else occurrence.key, action.owner, action.failover)
        runs = datasets.on_anchor(occurrence.space, datasets.TRIGGER_RUNS)
        latest = [Receipt(runs, each) for each in self._tx.latest(runs, record.id, 20)] if stays else []
        busy = {receipt.device for receipt in latest if not receipt.has_ended}
        return sorted(dict.fromkeys([*ranked, self.me]), key=lambda peer: peer not in busy)

    def is_mine(self, dataset: Dataset, record: Record, action: Action, started: str, take: bool) -> bool:
        """Whether this device fires the trigger.

        It hands the owner token over if another should. `started` is the position of the last occurrence begun here.
        `take` says that one is about to begin, so the token is taken if need be.
        """
        token = trigger.owner_token(record)
        if token.holder == action.owner == self.me and not action.failover and not self.removed:
            return True
        candidates = self.candidates(record, action)
        if trigger.is_for_all(record):
            return self.me in candidates
        is_away = self._is_away_or_outdated if kinds.is_new_form(record.fields) else self.is_away
        if self.needs_lease(record, action):
            # Whoever holds the token may be starting this without a lease, so it must first let go.
            is_free = token.holder == self.me or is_away(token.holder)
            if token.holder == self.me:
                self._put_token(dataset, record, token.passed(self.me, BY_LEASE, started))
            elif is_free and take and token.holder != BY_LEASE and self.me in candidates:
                return self._take_token(dataset, record, BY_LEASE)
            return is_free and self.me in candidates
        match decide(self.me, token.holder, candidates, is_away):
            case HandOver(to):
                self._put_token(dataset, record, token.passed(self.me, to, started))
            case Mine(must_take):
                return self._take_token(dataset, record, self.me) if must_take and take else True
        return False

    def end_leases(self, dataset: Dataset, record: Record) -> None:
        """Takes the token of a trigger that has been pinned to this device, if leases still stand in its place."""
        if (token := trigger.owner_token(record)).holder == BY_LEASE:
            self._put_token(dataset, record, token._replace(holder=self.me))

    def settles_at(self, space: str, trigger_id: str) -> float:
        """Returns until when another device may be starting a trigger's fire under its former owners, or else 0."""
        if all(peer == self.me or self.is_away(peer) for peer in self.fleet.members):
            return 0
        tx = self._tx
        return max(reassignments.trigger_settles_at(tx, space, trigger_id), reassignments.fleet_settles_at(tx))

    def is_away(self, peer: str) -> bool:
        return peer not in self.fleet.members or self._presence.away(peer)

    def _take_token(self, dataset: Dataset, record: Record, holder: str) -> bool:
        """Takes the token from a holder that cannot hand it over. Returns False if that must wait."""
        if settles_at := self.settles_at(dataset.space, record.id):
            self.recheck_in_s = min(self.recheck_in_s, settles_at - self._tx.now)
            return False
        self._put_token(dataset, record, trigger.owner_token(record)._replace(holder=holder))
        return True

    def _is_away_or_outdated(self, peer: str) -> bool:
        """A device that cannot read a schedule will neither fire it nor hand it over."""
        return self.is_away(peer) or peer in self.fleet.outdated

    def _put_token(self, dataset: Dataset, record: Record, token: trigger.OwnerToken) -> None:
        self._tx.put(dataset, trigger.with_owner_token(record, token, self._tx.stamp(record)))
