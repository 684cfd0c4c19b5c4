import asyncio
from contextlib import ExitStack

import pytest

from tests.spaces.opening import BOUNDS, NOTES, RUNS, fill, open_store
from tests.support.waiting import PATIENCE_S
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.query import Query


async def news(subscription):
    """Returns the ids added, updated and removed."""
    await asyncio.wait_for(subscription.wait(), PATIENCE_S)
    if difference := await subscription.difference():
        return [hit.id for hit in difference.added], [hit.id for hit in difference.updated], difference.removed
    return None


@pytest.mark.parametrize("dataset", [NOTES, RUNS])
async def test_records_enter_change_in_and_leave_the_result(store, dataset):
    await fill(store, {"changes": {"ts": 1}, "deleted": {"ts": 2}, "leaves": {"ts": 3}, "enters": {"ts": 0}}, dataset)
    with store.subscribe(dataset, Query(filter={"ts": {"$gt": 0}})) as subscription:
        assert [hit.id for hit in (await subscription.snapshot()).hits] == ["changes", "deleted", "leaves"]

        await fill(store, {"changes": {"ts": 4}, "leaves": {"ts": 0}, "enters": {"ts": 5}, "out": {"ts": 0}}, dataset)
        await store.write(lambda tx: tx.delete(dataset, "deleted"))
        assert await news(subscription) == (["enters"], ["changes"], ["deleted", "leaves"])

        await fill(store, {"leaves": {"ts": 1}, "enters": {"ts": 6}}, dataset)
        assert await news(subscription) == (["leaves"], ["enters"], [])


async def test_a_slow_subscriber_gets_only_the_latest_state(store):
    with store.subscribe(NOTES, Query()) as subscription:
        await subscription.snapshot()
        for n in range(BOUNDS.subscription_backlog_max * 2):
            await fill(store, {"a": {"n": n}, "brief": {"n": n}})
        await store.write(lambda tx: tx.delete(NOTES, "brief"))

        difference = await subscription.difference()
        assert [hit.doc for hit in difference.added] == [f'{{"id":"a","n":{n}}}']
        assert (difference.updated, difference.removed, subscription.closed) == ([], [], None)


async def test_a_change_that_the_query_does_not_show_is_no_news(store):
    await fill(store, {"a": {"n": 1}})
    with store.subscribe(NOTES, Query(projection={"n": 1})) as subscription:
        await subscription.snapshot()
        await fill(store, {"a": {"n": 1, "other": 2}})
        await fill(store, {"b": {"n": 1}}, NOTES._replace(object_id="another"))
        assert await news(subscription) is None


async def test_a_write_just_before_the_snapshot_is_not_reported_twice(store):
    with store.subscribe(NOTES, Query()) as subscription:
        await fill(store, {"a": {"n": 1}})
        assert len((await subscription.snapshot()).hits) == 1
        assert await news(subscription) is None


async def test_a_window_follows_records_that_did_not_change_themselves(store):
    await fill(store, {"a": {"n": 1}, "b": {"n": 2}})
    with store.subscribe(NOTES, Query(sort=["-n"], limit=2)) as top, store.subscribe(NOTES, Query(offset=1)) as rest:
        await top.snapshot()
        await rest.snapshot()

        await fill(store, {"0": {"n": 3}})
        assert await news(top) == (["0"], [], ["a"])
        assert await news(rest) == (["a"], [], [])

        await store.write(lambda tx: tx.delete(NOTES, "0"))
        assert await news(top) == (["a"], [], ["0"])
        assert await news(rest) == ([], [], ["a"])


@pytest.mark.limit("subscription_backlog_max")
async def test_a_subscriber_that_never_reads_overflows_unless_it_has_a_window(store):
    with store.subscribe(NOTES, Query()) as whole, store.subscribe(NOTES, Query(limit=1)) as windowed:
        await fill(store, {str(n): {"n": n} for n in range(BOUNDS.subscription_backlog_max)})
        assert whole.closed is None
        await fill(store, {"one more": {"n": 0}})
        assert (whole.closed, windowed.closed) == ("overflow", None)

        store.close_subscriptions()
        assert (whole.closed, windowed.closed) == ("overflow", "server_shutdown")


async def test_closing_the_store_wakes_a_waiting_subscriber(path):
    with ExitStack() as stack:
        async with open_store(path) as store:
            subscription = stack.enter_context(store.subscribe(NOTES, Query()))
            waiting = asyncio.create_task(subscription.wait())
            await subscription.snapshot()
            assert not waiting.done()
        await asyncio.wait_for(waiting, PATIENCE_S)
        assert subscription.closed == "server_shutdown"


@pytest.mark.limit("subscriptions_max")
async def test_subscriptions_are_limited_and_leaving_one_frees_its_place(store):
    with ExitStack() as stack:
        for _ in range(BOUNDS.subscriptions_max):
            stack.enter_context(store.subscribe(NOTES, Query()))
        with pytest.raises(Unavailable, match="Close one"):
            stack.enter_context(store.subscribe(RUNS, Query()))
    with store.subscribe(RUNS, Query()) as subscription:
        assert (await subscription.snapshot()).hits == []
