"""The `tickwell` command, which on SIGUSR1 also logs what only the process itself can count."""

import asyncio
import gc
import os
import signal
import sys

from tickwell.cli.main import main
from tickwell_spaces import connection


def with_small_cache(path, key, connect=connection.connect):
    """Four connections may keep 8 MB of pages each. As a new database grows, that would look like a leak."""
    sql = connect(path, key)
    sql.execute("PRAGMA cache_size = -256")
    return sql


def report(*_):
    gc.collect()
    os.write(2, f"probe {len(asyncio.all_tasks())} {sys.getallocatedblocks()}\n".encode())


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, report)
    connection.connect = with_small_cache
    main()
