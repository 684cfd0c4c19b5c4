"""How soon each page of the console is usable, on a large home."""

import statistics
from collections.abc import Iterator

from bench import large_home
from tests.support import browser
from tests.support.served import Served

REPEATS = 5


def pages() -> Iterator[str]:
    with large_home.serving() as served:
        run = served.settled("photos")["lastRunRef"]
        settings = [f"/settings/{tab}" for tab in ("devices", "sources", "rota", "notifications", "audit")]
        lists = ["/", "/triggers", "/inbox", "/runs", "/work", "/programs"]
        yield from _time(served, [*lists, "/triggers/t7", "/triggers/t7/edit", f"/runs/{run}", *settings])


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
