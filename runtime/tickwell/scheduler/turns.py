"""Apply `ownership` to a trigger's record: find out whether it is this device's turn, passing or taking the baton."""

from tickwell.records import fleet, trigger
from tickwell.records.definition import Action
from tickwell.scheduler.ownership import HandOver, Mine, decide
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Transaction


class Turns:
    """Good for one piece of work."""

    def __init__(self, tx: Transaction, presence: Presence) -> None:
        self.me, self.fleet = presence.me, fleet.load(tx)
        self._tx, self._presence = tx, presence

    @property
    def removed(self) -> bool:
        return self.me not in self.fleet.members

    def member(self, record: Record) -> str:
        """This device, where every member of a group has occurrences of its own."""
        return self.me if trigger.is_for_all(record) else ""

    def candidates(self, record: Record, action: Action) -> list[str]:
        return self.fleet.candidates(record.id, action.owner, [] if trigger.is_for_all(record) else action.failover)

    def is_mine(self, dataset: Dataset, record: Record, action: Action, started: str, take: bool) -> bool:
        """`started` is the position of the last occurrence begun here. `take` if one is about to be."""
        tx, baton, candidates = self._tx, trigger.baton(record), self.candidates(record, action)
        if trigger.is_for_all(record):
            return self.me in candidates
        match decide(self.me, baton.holder, candidates, self._is_away):
            case HandOver(to):
                tx.put(dataset, trigger.with_baton(record, baton.passed(self.me, to, started), tx.stamp(record)))
            case Mine(must_take):
                if must_take and take:
                    tx.put(dataset, trigger.with_baton(record, baton._replace(holder=self.me), tx.stamp(record)))
                return True
        return False

    def _is_away(self, peer: str) -> bool:
        return peer not in self.fleet.members or self._presence.away(peer)
