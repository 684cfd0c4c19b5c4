"""DBOS in its exactly-once mode, on SQLite with full fsync: a delayed workflow whose one transaction commits a row.

As a child process it reads one JSON list of [id, due] a line, enqueues those, and answers with an empty line.
"""

import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

_DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"


class Dbos:
    def __init__(self, folder: Path) -> None:
        self._inbox = sqlite3.connect(folder / "inbox.db", isolation_level=None)
        self._inbox.executescript(_DURABLE + "CREATE TABLE inbox (id, time)")
        env, pipe = {name: value for name, value in os.environ.items() if not name.startswith("DBOS")}, subprocess.PIPE
        command = [sys.executable, __file__]
        self.process = subprocess.Popen(command, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True)
        self.add([])

    def add(self, jobs: list[tuple[int, float]]) -> None:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(jobs), file=self.process.stdin, flush=True)
        self.process.stdout.readline()

    def settled_at(self) -> list[float]:
        return [at for (at,) in self._inbox.execute("SELECT time FROM inbox")]

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def _serve() -> None:
    from dbos import DBOS, SetEnqueueOptions, SQLAlchemyDatasource
    from sqlalchemy import Engine, event

    event.listen(Engine, "connect", lambda connection, _: connection.executescript(_DURABLE))
    # It calls its cloud only when given a key. A small pool cuts its waits for SQLite's lock.
    config = {"name": "peer", "system_database_url": "sqlite:///peer.db", "enable_otlp": False, "log_level": "WARNING"}
    DBOS(config=config | {"max_executor_threads": 4, "sys_db_pool_size": 2})
    source = SQLAlchemyDatasource.create("sqlite:///inbox.db")

    @source.transaction
    def commit(job_id: int) -> None:
        source.sql_session().connection().exec_driver_sql("INSERT INTO inbox VALUES (?, ?)", (job_id, time.time()))

    @DBOS.workflow()
    def job(job_id: int) -> None:
        commit(job_id)

    DBOS.launch()
    queue = DBOS.register_queue("jobs", polling_interval_sec=0.05)
    time.sleep(1.1)  # It looks for new queues once a second.
    for line in sys.stdin:
        for job_id, due in json.loads(line):
            with SetEnqueueOptions(delay_seconds=max(due - time.time(), 0)):
                queue.enqueue(job, job_id)
        print(flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
