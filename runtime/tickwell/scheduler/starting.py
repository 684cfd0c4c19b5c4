"""Turn an occurrence into a run, a queued run, or a record of why there was none."""

from functools import cache

from tickwell import limits
from tickwell.records import rota, settings, standing, trigger
from tickwell.records.authority import Descent
from tickwell.records.conditions import Conditions
from tickwell.records.definition import Definition
from tickwell.records.kinds import Calendar, Interval, Listening, Manual, Once, Watching
from tickwell.records.trigger import Occurrence
from tickwell.runs import receipts, rollups, tables
from tickwell.runs.engine import Engine
from tickwell.runs.linking import Linker
from tickwell.runs.rollups import Outcome
from tickwell.runs.run import Order, Run, as_now_defined, budget
from tickwell_spaces import values
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction

_OVERLAP = {Once: "allow", Calendar: "skip", Interval: "skip", Listening: "allow", Watching: "allow", Manual: "allow"}


class Starter:
    """Good for one piece of work. `runs` collects what must be launched once that has committed."""

    def __init__(self, tx: Transaction, engine: Engine, conditions: Conditions) -> None:
        self.runs: list[Run] = []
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

    def start(self, record: Record, defined: Definition, order: Order) -> Run | str:
        """The run, begun or queued, or why it was skipped."""
        if why := self._gated(defined, order):
            return self.skip(order, why)
        try:
            order = as_now_defined(order, defined) if order.given or defined.parameters else order
        except Refusal as refusal:
            return self.skip(order, refusal.message)
        overlap = defined.action.overlap or _OVERLAP[type(defined.when)]
        under_way = 0 if overlap == "allow" else tables.count_unended(self._tx.sql, order.space, record.id)
        if not under_way:
            self.runs.append(self._engine.begin_named(self._tx, self._linker, order))
            return self.runs[-1]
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

    def _gated(self, defined: Definition, order: Order) -> str | None:
        """What the rota holds back is dropped, not queued. It holds back no once, and nothing that was asked for."""
        if isinstance(defined.when, Once) or order.run_by == "run-now":
            return None
        return self._gate(order.space).closed(self._tx.now, defined.action.ignore_rota, order.run_by == "event")
