"""The one interface of everything that falls due: triggers, events, leases, waking runs, and the features' own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

from tickwell.records import datasets, quarantine
from tickwell.records.rota import Conditions
from tickwell.runs.engine import Engine
from tickwell.runs.run import Run
from tickwell.runs.transitions import Transitions
from tickwell.scheduler.hold import Hold
from tickwell.scheduler.ownership import Ownership
from tickwell.scheduler.starter import Starter
from tickwell.scheduler.timetable import Timetable
from tickwell_spaces.record import Record
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Transaction

T = TypeVar("T")

BATCH = 128
RETRY_S = 60
"""How long an item that was set aside waits before it is tried again."""
_SHOWN_S = 86_400  # How long an item that will not be retried stays listed.


@dataclass
class Batch:
    """The state of one transaction that handles what is due.

    Its commit launches `runs`, and sends `bids` to the relay.
    """

    tx: Transaction
    engine: Engine
    transitions: Transitions
    timetable: Timetable
    presence: Presence
    conditions: Conditions
    hold: Hold
    is_in_touch: bool
    """Whether the relay, if there is one, has been up for long enough that a device's silence means something."""
    answers: dict[str, str]
    """The relay's answers to bids: the holder of each lease."""
    cut_short: list[str]
    """Runs that were running when the scheduler started."""
    held_runs: set[str]
    """Runs that are due, and wait for the hold to end."""
    runs: list[Run] = field(default_factory=list, init=False)
    bids: dict[str, str | None] = field(default_factory=dict, init=False)

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self.tx, self.presence)

    @cached_property
    def starter(self) -> Starter:
        return Starter(self.tx, self.engine, self.transitions, self.ownership, self.conditions, self.runs)

    def trigger(self, space: str, trigger_id: str) -> Record | None:
        return self.tx.live(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id)


class DueQueue(ABC, Generic[T]):
    """A queue of things that fall due. Valid within one batch."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.tx = batch, batch.tx

    @abstractmethod
    def take_due(self) -> list[T]: ...

    @abstractmethod
    def handle(self, item: T) -> None:
        """Starts the item, leaves it to another device, or has it wait for the hold to end."""

    @abstractmethod
    def set_aside(self, item: T, error: str) -> quarantine.Entry:
        """Gets an item that cannot be handled out of the others' way."""

    @abstractmethod
    def next_due(self) -> float | None: ...

    def to_retry(self, space: str, item_id: str, error: str, kind: str = quarantine.TRIGGER) -> quarantine.Entry:
        """Describes an item that has been put off by `RETRY_S`."""
        return quarantine.Entry(space, item_id, kind, error, self.tx.now + RETRY_S + 1)

    def given_up(self, space: str, item_id: str, error: str, kind: str) -> quarantine.Entry:
        """Describes an item that will not be tried again."""
        return quarantine.Entry(space, item_id, kind, error, self.tx.now + _SHOWN_S)
