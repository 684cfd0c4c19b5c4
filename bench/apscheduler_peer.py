"""APScheduler on SQLite with full fsync, running an unsandboxed function that commits one row.

As a child process it reads one JSON list of [id, due] a line, schedules those jobs, and answers with an empty line.
"""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

_DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
_WORKERS = 4
_INBOX_LOCK = threading.Lock()  # Spares the job SQLite's sleep-and-retry busy handler.


class APScheduler:
    name = "APScheduler"

    def __init__(self, folder: Path) -> None:
        self._inbox = _inbox(folder)
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([sys.executable, __file__], cwd=folder, stdin=pipe, stdout=pipe, text=True)
        self.add([])

    def add(self, jobs: list[tuple[int, float]]) -> None:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(jobs), file=self.process.stdin, flush=True)
        self.process.stdout.readline()

    def delivered(self) -> int:
        return int(self._inbox.execute("SELECT count(*) FROM inbox").fetchone()[0])

    def deliveries(self) -> list[tuple[int, float]]:
        return self._inbox.execute("SELECT id, time FROM inbox").fetchall()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


@cache
def _inbox(folder: Path) -> sqlite3.Connection:
    inbox = sqlite3.connect(folder / "inbox.db", isolation_level=None, check_same_thread=False)
    inbox.executescript(_DURABLE + "CREATE TABLE IF NOT EXISTS inbox (id, text, time)")
    return inbox


def deliver(job_id: int) -> None:
    with _INBOX_LOCK:
        _inbox(Path()).execute("INSERT INTO inbox VALUES (?, 'stand up and stretch', ?)", (job_id, time.time()))


def _serve() -> None:
    from apscheduler.schedulers.background import BackgroundScheduler
    from sqlalchemy import Engine, event

    event.listen(Engine, "connect", lambda connection, _: connection.executescript(_DURABLE))
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    scheduler.add_jobstore("sqlalchemy", url="sqlite:///peer.db")
    scheduler.add_executor("threadpool", max_workers=_WORKERS)
    scheduler.start()
    for line in sys.stdin:
        for job_id, due in json.loads(line):
            scheduler.add_job(deliver, "date", (job_id,), run_date=datetime.fromtimestamp(due, UTC))
        print(flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
