"""The store: one encrypted SQLite file, one writer, and readers whose scans never hold up a write."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

from tickwell_spaces import compacting, connection, schema
from tickwell_spaces import query as queries
from tickwell_spaces.connection import Connection, Sql, SqlError, ThreadedConnection, explain
from tickwell_spaces.errors import Damaged, DiskFull, Unavailable
from tickwell_spaces.filters import register_functions
from tickwell_spaces.layout import Layout
from tickwell_spaces.logs import log, log_bug
from tickwell_spaces.query import Page, Query
from tickwell_spaces.record import Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.subscription import Subscription
from tickwell_spaces.transaction import Change, CreationListener, Hooks, Transaction
from tickwell_spaces.writer import Writer

T = TypeVar("T")
Connect: TypeAlias = Callable[[Path, bytes], Awaitable[Connection]]

Annotator = Callable[[Snapshot], Callable[[str, str], str]]
"""Adds what only this device knows to each record of a result, given its space and its JSON. Filters do not see it."""

_SCANS_MAX = 3  # So that one slow query does not keep the others waiting.
_READERS = _SCANS_MAX + 1  # The last is for the device's own short reads, which no query may hold up.
_PROBE_BYTES = 1 << 20  # More than a page of sync, or a batch of ordinary runs.
_SWAP_RETRY_S, _SWAP_TIMEOUT_S = 0.05, 300
LOST_COMMITS_ADVICE = (
    "Those that reached another device will come back from it. Reminders that they recorded may fire again."
)


class Reader:
    """Holds a connection for reading. It replaces one that has met damage, so reads that avoid the damage go on."""

    def __init__(self, connect: Callable[[], Awaitable[Connection]]) -> None:
        self._connect, self._is_damaged = connect, False
        self._connection: Connection | None = None

    async def open(self) -> Connection:
        if self._is_damaged:
            await self.close()
        if not self._connection:
            self._connection = await self._connect()
            await self._connection.call(_prepare_reader)
        return self._connection

    async def call(self, work: Callable[[Sql], T]) -> T:
        try:
            return await (await self.open()).call(work)
        except SqlError as error:
            raise explain(error) from None
        except Damaged:
            self._is_damaged = True
            raise

    async def close(self) -> None:
        opened, self._connection, self._is_damaged = self._connection, None, False
        if opened:
            await opened.close()


def _prepare_reader(sql: Sql) -> None:
    register_functions(sql)
    sql.execute("PRAGMA cache_size = -512")  # In kB. Every commit empties it, so a larger one would seldom be used.


class Store:
    def __init__(
        self,
        path: Path,
        key: bytes,
        connect: Callable[[], Awaitable[Connection]],
        writing: Connection,
        tx: Transaction,
        now: Callable[[], float],
        annotators: Mapping[str, Annotator],
        dropped_commits: int,
    ) -> None:
        self.path, self.layout, self.writer_id = path, tx.layout, tx.writer_id
        self.listeners: list[Callable[[list[Change]], None]] = []
        """Each is called after every commit that changed records, and must not block."""
        self.broken = asyncio.Event()
        """Set once a write has met damage, so that no more can succeed. A read that meets it fails alone."""
        self.refusal_listeners: list[Callable[[], None]] = []
        """Each is called after a write that the disk refused."""
        self.dropped_commits = dropped_commits
        """How many commits the log had lost to damage when the store opened."""
        self._annotators = annotators
        self._readers: asyncio.LifoQueue[Reader] = asyncio.LifoQueue()
        self._scans = asyncio.Semaphore(_SCANS_MAX)
        self._key, self._connect, self._closing, self._warned = key, connect, False, False
        self._writer = Writer(writing, tx, now, self._notify)
        self._subscriptions: dict[Dataset, set[Subscription]] = {}

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        path: Path,
        key: bytes,
        layout: Layout,
        now: Callable[[], float],
        hooks: "Hooks | None" = None,
        connect: Connect = ThreadedConnection.open,
        listener: CreationListener | None = None,
        annotators: Mapping[str, Annotator] | None = None,
    ) -> AsyncIterator["Store"]:
        async with AsyncExitStack() as stack:
            writing = await connect(path, key)
            stack.push_async_callback(writing.close)
            dropped = await writing.call(partial(_check_log, path))
            # A new writer id for each start of the process: a copied or restored home never reuses a counter.
            writer_id = secrets.randbits(63)
            transaction = partial(Transaction, layout=layout, hooks=hooks or {}, writer_id=writer_id, listener=listener)
            tx = await writing.call(lambda sql: _prepare(transaction(sql), now()))
            store = cls(path, key, lambda: connect(path, key), writing, tx, now, annotators or {}, dropped)
            stack.push_async_callback(lambda: store._writer.connection.close())  # A rebuild replaces the first.
            for _ in range(_READERS):
                reader = Reader(store._connect)
                stack.push_async_callback(reader.close)
                await reader.open()
                store._readers.put_nowait(reader)
            stack.push_async_callback(store._close)
            yield store

    async def write(self, work: Callable[[Transaction], T], repeatable: bool = False) -> T:
        """Runs `work` atomically on the writer's thread. When this returns, its writes are on disk.

        Work that is `repeatable` may be undone and run again before that, which makes it cheaper.
        """
        try:
            return await self._writer.write(work, repeatable)
        except Damaged:
            self.broken.set()
            raise
        except DiskFull:
            for listener in self.refusal_listeners:
                listener()
            raise

    async def flush(self) -> None:
        """Waits until each write that has been asked for so far is committed or refused."""
        if self._writer.under_way is not None:
            with suppress(DiskFull):
                await self.write(lambda _: None, repeatable=True)

    async def has_room(self) -> bool:
        """Returns whether the disk takes a write of some size now. The write leaves nothing behind."""

        def work(tx: Transaction) -> None:
            tx.sql.execute("INSERT OR REPLACE INTO local VALUES ('probe', zeroblob(?))", (_PROBE_BYTES,))
            tx.sql.execute("DELETE FROM local WHERE name = 'probe'")

        try:
            await self._writer.write(work, repeatable=False)
        except DiskFull:
            return False
        return True

    @property
    def commit_under_way(self) -> int | None:
        """A number that identifies the commit under way, or None if there is none."""
        return self._writer.under_way

    async def read(self, work: Callable[[Snapshot], T]) -> T:
        """Runs `work` on a reader's thread. It sees one commit throughout."""

        def consistently(sql: Sql) -> T:
            sql.execute("BEGIN")
            try:
                return work(Snapshot(sql, self.layout))
            finally:
                sql.rollback()

        reader = await self._readers.get()
        try:
            return await reader.call(consistently)
        except Damaged as refusal:
            if not self._warned:
                self._warned = True
                log.error("A read was refused. %s", refusal.message)
            raise
        finally:
            self._readers.put_nowait(reader)

    async def rehearse(self, work: Callable[[Transaction], T]) -> T:
        """Runs `work` as a write, and keeps none of its changes. Damage that it meets does not break the store."""
        if self._closing:
            raise Unavailable("store.closed", "The device is stopping. Ask again once it is back.")
        return await self._writer.rehearse(work, partial(connection.connect, self.path, self._key))

    async def copy_to(
        self, path: Path, key: bytes, work: Callable[[Snapshot], T], abandoned: Callable[[], bool] = lambda: False
    ) -> T:
        """Copies one commit to a new file under another key. `work` runs first, and sees the same commit."""
        reading, given_up = await self._connect(), False  # A connection of its own holds up no query.

        def copy(sql: Sql) -> T:
            with compacting.copy(sql, path, key, abandoned=lambda: given_up or self._closing or abandoned()):
                return work(Snapshot(sql, self.layout))

        try:
            return await reading.call(copy)
        finally:
            given_up = True
            await reading.close()

    async def between_commits(self, work: Callable[[Sql], T]) -> T:
        """Runs `work` on the writer's connection, outside any transaction."""
        return await self._writer.between_commits(work)

    async def rebuild(self, copy: Path, abandoned: Callable[[], bool]) -> None:
        """Replaces the file with a compact copy, while reads and writes go on. The caller removes any copy left."""
        rebuild, time = compacting.Rebuild(self.path, copy, self._key), asyncio.get_running_loop().time
        try:
            await self.between_commits(rebuild.track_changes)
            await self.copy_to(copy, self._key, lambda _: None, abandoned)
            deadline = time() + _SWAP_TIMEOUT_S
            while time() < deadline and not abandoned():
                if not await self.between_commits(rebuild.catch_up):
                    continue
                swapping = asyncio.ensure_future(self._swap(rebuild))
                try:
                    if await asyncio.shield(swapping):
                        return
                finally:
                    await asyncio.wait([swapping])  # It must not be cut short between the two files.
                await asyncio.sleep(_SWAP_RETRY_S)
            raise Unavailable("store.busy", "The file was in use all the time.")
        except Unavailable:
            if abandoned():
                raise DiskFull("store.disk_full", "The disk has no room for a second copy.") from None
            raise
        finally:
            if not rebuild.has_swapped:
                await self.between_commits(rebuild.stop_tracking)

    async def _swap(self, rebuild: compacting.Rebuild) -> bool:
        """Puts the copy in place. Returns False if the file is in use, so that no write waits for a read to end."""
        async with self._writer.pause:
            if self._readers.qsize() < _READERS:
                return False
            readers = [self._readers.get_nowait() for _ in range(_READERS)]
            try:
                for reader in readers:
                    await reader.close()  # It opens again when it is next used.
                return await self._writer.connection.call(rebuild.swap)
            except SqlError as error:
                raise explain(error) from None
            finally:
                try:
                    if rebuild.has_swapped:
                        await self._reopen()
                finally:
                    for reader in readers:
                        self._readers.put_nowait(reader)

    async def _reopen(self) -> None:
        try:
            await self._writer.connection.close()
            await self._writer.reconnect(await self._connect())
            await self._writer.connection.call(register_functions)
            await self._writer.connection.call(_set_up_writing)
        except Exception:
            log.error("The database was made smaller, and could not be opened again. Nothing is lost: start again.")
            self.broken.set()
            raise

    async def query(
        self, dataset: Dataset, query: Query, only: Collection[str] | None = None, bytes_max: int | None = None
    ) -> Page:
        bytes_max = bytes_max or self.layout.bounds.query_result_bytes_max
        annotator = self._annotators.get(dataset.name, lambda _: lambda _space, doc: doc)
        async with nullcontext() if query.is_lookup else self._scans:
            return await self.read(
                lambda s: queries.run(
                    s, dataset, query, only, bytes_max, lambda: self._closing, partial(annotator(s), dataset.space)
                )
            )

    @contextmanager
    def subscribe(self, dataset: Dataset, query: Query) -> Iterator[Subscription]:
        bounds = self.layout.bounds
        if sum(map(len, self._subscriptions.values())) >= bounds.subscriptions_max:
            raise Unavailable("subscribe.too_many", f"{bounds.subscriptions_max} subscriptions are open. Close one.")
        subscription = Subscription(query, partial(self.query, dataset, query), bounds.subscription_backlog_max)
        self._subscriptions.setdefault(dataset, set()).add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions[dataset].remove(subscription)
            if not self._subscriptions[dataset]:
                del self._subscriptions[dataset]

    @contextmanager
    def listening(self, listener: Callable[[list[Change]], None]) -> Iterator[None]:
        """Adds a listener to `listeners` for the length of the block."""
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    def close_subscriptions(self) -> None:
        for subscriptions in self._subscriptions.values():
            for subscription in subscriptions:
                subscription.close("server_shutdown")

    async def _close(self) -> None:
        self._closing = True
        self.close_subscriptions()
        await self._writer.close()

    def _notify(self, changes: list[Change]) -> None:
        if self._subscriptions:
            for change in changes:
                for subscription in self._subscriptions.get(change.dataset, ()):
                    subscription.note(change.record.id)
        for listener in list(self.listeners):
            try:
                listener(changes)
            except Exception as error:  # Otherwise the writes queued behind this commit would wait for ever.
                log_bug("telling of a commit", error)


