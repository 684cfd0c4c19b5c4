"""How soon each page of the console is usable, with 100,000 triggers and 1,000,000 runs stored."""

import asyncio
import statistics
import time
from collections.abc import Iterator

from bench.device import BATCH
from bench.measuring import scratch
from tests.support import browser, sample
from tests.support.served import Served
from tickwell.device import open_device
from tickwell.home import Home
from tickwell.records import datasets
from tickwell_spaces.transaction import Transaction

TRIGGERS, RUNS, REPEATS = 100_000, 1_000_000, 5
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


def pages() -> Iterator[str]:
    with scratch() as folder:
        served = Served(folder / "home").start()
        try:
            sample.furnish(served)
            run = served.settled("photos")["lastRunRef"]
            _add_triggers(served)
            served.stop()
            asyncio.run(_add_runs(Home(served.home)))
            served.start()
            settings = [f"/settings/{tab}" for tab in ("devices", "sources", "rota", "notifications", "audit")]
            lists = ["/", "/triggers", "/inbox", "/runs", "/work", "/programs"]
            yield from _time(served, [*lists, "/triggers/t7", "/triggers/t7/edit", f"/runs/{run}", *settings])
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
        tx.sql.execute(_COPY_RUNS, given | {"now": tx.now, "seq": tx.seq, "writer": tx.writer})
        tx.seq += RUNS

    async with open_device(home) as device:
        await device.store.write(work)


def _time(served: Served, addresses: list[str]) -> Iterator[str]:
    """Until every part of the page, and the inbox's badge, shows its data."""
    with browser.chromium() as chromium:
        page = browser.new_page(chromium)
        page.goto(served.call("POST", "/v1/console/links")["url"], wait_until="domcontentloaded")
        yield f"{'signing in':26}{browser.settle(page):4.0f} ms, once, with browser and device both just started"
        for address in addresses:
            visits, loads = [], []
            for _ in range(REPEATS):
                browser.visit(page, "/settings/defaults")
                began = page.evaluate("performance.now()")
                visits.append(browser.visit(page, address) - began)
                page.reload(wait_until="domcontentloaded")
                loads.append(browser.settle(page))
            assert not page.locator(".live > .notice.bad").count()
            visit_ms, load_ms = statistics.median(visits), statistics.median(loads)
            yield f"{address[:24]:26}{visit_ms:4.0f} ms from another page, {load_ms:4.0f} ms from a reload"
