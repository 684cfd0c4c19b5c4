"""Runs work that needs a transaction, and keeps none of its writes.

A connection that meets damage can never commit again. So a rehearsal has one of its own, and fails alone, as a read
does. It runs on the writer's thread, between two commits, so that the two never contend for the file.
"""

from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import Protocol, TypeVar

from tickwell_spaces.connection import Sql, checked, connect
from tickwell_spaces.filters import register_functions
from tickwell_spaces.transaction import Transaction

T = TypeVar("T")


class _BetweenCommits(Protocol):
    def __call__(self, work: Callable[[Sql], T]) -> Awaitable[T]: ...


class Rehearsals:
    def __init__(
        self, path: Path, key: bytes, writing: _BetweenCommits, tx: Transaction, now: Callable[[], float]
    ) -> None:
        self._path, self._key, self._writing, self._tx, self._now = path, key, writing, tx, now

    async def run(self, work: Callable[[Transaction], T]) -> T:
        def uncommitted(sql: Sql) -> T:
            register_functions(sql)
            sql.execute("BEGIN")
            return work(self._tx.on_connection(sql, self._now()))

        def apart(_: Sql) -> T:
            with closing(connect(self._path, self._key)) as sql:
                return checked(uncommitted, sql)

        return await self._writing(apart)
