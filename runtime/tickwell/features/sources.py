"""A source watches something outside and turns what happens there into events. One that fails stops no other."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from tickwell import limits
from tickwell.home import Home
from tickwell.records import events
from tickwell.records.authority import Caller
from tickwell.records.events import Event, SourceStatus, Taken
from tickwell.records.rota import Conditions
from tickwell_spaces.clock import Clock
from tickwell_spaces.store import Store
from tickwell_spaces.supervisor import Supervisor
from tickwell_spaces.transaction import Change, Transaction


@dataclass(frozen=True)
class SourceContext:
    """What a device gives its sources."""

    store: Store
    clock: Clock
    device: str
    space: str
    """Where events go."""
    home: Home
    own_ports: Callable[[], Collection[int | None]]
    conditions: Conditions

    def add(self, tx: Transaction, event: Event) -> Taken:
        return events.add(tx, Caller("source", space=self.space), self.space, event)

    async def emit(self, event: Event) -> Taken:
        return await self.store.write(lambda tx: self.add(tx, event))

    def woken_by(self, matters: Callable[[Change], bool]) -> contextlib.AbstractContextManager[asyncio.Event]:
        return woken_by(self.store, matters)


@contextlib.contextmanager
def woken_by(store: Store, matters: Callable[[Change], bool]) -> Iterator[asyncio.Event]:
    """Yields an event that is set by each commit with a change that matters."""
    changed = asyncio.Event()

    def listen(changes: list[Change]) -> None:
        if not changed.is_set() and any(map(matters, changes)):
            changed.set()

    with store.listening(listen):
        yield changed


class Source(ABC):
    def __init__(self, context: SourceContext) -> None:
        self.context = context

    async def prepare(self) -> None:  # noqa: B027
        """Learns the conditions before anything fires. It has `source_start_seconds`, and costs nothing if unused."""

    @abstractmethod
    async def serve(self) -> None:
        """Watches until cancelled. It replays no backlog at the start, and neither repeats nor drops on a reconnect."""

    @abstractmethod
    def statuses(self) -> list[SourceStatus]: ...


@contextlib.asynccontextmanager
async def running(sources: Sequence[Source], supervisor: Supervisor) -> AsyncIterator[None]:
    """Prepares the sources, and then serves them for the length of the block."""
    await asyncio.gather(*map(_prepare, sources))
    async with supervisor.keeping({f"watching {type(each).__name__}": each.serve for each in sources}):
        yield


async def _prepare(source: Source) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(limits.source_start_seconds):
            await source.prepare()
