"""Prometheus metrics, on a port of their own so that a scraper needs no token. No label holds anything a user wrote."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tickwell.device import Device
from tickwell.runs import receipts, tables
from tickwell.runs.receipts import Receipt
from tickwell.scheduler import inbox, timetable
from tickwell.scheduler.leases import pending
from tickwell_spaces.errors import Refusal
from tickwell_spaces.logs import log
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync.transport import Address
from tickwell_spaces.transaction import Change

_LATENESS_S = (0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 15, 60, 600, 3_600)
_SCRAPE_S = 10


@contextlib.asynccontextmanager
async def serving(device: Device, address: Address) -> AsyncIterator[None]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Gauges(device))
    device.store.listeners.append(_Outcomes(device, registry).note)
    try:
        server, _ = start_http_server(address.port, address.host, registry)
    except OSError as error:
        raise Refusal("port.unavailable", f"Cannot serve metrics on {address}: {error.strerror}.") from None
    log.info("Metrics are at http://%s/metrics", address._replace(port=server.server_port))
    try:
        yield
    finally:
        await asyncio.to_thread(server.shutdown)
        server.server_close()


class _Outcomes:
    def __init__(self, device: Device, registry: CollectorRegistry) -> None:
        self._writer, self._me = device.store.writer_id, device.peer_id
        self._runs = Counter("tickwell_runs", "Runs that ended on this device", ["status", "run_by"], registry=registry)
        self._lapses = Counter(
            "tickwell_claims_taken_over", "Runs taken over from a vanished device", registry=registry
        )
        self._lateness = Histogram(
            "tickwell_lateness_seconds", "From a fire's time to its start", buckets=_LATENESS_S, registry=registry
        )

    def note(self, changes: list[Change]) -> None:
        for change in changes:
            if change.dataset.name not in receipts.DATASETS or change.writer_id != self._writer:
                continue
            if (run := Receipt(change.dataset, change.record)).ended_at is None:
                continue
            if run.device != self._me:
                self._lapses.inc(run.has_lapsed)
                continue
            self._runs.labels(run.status, run.run_by).inc()
            if run.run_by == "schedule" and run.status != "skipped" and run.attempt == 1 and run.scheduled_at:
                self._lateness.observe(run.started_at - run.scheduled_at)


class _Gauges(Collector):
    def __init__(self, device: Device) -> None:
        self._device, self._loop = device, asyncio.get_running_loop()

    def collect(self) -> Iterable[GaugeMetricFamily]:
        """Reads the gauges from the event loop. It is called on the metrics server's thread."""
        return asyncio.run_coroutine_threadsafe(self._read(), self._loop).result(_SCRAPE_S)

    async def _read(self) -> list[GaugeMetricFamily]:
        mesh, now = self._device.mesh, self._device.clock.now()
        depth = GaugeMetricFamily("tickwell_queue_depth", "What waits on this device", labels=["queue"])
        for queue, count in (await self._device.store.read(lambda snapshot: _depths(snapshot, now))).items():
            depth.add_metric([queue], count)
        lag = GaugeMetricFamily("tickwell_sync_lag_records", "Records that a peer has yet to confirm", labels=["peer"])
        heard = GaugeMetricFamily("tickwell_peer_reachable", "Whether a peer was heard from lately", labels=["peer"])
        for peer in mesh.others:
            heard.add_metric([peer], mesh.presence.reachable(peer))
            if (behind := (await mesh.peer_status(peer)).lag) is not None:
                lag.add_metric([peer], behind)
        connected = mesh.presence.relay()
        relay = GaugeMetricFamily("tickwell_relay_connected", "Whether the relay is connected", value=bool(connected))
        return [depth, lag, heard, *([] if connected is None else [relay])]


def _depths(snapshot: Snapshot, now: float) -> dict[str, int]:
    sql = snapshot.sql
    runs = dict.fromkeys(map(str, receipts.UNENDED), 0) | tables.count_by_status(sql)
    return {
        "due": timetable.count_due(sql, now),
        "events": inbox.count_fresh(sql),
        "claims": pending.count(sql),
        **runs,
    }
