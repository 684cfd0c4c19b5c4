"""A connection for reading. One that has met damage is replaced, so that reads which avoid the damage go on."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tickwell_spaces.connection import Connection, Sql, SqlError, explain
from tickwell_spaces.errors import Damaged
from tickwell_spaces.filters import register_functions

T = TypeVar("T")


class Reader:
    def __init__(self, connect: Callable[[], Awaitable[Connection]]) -> None:
        self._connect, self._spoilt = connect, False
        self._connection: Connection | None = None

    async def open(self) -> Connection:
        if self._spoilt:
            await self.close()
        if not self._connection:
            self._connection = await self._connect()
            await self._connection.call(_prepare)
        return self._connection

    async def call(self, work: Callable[[Sql], T]) -> T:
        try:
            return await (await self.open()).call(work)
        except SqlError as error:
            raise explain(error) from None
        except Damaged:
            self._spoilt = True
            raise

    async def close(self) -> None:
        connection, self._connection, self._spoilt = self._connection, None, False
        if connection:
            await connection.close()


def _prepare(sql: Sql) -> None:
    register_functions(sql)
    sql.execute("PRAGMA cache_size = -512")  # In kB. Every commit empties it, so a larger one would seldom be used.
