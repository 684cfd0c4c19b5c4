"""What a feature may add to a device. The core knows of none: `device.py` and `storage.py` loop over the registry."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tickwell.features.sources import Source
from tickwell.operations.context import Services
from tickwell.operations.operation import Operation
from tickwell.records.triggers.advice import Advice
from tickwell.runs.effect import Effect
from tickwell.runs.transitions import RunHooks, Transitions
from tickwell.scheduler.due_queue import DueQueue
from tickwell.scheduler.retention import Expiries
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

RecordHook = Callable[[Transitions, Transaction, Dataset, Record], None]
"""Called in the transaction that stores a record, whether it was written here or came by sync."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    effects: Callable[[Services], Mapping[str, Effect]] = lambda _: {}
    """Makes what guests can call, by name."""
    operations: Sequence[Operation] = ()
    """Its routes and tools."""
    sources: Sequence[type[Source]] = ()
    """What it watches for events. The device supervises each."""
    tasks: Mapping[str, Callable[[Services], Awaitable[None]]] = field(default_factory=dict)
    """Its other long-lived work, by what that does: "listening to the phone". The device supervises each."""
    migrations: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    """The steps that make its tables. The key is stored, so it never changes, and steps are only appended."""
    record_hooks: Mapping[str, Sequence[RecordHook]] = field(default_factory=dict)
    """By the dataset's name. They run after the core's."""
    run_hooks: Sequence[type[RunHooks]] = ()
    queues: Sequence[type[DueQueue[Any]]] = ()
    """What it has the scheduler start."""
    expiries: Sequence[Expiries] = ()
    """Its part of the hourly sweep."""
    advice: Sequence[Advice] = ()
    """Its warnings for whoever writes a trigger."""
