"""Look at one contested run: bid for it, start it, wait for it, or let it go."""

from functools import partial
from typing import cast

from tickwell import limits
from tickwell.records import datasets
from tickwell.records.triggers import standing, trigger
from tickwell.records.triggers.definition import Definition, Invalid
from tickwell.records.triggers.kinds import Once
from tickwell.runs import receipts, rollups
from tickwell.runs.moves import Moves
from tickwell.runs.rollups import Outcome
from tickwell.runs.run import Order, Run
from tickwell.runs.work import durable, ledger
from tickwell.scheduler import stale_runs
from tickwell.scheduler.leases import bidding, contests
from tickwell.scheduler.leases.bidding import Bid, Wait
from tickwell.scheduler.leases.contests import Contest
from tickwell.scheduler.starting import Starter
from tickwell.scheduler.turns import Turns
from tickwell_spaces.logs import log
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_NEWS_S = 30  # By then, what a holder has written of its run has arrived.

_Found = tuple[Record, Definition] | None
"""A contest's trigger. None for work, and for one that is gone or invalid."""


class Claiming:
    """Good for one piece of work. `bids` collects what must be put to the relay once that has committed."""

    def __init__(
        self,
        tx: Transaction,
        turns: Turns,
        starter: Starter,
        moves: Moves,
        is_in_touch: bool,
        bids: dict[str, str | None],
    ) -> None:
        """Unless `is_in_touch`, a holder's silence may be the relay's, and means nothing."""
        self._is_in_touch, self._bids = is_in_touch, bids
        self._tx, self._turns, self._starter, self._moves = tx, turns, starter, moves

    def look_at(self, contest: Contest, holder: str | None) -> None:
        """`holder` is the relay's answer to a bid, if one has come."""
        tx, turns, key = self._tx, self._turns, contest.order.key
        found = self._trigger(contest.order)
        if turns.removed or self._is_over(contest.order, found):
            contests.drop(tx.sql, key)
            return
        occurrence = contest.order.occurrence
        if occurrence and not occurrence.event and occurrence.at > tx.now:  # The clock has been set back.
            contests.put(tx.sql, contest._replace(since=occurrence.at, holder=holder or contest.holder), occurrence.at)
            return
        is_paused = _is_paused(contest.order, found)
        if holder == turns.me and not is_paused:
            self._start(contest, found)
            return
        if holder and holder != contest.holder:
            contest = contest._replace(holder=holder, since=tx.now)
        contest = bidding.lapse(contest, partial(self._is_gone, contest, found), tx.now)
        relay = False if is_paused else turns.relay
        if relay is False and not (is_paused or contest.holder or contest.lapsed) and self._is_pinned_here(found):
            self._start(contest, found)
            return
        match bidding.decide(turns.me, contest, turns.is_away, relay, tx.now):
            case Wait(until):
                contests.put(tx.sql, contest, until)
            case Bid():
                contests.put(tx.sql, contest, tx.now + 2 * limits.bid_delay_seconds)  # In case no answer comes.
                self._bids[key] = contest.lapsed
            case _:
                self._start(contest, found)

    def _start(self, contest: Contest, found: _Found) -> None:
        tx, order = self._tx, contest.order
        contests.drop(tx.sql, order.key)
        if vanished := contest.lapsed:
            log.warning("A device that held a claim has vanished, so this one runs it again.")
            why = f"Its device, {self._turns.fleet.name(vanished)}, vanished, so another ran it again."
            receipts.write_lapsed(tx, order, vanished, why)
        if order.is_work:
            durable.take(tx, self._moves, order, is_redrive=bool(vanished))
        elif found and order.occurrence:
            if not (vanished or order.occurrence.by_hand or self._starter.has_runs_left(order.space, *found, "")):
                self._starter.skip(order, "Its trigger finished while it waited for its claim.")
                return
            run = self._starter.begin(*found, order)
            if isinstance(run, Run):
                receipts.write(tx, run, self._turns.me)
                if vanished:  # Or the rollup, naming the lost run, would stop this one as its rival.
                    rollups.roll_up(tx, order.occurrence, Outcome(run.id, "running", tx.now))

    def _is_over(self, order: Order, found: _Found) -> bool:
        tx = self._tx
        if not (occurrence := order.occurrence):
            return ledger.ending(tx, order.space, order.key) is not None
        if not found or not (occurrence.by_hand or trigger.is_current(found[0], occurrence.version)):
            return True
        record, defined = found
        if not (standing.is_switched_on(record, defined) or occurrence.by_hand or isinstance(defined.when, Once)):
            return True
        if contests.is_owed(record, occurrence):
            return False
        if stale_runs.is_long_over(tx, order, record):
            return True
        runs = datasets.on_anchor(order.space, datasets.TRIGGER_RUNS)
        records = (  # A member's run, from while the trigger was the whole group's, counts too.
            tx.live(runs, order._replace(key=key).run_id(device))
            for device in self._turns.fleet.names
            for key in (order.key, occurrence._replace(member=device).key)
        )
        return any(each and _settles(each.fields) for each in records)

    def _is_gone(self, contest: Contest, found: _Found, holder: str) -> bool:
        return self._is_in_touch and (self._turns.is_away(holder) or self._has_dropped(contest, found, holder))

    def _has_dropped(self, contest: Contest, found: _Found, holder: str) -> bool:
        """Whether a live holder has lost a once's run, as to an old copy of its home, and will not try again."""
        tx, order = self._tx, contest.order
        if not found or not order.occurrence or not contests.is_owed(found[0], order.occurrence):
            return False
        if holder == self._turns.me or holder in self._turns.candidates(found[0], found[1].action):
            return False
        if not (run := tx.live(datasets.on_anchor(order.space, datasets.TRIGGER_RUNS), order.run_id(holder))):
            return holder == contest.lapsed or tx.now > contest.since + _NEWS_S
        return run.fields["status"] not in receipts.UNENDED and tx.now > cast(float, run.fields["endedAt"]) + _NEWS_S

    def _is_pinned_here(self, found: _Found) -> bool:
        """The trigger has become this device's alone, and so does not wait for the relay."""
        if not found:
            return False
        action = found[1].action
        return not action.failover and self._turns.fleet.heir(action.owner) == self._turns.me

    def _trigger(self, order: Order) -> _Found:
        triggers = datasets.on_anchor(order.space, datasets.TRIGGERS)
        record = self._tx.live(triggers, order.occurrence.trigger) if order.occurrence else None
        return (record, defined) if record and not isinstance(defined := trigger.definition(record), Invalid) else None


def _is_paused(order: Order, found: _Found) -> bool:
    """A paused once is still owed."""
    return bool(found and order.occurrence and not order.occurrence.by_hand and not standing.is_switched_on(*found))


def _settles(run: Fields) -> bool:
    """A run without a claim is a pinned owner's. A skip without one says only that its device missed the fire."""
    if "claim" not in run:
        return run["status"] != "skipped"
    return run["status"] not in receipts.UNENDED and not run.get("lapsed")
