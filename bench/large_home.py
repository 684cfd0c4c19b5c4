"""A device with 100,000 triggers and 1,000,000 runs stored."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.measuring import scratch
from bench.subjects import BATCH
from tests.support import sample
from tests.support.served import Served
from tickwell.device import open_device
from tickwell.home import Home
from tickwell.records import datasets
from tickwell_spaces.transaction import Transaction

TRIGGERS, RUNS = 100_000, 1_000_000
_DAY_S = 86_400

# Copies of one real run's record, two seconds apart and dealt out among the triggers. They have no journals.
_COPY_RUNS = """
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :runs),
    copies AS (SELECT n, printf('%032x', n) AS id, 't' || (n % :triggers) AS trigger, :now - 2 * (:runs - n) AS ts
               FROM numbers)
    INSERT INTO records
    SELECT :seq + n, dataset, copies.id, NULL, :writer, :seq + n, trigger, ts,
           json_set(doc, '$.id', copies.id, '$.traceRef', copies.id, '$.triggerId', trigger,
                    '$.ts', ts, '$.scheduledAt', ts, '$.endedAt', ts), state
    FROM (SELECT dataset, doc, state FROM records JOIN datasets USING (dataset)
          WHERE name = :dataset AND group_key = 'photos' LIMIT 1) CROSS JOIN copies"""


@contextmanager
def serving() -> Iterator[Served]:
    """Just restarted, so that nothing is in its caches."""
    with scratch() as folder:
        served = Served(folder / "home").start()
        try:
            sample.furnish(served)
            served.settled("photos")
            _add_triggers(served)
            served.stop()
            asyncio.run(_add_runs(Home(served.home)))
            yield served.start()
        finally:
            served.kill()


def _add_triggers(served: Served) -> None:
    """Half repeat, and one in a hundred is faulty."""
    for start in range(0, TRIGGERS, BATCH):
        batch = {}
        for n in range(start, start + BATCH):
            fields = served.reminder(f"Chore {n}", time.time() + _DAY_S + n, name=f"Chore {n}")
            fields |= {"kind": "cron", "spec": {"every_s": _DAY_S + n}} if n % 2 else {}
            batch[f"t{n}"] = fields | ({} if n % 100 else {"spec": {}})
        served.upsert(batch)


async def _add_runs(home: Home) -> None:
    def work(tx: Transaction) -> None:
        tx.sql.execute("PRAGMA cache_size = -200000")
        given = {"runs": RUNS, "triggers": TRIGGERS, "dataset": datasets.TRIGGER_RUNS}
        tx.sql.execute(_COPY_RUNS, given | {"now": tx.now, "seq": tx.seq, "writer": tx.writer_id})
        tx.seq += RUNS

    async with open_device(home) as device:
        await device.store.write(work)
