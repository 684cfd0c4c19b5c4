"""Look at one trigger that is due, and do what is called for: fire it, hand it over, or leave it to another device.

Noting an occurrence as started and storing its run are one transaction: it is pending or has a run, never both and
never neither.
"""

from tickwell.records import datasets, fleet, trigger
from tickwell.records.definition import Action, Definition, Invalid
from tickwell.records.fleet import EACH_OF
from tickwell.records.trigger import Occurrence
from tickwell.runs.engine import Engine
from tickwell.runs.linking import Linker
from tickwell.runs.run import Order, Run, budget
from tickwell.scheduler.ownership import HandOver, Mine, decide
from tickwell.scheduler.timetable import Timetable, upcoming
from tickwell_spaces import ids, values
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Transaction


class Firing:
    """Good for one piece of work."""

    def __init__(self, tx: Transaction, engine: Engine, timetable: Timetable, presence: Presence) -> None:
        self._tx, self._engine, self._timetable, self._presence = tx, engine, timetable, presence
        self._me, self._fleet, self._linker = presence.me, fleet.load(tx), Linker(tx)

    def look_at(self, space: str, trigger_id: str, started: str) -> Run | None:
        dataset = datasets.on_anchor(space, datasets.TRIGGERS)
        record = self._tx.live(dataset, trigger_id)
        self._timetable.set(self._tx.sql, space, trigger_id, None)
        if not record or isinstance(defined := trigger.definition(record), Invalid) or self._is_away(self._me):
            return None
        occurrence = upcoming(space, record, defined, self._me, started)
        baton = trigger.baton(record)
        is_past = occurrence and baton.is_past(occurrence)
        mine = self._is_mine(dataset, record, defined, None if is_past else occurrence, started)
        if is_past:
            # It stays with the device that started it. If that is this one's duty, the run was lost: with a removed
            # device, or under an old copy of this home.
            mine = self._fleet.heir(baton.starter) == self._me
        if not mine or not occurrence:
            return None
        if occurrence.at > self._tx.now:
            self._timetable.set(self._tx.sql, space, trigger_id, occurrence.at)
            return None
        self._timetable.set(self._tx.sql, space, trigger_id, None, occurrence.position)
        run_id = ids.dated(occurrence.at, "run", occurrence.key, self._me, 1)
        return self._engine.begin_named(self._tx, self._linker, run_id, _order(record, defined.action, occurrence))

    def _is_mine(
        self, dataset: Dataset, record: Record, defined: Definition, occurrence: Occurrence | None, started: str
    ) -> bool:
        """On the way, pass or take the baton, or close a group's once."""
        tx, owner, baton = self._tx, defined.action.owner, trigger.baton(record)
        candidates = self._fleet.candidates(
            record.id, owner, [] if owner.startswith(EACH_OF) else defined.action.failover
        )
        ran = trigger.member_rollups(record)
        if ran and all(each.ended for each in ran.values()):
            # A once for a whole group is spent when its last member has run it, and later members then leave it alone.
            everyone_has = not owner.startswith(EACH_OF) or ran.keys() >= set(candidates)
            if everyone_has and (closed := trigger.with_rollup(record, trigger.summary(ran), tx.stamp)):
                tx.put(dataset, closed)
                return False
        if owner.startswith(EACH_OF):
            return self._me in candidates
        match decide(self._me, baton.holder, candidates, self._is_away):
            case HandOver(to):
                tx.put(dataset, trigger.with_baton(record, baton.passed(self._me, to, started), tx.stamp(record)))
            case Mine(must_take):
                if must_take and occurrence and occurrence.at <= tx.now:
                    tx.put(dataset, trigger.with_baton(record, baton._replace(holder=self._me), tx.stamp(record)))
                return True
        return False

    def _is_away(self, peer: str) -> bool:
        return peer not in self._fleet.members or self._presence.away(peer)


def _order(record: Record, action: Action, occurrence: Occurrence) -> Order:
    depth, chain = trigger.descent(record)
    return Order(
        space=occurrence.space,
        key=occurrence.key,
        program=action.program,
        args=values.dump({} if action.args is None else action.args),
        globals="{}",
        budget=budget(action.limits),
        grants=tuple(sorted(set(action.grants))),
        autonomy=action.autonomy,
        depth=depth,
        run_by="schedule",
        occurrence=occurrence,
        chain=chain,
    )
