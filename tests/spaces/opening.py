"""The one place where these tests open a store."""

from tickwell_spaces import chat
from tickwell_spaces.layout import Bounds, Layout, Shape
from tickwell_spaces.query import Query
from tickwell_spaces.record import Dataset
from tickwell_spaces.store import Store

KEY = bytes(range(32))
NOW = 1_800_000_000.0
BOUNDS = Bounds(
    filter_terms_max=200,
    path_segments_max=16,
    pattern_chars_max=1_000,
    query_seconds_max=600,
    query_result_bytes_max=1 << 24,
    subscription_backlog_max=5,
    subscriptions_max=3,
    devices_max=8,
    sync_frame_bytes_max=1 << 20,
    invite_seconds=600,
    reachable_seconds=10,
    relay_kept_seconds=3_600,
)
NOTES = Dataset("space", "object", "notes")
RUNS = Dataset("space", "object", "runs")
TRIGGERS = Dataset("space", "object", "triggers")
LAYOUT = Layout(
    BOUNDS,
    {RUNS.name: Shape(group_by="job", order_by="ts"), chat.MESSAGES: chat.SHAPE},
    urgent=frozenset([TRIGGERS.name]),
    urgent_while_new=frozenset([RUNS.name]),
)


def open_store(path, layout=LAYOUT, *, key=KEY, now=lambda: NOW, hooks=None, annotators=None):
    return Store.open(path, key, layout, now, hooks=hooks, annotators=annotators)


async def fill(store, records, dataset=NOTES):
    """Writes `{id: fields}` in one transaction, in that order."""
    await store.write(lambda tx: [tx.set(dataset, record_id, fields) for record_id, fields in records.items()])


async def find(store, dataset=NOTES, **query):
    return await store.query(dataset, Query.parse(query))


async def found_ids(store, dataset=NOTES, **query):
    return [hit.id for hit in (await find(store, dataset, **query)).hits]