def _check_log(path: Path, sql: Sql) -> int:
    """Returns the number of commits that the log has lost, and logs any loss."""
    register_functions(sql)
    if dropped := connection.dropped_commits(sql, path):
        log.error("The database's log was damaged, and its last %d commits are lost. %s", dropped, LOST_COMMITS_ADVICE)
    return dropped


def _set_up_writing(sql: Sql) -> None:
    sql.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608")
    sql.execute("PRAGMA wal_autocheckpoint = 2000")  # Twice the default: a reminder that meets one is 2 ms later.


def _prepare(tx: Transaction, now: float) -> Transaction:
    """Migrates the file to this version in one transaction. A file that is up to date is only read."""
    sql, layout, tx.now = tx.sql, tx.layout, now
    migrations = {"store": schema.MIGRATIONS, **layout.migrations}
    known = {part: len(steps) for part, steps in migrations.items()} | {"views": layout.views_version}
    try:
        stored = schema.stored_versions(sql)
        schema.refuse_newer(stored, known)
        if not stored:
            sql.execute("PRAGMA auto_vacuum = INCREMENTAL")  # Only a new file can be given this.
        _set_up_writing(sql)
        if stored != known:
            sql.execute("BEGIN IMMEDIATE")
            schema.migrate(sql, stored, migrations)
            if stored.get("views") != layout.views_version:
                for name in layout.shapes:
                    for dataset in tx.datasets(name):
                        tx.render_again(dataset)
                schema.set_version(sql, "views", layout.views_version)
            sql.execute("COMMIT")
        tx.seq = sql.execute("SELECT coalesce(max(last_seq), 0) FROM writers").fetchone()[0]
    except SqlError as error:
        raise explain(error) from None
    return tx
