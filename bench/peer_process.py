"""Be one of the peers. Its job is an unsandboxed function that commits one row to inbox.db.

The peer's own store is peer.db. Both are SQLite with full fsync. Each line of input is a JSON list of jobs to
schedule, one call each, and the answer is the seconds that those calls took.
"""

import json
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial

DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"

Add = Callable[[int, float, float], object]
"""Takes a job's number, its due time, and the seconds that it works before it delivers."""

_INSERT = "INSERT INTO inbox VALUES (?, 'stand up and stretch', ?)"
_INBOX_LOCK = threading.Lock()  # Spares the job SQLite's sleep-and-retry busy handler.
_WORKERS, _POLL_S = 4, 0.05


@cache
def _inbox() -> sqlite3.Connection:
    inbox = sqlite3.connect("inbox.db", isolation_level=None, check_same_thread=False)
    inbox.executescript(DURABLE)
    return inbox


def deliver(number: int, work_s: float) -> None:
    if work_s:
        time.sleep(work_s)
    with _INBOX_LOCK:
        _inbox().execute(_INSERT, (number, time.time()))


def _make_sqlalchemy_durable() -> None:
    from sqlalchemy import Engine, event

    event.listen(Engine, "connect", lambda connection, _: connection.executescript(DURABLE))


def _apscheduler() -> Add:
    from apscheduler.schedulers.background import BackgroundScheduler

    _make_sqlalchemy_durable()
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    scheduler.add_jobstore("sqlalchemy", url="sqlite:///peer.db")
    scheduler.add_executor("threadpool", max_workers=_WORKERS)
    scheduler.start()
    return lambda n, due, work_s: scheduler.add_job(deliver, "date", (n, work_s), run_date=_moment(due))


def _huey() -> Add:
    from huey import SqliteHuey

    huey = SqliteHuey(filename="peer.db", journal_mode="wal", fsync=True, results=False)
    task = huey.task()(deliver)
    # The delays tune the workers' poll. Its scheduler ticks once a second, and accepts nothing shorter.
    huey.create_consumer(workers=_WORKERS, initial_delay=_POLL_S, max_delay=_POLL_S, periodic=False).start()
    return lambda n, due, work_s: task.schedule((n, work_s), eta=_moment(due))


def _dbos(mode: str) -> Add:
    """A delayed workflow of one step or one exactly-once transaction, or one that starts at once and sleeps."""
    from dbos import DBOS, SetEnqueueOptions, SQLAlchemyDatasource

    _make_sqlalchemy_durable()
    # It calls its cloud only when given a key. A small pool cuts its waits for SQLite's lock.
    config = {"name": "peer", "system_database_url": "sqlite:///peer.db", "enable_otlp": False, "log_level": "WARNING"}
    DBOS(config=config | {"max_executor_threads": _WORKERS, "sys_db_pool_size": 2})
    source = SQLAlchemyDatasource.create("sqlite:///inbox.db")

    step = DBOS.step()(deliver)

    @source.transaction
    def commit(number: int, work_s: float) -> None:
        time.sleep(work_s)
        source.sql_session().connection().exec_driver_sql(_INSERT, (number, time.time()))

    @DBOS.workflow()
    def delayed(number: int, work_s: float) -> None:
        (step if mode == "step" else commit)(number, work_s)

    @DBOS.workflow()
    async def sleeping(number: int, due: float, work_s: float) -> None:
        await DBOS.sleep_async(max(due - time.time(), 1e-6))  # Zero would skip a step's number on recovery.
        await DBOS.run_step_async(None, deliver, number, work_s)

    def add_delayed(number: int, due: float, work_s: float) -> None:
        with SetEnqueueOptions(delay_seconds=max(due - time.time(), 0)):
            queue.enqueue(delayed, number, work_s)

    DBOS.launch()
    queue = DBOS.register_queue("jobs", polling_interval_sec=_POLL_S)
    time.sleep(1.1)  # It looks for new queues once a second.
    return partial(queue.enqueue, sleeping) if mode == "sleep" else add_delayed


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


STARTERS: dict[str, Callable[[], Add]] = {
    "APScheduler": _apscheduler,
    "Huey": _huey,
    "DBOS": partial(_dbos, "step"),
    "DBOS, exactly-once": partial(_dbos, "transaction"),
    "DBOS, durable sleep": partial(_dbos, "sleep"),
}

if __name__ == "__main__":
    add = STARTERS[sys.argv[1]]()
    for line in sys.stdin:
        jobs, began = json.loads(line), time.perf_counter()
        for job in jobs:
            add(*job)
        print(time.perf_counter() - began, flush=True)
    os._exit(0)  # Without waiting for the peer's threads.
