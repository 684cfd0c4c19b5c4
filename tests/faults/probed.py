"""The `tickwell` command, which on SIGUSR1 also logs what only the process itself can count."""

import asyncio
import gc
import os
import signal
import sys

from tickwell.cli.main import main


def report(*_):
    gc.collect()
    os.write(2, f"probe {len(asyncio.all_tasks())} {sys.getallocatedblocks()}\n".encode())


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, report)
    main()
