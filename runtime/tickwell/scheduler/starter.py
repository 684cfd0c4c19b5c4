"""Turn an occurrence into a run, a queued run, or a record of why there was none."""

from functools import cache
from typing import cast

from tickwell import limits
from tickwell.records import events, rota, settings
from tickwell.records.authority import Lineage
from tickwell.records.rota import Conditions
from tickwell.records.triggers import patterns, status, templates, trigger
from tickwell.records.triggers.definition import EXTRACTED, Definition
from tickwell.records.triggers.kinds import Cron, Interval, Manual, Once, RecordEvent, SourceEvent
from tickwell.records.triggers.trigger import Occurrence
from tickwell.runs import receipts, rollups, tables
from tickwell.runs.engine import Engine
from tickwell.runs.linking import Linker
from tickwell.runs.rollups import Outcome
from tickwell.runs.run import Run, RunSpec, as_now_defined, budget
from tickwell.scheduler.leases import pending
from tickwell.scheduler.leases.pending import PendingLease
from tickwell.scheduler.ownership import Ownership
from tickwell_spaces import values
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Json

_OVERLAP = {Once: "allow", Cron: "skip", Interval: "skip", RecordEvent: "allow", SourceEvent: "allow", Manual: "allow"}


class Starter:
    """Good for one piece of work. `runs` collects what must be launched once that has committed."""

    def __init__(
        self, tx: Transaction, engine: Engine, ownership: Ownership, conditions: Conditions, runs: list[Run]
    ) -> None:
        self._ownership, self._runs = ownership, runs
        self._gate = cache(lambda space: rota.Gate(rota.load(tx, space), conditions))
        self._tx, self._engine, self._linker, self._device = tx, engine, Linker(tx), engine.context.device

    def spec(
        self,
        record: Record,
        defined: Definition,
        occurrence: Occurrence,
        run_by: str,
        lineage: Lineage | None = None,
    ) -> RunSpec:
        """With its args as they are written. `start` adds what it is given."""
        action = defined.action
        depth, chain, path = lineage or trigger.lineage(record)
        return RunSpec(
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
        left = status.runs_left(record, defined, member)
        under_way = [] if left == float("inf") else tables.unended_specs(self._tx.sql, space, record.id)
        return left > sum(not (spec.occurrence and spec.occurrence.by_hand) for spec in under_way)

    def start(self, record: Record, defined: Definition, spec: RunSpec) -> Run | None:
        """The run, if it has begun or is queued. A contested one is only entered for its claim."""
        if not self._ownership.needs_lease(record, defined.action):
            return self.begin(record, defined, spec)
        occurrence = cast(Occurrence, spec.occurrence)
        if self._ownership.relay is False and spec.run_by in ("schedule", "catch-up"):
            spec = self._absorb_waiting(spec, occurrence)
        ranking = self._ownership.ranking(record, defined.action, occurrence, stays=_overlap(defined) != "allow")
        pending.put(self._tx.sql, PendingLease(spec._replace(needs_lease=True), ranking, self._tx.now), self._tx.now)
        return None

    def begin(self, record: Record, defined: Definition, spec: RunSpec) -> Run | None:
        outcome = self._begin(record, defined, spec)
        if isinstance(defined.when, SourceEvent) and spec.occurrence and spec.run_by == "event":
            reason = outcome if isinstance(outcome, str) else _fired(defined, values.load_fields(spec.given)["event"])
            run_id = None if isinstance(outcome, str) else outcome.id
            events.note(self._tx, spec.space, spec.occurrence.event, record.id, reason, run_id)
        return None if isinstance(outcome, str) else outcome

    def _begin(self, record: Record, defined: Definition, spec: RunSpec) -> Run | str:
        """The run, or why it was skipped."""
        if why := self._gated(defined, spec):
            return self.skip(spec, why)
        try:
            spec = as_now_defined(spec, defined) if spec.given or spec.needs_lease or defined.parameters else spec
        except Refusal as refusal:
            return self.skip(spec, refusal.message)
        overlap = _overlap(defined)
        under_way = 0 if overlap == "allow" else tables.count_unended(self._tx.sql, spec.space, record.id)
        if not under_way:
            self._runs.append(run := self._engine.begin_named(self._tx, self._linker, spec))
            return run
        if overlap == "skip":
            return self.skip(spec, "Its previous run was still under way.")
        if under_way > limits.queued_runs_max:
            return self.skip(spec, f"{limits.queued_runs_max:,} runs of it were queued already.")
        return self._engine.context.transitions.queue(self._tx, spec)

    def skip(self, spec: RunSpec, why: str) -> str:
        assert spec.occurrence
        receipts.write_skipped(self._tx, spec, self._device, why)
        rollups.roll_up(self._tx, spec.occurrence, Outcome(spec.run_id(self._device), "skipped", self._tx.now, why))
        return why

    def _absorb_waiting(self, spec: RunSpec, occurrence: Occurrence) -> RunSpec:
        """An outage of the relay ends in one fire, not a burst."""
        for key in pending.unclaimed(self._tx.sql, spec.space, occurrence.trigger):
            earlier = pending.get(self._tx.sql, key)
            waiting = earlier.spec.occurrence if earlier else None
            if earlier and waiting and not waiting.event and waiting.version == occurrence.version:
                spec = spec._replace(missed_from=earlier.spec.missed_from or waiting.at)
                pending.drop(self._tx.sql, key)
        return spec

    def _gated(self, defined: Definition, spec: RunSpec) -> str | None:
        """What the rota holds back is dropped, not queued. It holds back no once, and nothing that was asked for."""
        if isinstance(defined.when, Once) or spec.run_by == "run-now":
            return None
        return self._gate(spec.space).closed(self._tx.now, defined.action.ignore_rota, spec.run_by == "event")


def _overlap(defined: Definition) -> str:
    return defined.action.overlap or _OVERLAP[type(defined.when)]


def _fired(defined: Definition, payload: Json) -> str:
    wanted = [name for name in templates.names(defined.action.args) if not name.startswith(EXTRACTED)]
    missing = [name for name in dict.fromkeys(wanted) if patterns.field(payload, name) is None]
    return f"It fired, with nothing for {', '.join(missing[:5])}." if missing else "It fired."
