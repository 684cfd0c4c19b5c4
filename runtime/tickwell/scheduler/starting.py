"""Turn an occurrence into a run, a queued run, or a record of why there was none."""

from functools import cache
from typing import cast

from tickwell import limits
from tickwell.records import events, rota, settings
from tickwell.records.authority import Descent
from tickwell.records.conditions import Conditions
from tickwell.records.triggers import patterns, standing, templates, trigger
from tickwell.records.triggers.definition import EXTRACTED, Definition
from tickwell.records.triggers.kinds import Calendar, Interval, Listening, Manual, Once, Watching
from tickwell.records.triggers.trigger import Occurrence
from tickwell.runs import receipts, rollups, tables
from tickwell.runs.engine import Engine
from tickwell.runs.linking import Linker
from tickwell.runs.rollups import Outcome
from tickwell.runs.run import Order, Run, as_now_defined, budget
from tickwell.scheduler.leases import contests
from tickwell.scheduler.leases.contests import Contest
from tickwell.scheduler.turns import Turns
from tickwell_spaces import values
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Json

_OVERLAP = {Once: "allow", Calendar: "skip", Interval: "skip", Listening: "allow", Watching: "allow", Manual: "allow"}


class Starter:
    """Good for one piece of work. `runs` collects what must be launched once that has committed."""

    def __init__(self, tx: Transaction, engine: Engine, turns: Turns, conditions: Conditions, runs: list[Run]) -> None:
        self._turns, self._runs = turns, runs
        self._gate = cache(lambda space: rota.Gate(rota.load(tx, space), conditions))
        self._tx, self._engine, self._linker, self._device = tx, engine, Linker(tx), engine.around.device

    def order(
        self,
        record: Record,
        defined: Definition,
        occurrence: Occurrence,
        run_by: str,
        descent: Descent | None = None,
    ) -> Order:
        """With its args as they are written. `start` adds what it is given."""
        action = defined.action
        depth, chain, path = descent or trigger.descent(record)
        return Order(
            space=occurrence.space,
            key=occurrence.key,
            program=action.program,
            args=values.dump({} if action.args is None else action.args),
            globals="{}",
            budget=budget(action.limits, settings.defaults(self._tx)),
            grants=tuple(sorted(set(action.grants))),
            autonomy=action.autonomy,
            depth=depth,
            run_by=run_by,
            occurrence=occurrence,
            chain=chain,
            path=path,
        )

    def has_runs_left(self, space: str, record: Record, defined: Definition, member: str) -> bool:
        left = standing.runs_left(record, defined, member)
        under_way = [] if left == float("inf") else tables.unended_orders(self._tx.sql, space, record.id)
        return left > sum(not (order.occurrence and order.occurrence.by_hand) for order in under_way)

    def start(self, record: Record, defined: Definition, order: Order) -> Run | None:
        """The run, if it has begun or is queued. A contested one is only entered for its claim."""
        if not self._turns.is_contested(record, defined.action):
            return self.begin(record, defined, order)
        occurrence = cast(Occurrence, order.occurrence)
        if self._turns.relay is False and order.run_by in ("schedule", "catch-up"):
            order = self._absorb_waiting(order, occurrence)
        ranking = self._turns.ranking(record, defined.action, occurrence, stays=_overlap(defined) != "allow")
        contests.put(self._tx.sql, Contest(order._replace(is_contested=True), ranking, self._tx.now), self._tx.now)
        return None

    def begin(self, record: Record, defined: Definition, order: Order) -> Run | None:
        outcome = self._begin(record, defined, order)
        if isinstance(defined.when, Watching) and order.occurrence and order.run_by == "event":
            reason = outcome if isinstance(outcome, str) else _fired(defined, values.load_fields(order.given)["event"])
            run_id = None if isinstance(outcome, str) else outcome.id
            events.note(self._tx, order.space, order.occurrence.event, record.id, reason, run_id)
        return None if isinstance(outcome, str) else outcome

    def _begin(self, record: Record, defined: Definition, order: Order) -> Run | str:
        """The run, or why it was skipped."""
        if why := self._gated(defined, order):
            return self.skip(order, why)
        try:
            order = as_now_defined(order, defined) if order.given or order.is_contested or defined.parameters else order
        except Refusal as refusal:
            return self.skip(order, refusal.message)
        overlap = _overlap(defined)
        under_way = 0 if overlap == "allow" else tables.count_unended(self._tx.sql, order.space, record.id)
        if not under_way:
            self._runs.append(run := self._engine.begin_named(self._tx, self._linker, order))
            return run
        if overlap == "skip":
            return self.skip(order, "Its previous run was still under way.")
        if under_way > limits.queued_runs_max:
            return self.skip(order, f"{limits.queued_runs_max:,} runs of it were queued already.")
        return self._engine.around.moves.queue(self._tx, order)

    def skip(self, order: Order, why: str) -> str:
        assert order.occurrence
        receipts.write_skipped(self._tx, order, self._device, why)
        rollups.roll_up(self._tx, order.occurrence, Outcome(order.run_id(self._device), "skipped", self._tx.now, why))
        return why

    def _absorb_waiting(self, order: Order, occurrence: Occurrence) -> Order:
        """An outage of the relay ends in one fire, not a burst."""
        for key in contests.unclaimed(self._tx.sql, order.space, occurrence.trigger):
            earlier = contests.get(self._tx.sql, key)
            waiting = earlier.order.occurrence if earlier else None
            if earlier and waiting and not waiting.event and waiting.version == occurrence.version:
                order = order._replace(missed_from=earlier.order.missed_from or waiting.at)
                contests.drop(self._tx.sql, key)
        return order

    def _gated(self, defined: Definition, order: Order) -> str | None:
        """What the rota holds back is dropped, not queued. It holds back no once, and nothing that was asked for."""
        if isinstance(defined.when, Once) or order.run_by == "run-now":
            return None
        return self._gate(order.space).closed(self._tx.now, defined.action.ignore_rota, order.run_by == "event")


def _overlap(defined: Definition) -> str:
    return defined.action.overlap or _OVERLAP[type(defined.when)]


def _fired(defined: Definition, payload: Json) -> str:
    wanted = [name for name in templates.names(defined.action.args) if not name.startswith(EXTRACTED)]
    missing = [name for name in dict.fromkeys(wanted) if patterns.field(payload, name) is None]
    return f"It fired, with nothing for {', '.join(missing[:5])}." if missing else "It fired."
