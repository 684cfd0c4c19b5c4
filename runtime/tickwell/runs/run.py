"""A run: what was ordered, which never changes, and how far it has come."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tickwell.records.authority import Autonomy, Caller
from tickwell.records.settings import Defaults
from tickwell.records.triggers.definition import Definition, Limits
from tickwell.records.triggers.trigger import Occurrence
from tickwell.runs.states import Status
from tickwell.sandbox.program import Program
from tickwell.sandbox.protocol import Budget, Entry
from tickwell_spaces import ids, values

WORK = ""
"""Stands for the trigger of an attempt at durable work."""


class RunSpec(NamedTuple):
    space: str
    key: str
    """What the ids of the records that it creates derive from. Two devices that run one occurrence share it."""
    program: str
    args: str
    globals: str
    budget: Budget
    grants: tuple[str, ...]
    autonomy: Autonomy
    depth: int
    run_by: str
    occurrence: Occurrence | None = None
    chain: str | None = None
    path: tuple[str, ...] = ()
    attempt: int = 1
    missed_from: float | None = None
    is_work: bool = False
    """An attempt at durable work, whose id is `key`."""
    on_behalf: str | None = None
    """The trigger that it descends from, if it has no occurrence."""
    given: str = ""
    """{event} or {values}, as JSON: what went into `args`."""
    parent: str | None = None
    """The run that started this one, and waits for it."""
    reply_to: str | None = None
    """The chat message that it, or its parent, answers."""
    asked_at: float | None = None
    """What the time phrases of its tools count from, if not from now."""
    is_synthetic: bool = False
    """Its event was made up for a test."""
    needs_lease: bool = False
    """Any of several devices may run it."""

    def run_id(self, device: str) -> str:
        """A run that was asked for directly has a key of its own, which serves."""
        is_shared = self.occurrence or self.is_work or self.parent or self.reply_to
        return self.key[:8] + ids.derive("run", self.key, device, self.attempt) if is_shared else self.key

    def caller(self, run_id: str) -> Caller:
        trigger = self.occurrence.trigger if self.occurrence else self.on_behalf
        terms = (frozenset(self.grants), self.autonomy, self.space)
        return Caller("run", *terms, self.depth + 1, run_id, trigger, self.chain, self.path)


class Result(NamedTuple):
    value: str = "null"
    error: str | None = None
    output: str = ""
    fuel_steps: int = 0


class Span(NamedTuple):
    """When an effect was asked for, and when it was answered. No guest sees it, so replay does not depend on it."""

    began: float
    ended: float


@dataclass
class Run:
    id: str
    spec: RunSpec
    program: Program
    started_at: float
    status: Status = "running"
    wake_at: float | None = None
    duration_ms: float = 0
    """Time spent executing, not parked."""
    result: Result = field(default_factory=Result)
    journal: list[Entry] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    """One for each entry of the journal."""
    targets: dict[int, str] = field(default_factory=dict)
    """For each journal position that created a record, where it did."""
    row: int = 0
    calling: str | None = None
    """The outside effect that had begun, with no answer recorded, when the run was loaded."""

    @property
    def caller(self) -> Caller:
        return self.spec.caller(self.id)


def budget(limits: Limits, defaults: Defaults) -> Budget:
    return Budget(int(limits.fuel_per_run), limits.timeout_s or defaults.timeout_s, int(limits.memory_mb))


def as_now_defined(spec: RunSpec, defined: Definition) -> RunSpec:
    """An order with its trigger's present program, args and authority. It is refused if its values no longer fit."""
    action, given = defined.action, values.load_fields(spec.given or "{}")
    args = values.dump(defined.arguments(given.get("event"), given.get("values")))
    grants = tuple(sorted(set(action.grants)))
    return spec._replace(program=action.program, args=args, grants=grants, autonomy=action.autonomy)
