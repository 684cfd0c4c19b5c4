"""The mail source. It keeps a watcher on each folder that this device is to watch."""

import asyncio

from tickwell.features.mail import mailboxes
from tickwell.features.mail.categories import Categories
from tickwell.features.mail.claims import Claims
from tickwell.features.mail.connection import Connection
from tickwell.features.mail.mailboxes import Mailbox
from tickwell.features.mail.watcher import Cursor, Watcher, cursor_key
from tickwell.features.sources import Source, SourceContext
from tickwell.records import fleet
from tickwell.records.events import SourceStatus
from tickwell_spaces.record import ACCOUNT
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Change

_NONE = "There is no mailbox. Add one with `tickwell mailbox add`."


class Mailboxes(Source):
    def __init__(self, context: SourceContext) -> None:
        super().__init__(context)
        self._changed, self._categories, self._claims = asyncio.Event(), Categories(context), Claims(context)
        self._unwatched: dict[str, str] = {}
        """For each mailbox that is not watched here, the reason, by address."""
        self._cursors: dict[str, Cursor] = {}
        self._watchers: dict[str, list[Watcher]] = {}

    def statuses(self) -> list[SourceStatus]:
        problems = {
            address: " ".join(dict.fromkeys(each.problem for each in watchers if each.problem))
            for address, watchers in self._watchers.items()
        }
        return [
            SourceStatus(source="mail", name=address, available=not problem, reason=problem or None)
            for address, problem in sorted((problems | self._unwatched).items())
        ] or [SourceStatus(source="mail", available=False, reason=_NONE)]

    async def serve(self) -> None:
        store, tasks = self.context.store, dict[str, asyncio.Task[None]]()
        with store.listening(self._on_changes):
            async with asyncio.TaskGroup() as group:
                group.create_task(self._categories.serve())
                group.create_task(self._claims.serve())
                while True:
                    self._changed.clear()
                    mine, self._unwatched = await store.read(self._partition)
                    for edition in tasks.keys() - mine.keys():
                        tasks[edition].cancel()
                        await asyncio.wait([tasks.pop(edition)])
                    self._forget_all_but(mine)
                    for edition in mine.keys() - tasks.keys():
                        tasks[edition] = group.create_task(self._watch(mine[edition]))
                    await self._changed.wait()

    def _on_changes(self, changes: list[Change]) -> None:
        if any(change.dataset.space == ACCOUNT for change in changes):
            self._changed.set()
        if self._watchers or self._unwatched:
            self._categories.notice(changes)
            self._claims.notice(changes)

    def _partition(self, snapshot: Snapshot) -> tuple[dict[str, Mailbox], dict[str, str]]:
        """Returns the mailboxes to watch here, by edition, and why each other is not watched, by address.

        A device that was removed leaves its mailboxes to its successor.
        """
        mine, unwatched = {}, {}
        for mailbox in mailboxes.load(snapshot):
            devices = fleet.load(snapshot)
            heirs = list(filter(None, map(devices.heir, mailbox.devices)))
            if self.context.device in heirs:
                mine[mailbox.edition] = mailbox
            else:
                unwatched[mailbox.address] = f"It is watched by {', '.join(map(devices.name, heirs))}, not here."
        return mine, unwatched

    def _forget_all_but(self, mine: dict[str, Mailbox]) -> None:
        """Drops the cursors of other folders, so that a folder which is watched again has no backlog."""
        keys = {cursor_key(mailbox, folder) for mailbox in mine.values() for folder in mailbox.folders}
        for key in self._cursors.keys() - keys:
            del self._cursors[key]

    async def _watch(self, mailbox: Mailbox) -> None:
        with Connection(self.context.store, mailbox) as connection:
            watchers = [
                Watcher(self.context, connection, folder, self._cursors, self._claims.due.set)
                for folder in mailbox.folders
            ]
            self._watchers[mailbox.address] = watchers
            try:
                async with asyncio.TaskGroup() as group:
                    for watcher in watchers:
                        group.create_task(watcher.serve())
            finally:
                del self._watchers[mailbox.address]
