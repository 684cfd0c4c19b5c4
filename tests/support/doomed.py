"""Run a device that is killed inside its Nth commit, or exits when it has nothing left to do: doomed.py HOME N TIME."""

import asyncio
import itertools
import os
import signal
import sys

from tests.support.clock import FakeClock
from tests.support.outside import Outsider
from tests.support.rig import Rig
from tickwell.home import Home
from tickwell_spaces import connection


def doom(fatal):
    connect, commits = connection.connect, itertools.count(1)

    def watch(statement):
        if statement == "COMMIT" and next(commits) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(*args):
        sql = connect(*args)
        sql.set_trace_callback(watch)
        return sql

    connection.connect = watched


async def main(home, fatal, iso):
    doom(int(fatal))
    rig = await Rig(Home(home), FakeClock(iso)).start()
    Outsider(rig)
    await rig.settle()
    await rig.stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
