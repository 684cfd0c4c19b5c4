"""Checks the room on the disk, whether it takes a write, and whether the database is whole."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from sqlcipher3 import dbapi2 as sqlcipher

from tickwell import limits
from tickwell.admin.doctor.checks import Check, failed, ok, warning
from tickwell_spaces import ids
from tickwell_spaces.connection import Sql, SqlError, ThreadedConnection, explain, run_checked, unlock
from tickwell_spaces.errors import Damaged
from tickwell_spaces.store import LOST_COMMITS_ADVICE, Store

_FREE_BYTES_MIN = 16 * limits.MIB  # One large request, in the log and then in the database.
_FREE_BYTES_AMPLE = 256 * limits.MIB


def space(free_bytes: int, database_bytes: int) -> Check:
    message = f"The disk has {free_bytes >> 20:,} MiB free, and the database takes {database_bytes / 2**20:,.1f} MiB."
    if free_bytes < _FREE_BYTES_MIN:
        return failed("disk.space", message, "Free some space: no trigger fires on a full disk.")
    if free_bytes < max(_FREE_BYTES_AMPLE, database_bytes):
        return warning("disk.space", message, "Free some space. A backup needs room for a second copy.")
    return ok("disk.space", message)


async def write(store: Store) -> Check:
    """Checks that a write commits.

    The value stays on this device, and is new each time so that a page really goes to disk.
    """
    await store.rehearse(lambda tx: tx.set_local("doctor", ids.fresh()))  # A write that met damage would stop it.
    await store.write(lambda tx: tx.set_local("doctor", ids.fresh()))
    return ok("disk.write", "A write was committed.")


def integrity(sql: Sql) -> Check:
    """Checks the database by reading, and so authenticating, every page that is in use. Raises Damaged."""
    try:
        verdict = run_checked(lambda sql: sql.execute("PRAGMA quick_check(1)").fetchone(), sql)
    except SqlError as error:
        raise explain(error) from None
    if verdict != ("ok",):
        raise Damaged
    return ok("disk.integrity", "The database passes its integrity check.")


def log(store: Store) -> list[Check]:
    message = f"The database's log was damaged when the device started, and {store.dropped_commits} commits were lost."
    return [warning("disk.log", message, LOST_COMMITS_ADVICE)] if store.dropped_commits else []


async def integrity_while_running(path: Path, key: bytes) -> Check:
    """Checks integrity on a connection of its own, which has no pages cached and keeps no query waiting."""
    reading, given_up = await ThreadedConnection.open(path, key), False

    def check(sql: Sql) -> Check:
        sql.set_progress_handler(lambda: given_up, 20_000)
        return integrity(sql)

    try:
        return await reading.call(check)
    finally:
        given_up = True
        await reading.close()


@contextlib.contextmanager
def frozen(path: Path, key: bytes) -> Iterator[Sql]:
    """Opens a closed database read-only, without making even a lock file. Whatever is still in its log is not seen."""
    with contextlib.closing(sqlcipher.connect(f"{path.as_uri()}?immutable=1", uri=True)) as sql:
        unlock(sql, path, key)
        yield sql
