"""Indexed paths must not cost a scan of the dataset, or a sort."""

import pytest

from tests.spaces.opening import NOTES, RUNS
from tickwell_spaces import chat
from tickwell_spaces import query as queries
from tickwell_spaces.query import Query
from tickwell_spaces.snapshot import Snapshot

CHAT = NOTES._replace(name=chat.MESSAGES)


class Explaining:
    """Stands in for a connection, and notes the plan of each statement."""

    def __init__(self, sql):
        self.sql, self.steps = sql, []
        self.set_progress_handler = sql.set_progress_handler

    def execute(self, statement, parameters):
        self.steps += [row[3] for row in self.sql.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)]
        return self.sql.execute(statement, parameters)


async def plan(store, dataset, query, only=None):
    def explain(snapshot):
        sql = Explaining(snapshot.sql)
        queries.run(Snapshot(sql, snapshot.layout), dataset, Query.parse(query), only, 1000, lambda: False)
        return "\n".join(sql.steps)

    return await store.read(explain)


@pytest.mark.parametrize(
    ("dataset", "query", "search"),
    [
        (NOTES, {"limit": 5}, "records_by_id (dataset=?)"),
        (NOTES, {"filter": {"id": "a"}}, "records_by_id (dataset=? AND id=?)"),
        (NOTES, {"filter": {"id": {"$in": ["a", "b"]}}}, "records_by_id (dataset=? AND id=?)"),
        (NOTES, {"filter": {"id": {"$gt": "a"}}}, "records_by_id (dataset=? AND id>?)"),
        (RUNS, {"filter": {"id": "a"}}, "records_by_id (dataset=? AND id=?)"),
        (RUNS, {"sort": ["-ts"], "limit": 5}, "records_in_order (dataset=?"),
        (
            RUNS,
            {"filter": {"ts": {"$gte": 1, "$lt": 5}}},
            "records_in_order (dataset=? AND order_key>? AND order_key<?",
        ),
        (RUNS, {"filter": {"job": "a"}, "sort": ["-ts"]}, "records_in_group (dataset=? AND group_key=?"),
        (CHAT, {"sort": ["-createdAt"], "limit": 5}, "records_in_order (dataset=?"),
        (CHAT, {"filter": {"createdAt": {"$lt": {"$date": 5}}}}, "AND order_key<?)"),
    ],
)
async def test_an_indexed_path_is_searched_in_index_order(store, dataset, query, search):
    steps = await plan(store, dataset, query)
    assert search in steps
    assert "SCAN records" not in steps
    assert "TEMP B-TREE" not in steps


async def test_a_subscription_looks_up_only_the_ids_that_changed(store):
    steps = await plan(store, RUNS, {"filter": {"job": "a"}}, only=["a", "b"])
    assert "records_by_id (dataset=? AND id=?)" in steps
