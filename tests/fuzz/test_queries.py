"""Queries that are wrong or extreme. `tests/spaces/test_query_model.py` holds the right ones to a model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutating import altered
from tests.spaces import model
from tests.spaces.opening import BOUNDS, NOTES, RUNS, fill, find, open_store
from tests.support.generating import seeded
from tickwell import limits
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput

RECORDS = {
    "r1": {"ts": 1, "job": "a", "a": {"b": [1, {"b": "text"}]}, "at": values.date(0)},
    "r2": {"ts": 2.5, "job": "b", "a": [[], None, "é"], "b": True},
    "r3": {"ts": "late", "a": 1e308},
}
FILTERS = [
    {"a.b": {"$in": [1, "text", None], "$not": {"$size": 2}}, "id": {"$ne": "r2"}},
    {"$or": [{"job": {"$gte": "a", "$nin": ["b"]}}, {"a.b.1.b": {"$regex": "^T", "$options": "i"}}]},
    {"$nor": [{"at": {"$lt": {"$date": "2027-03-03T14:10:00Z"}}}], "$not": {"a": {"$all": [[], "é"]}}},
    {"$and": [{"ts": {"$exists": True, "$gt": 0}}, {"at": {"$date": 0}}]},
]
OPTIONS = {"sort": ["-ts", "a.b"], "limit": 2, "offset": 1, "projection": {"a.b": 1, "job": 1}, "includeTotal": True}
WRAPPERS = [
    lambda inner: {"$not": inner},
    lambda inner: {"$and": [inner]},
    lambda inner: {"$nor": [{"b": 1}, inner]},
    lambda inner: {"$or": [inner, {}], "a": {"$not": {"$ne": None}}},
]


@pytest.fixture
async def store(tmp_path):
    async with open_store(tmp_path / "store.db") as opened:
        for dataset in (NOTES, RUNS):
            await fill(opened, RECORDS, dataset)
        yield opened


@seeded(100)
@given(st.sampled_from(FILTERS).flatmap(lambda filter_: altered({"filter": filter_} | OPTIONS)))
async def test_an_altered_query_is_answered_or_clearly_refused(store, query):
    for dataset in (NOTES, RUNS):
        try:
            page = await find(store, dataset, **query)
        except BadInput as refusal:
            assert refusal.code in ("query.invalid", "request.invalid") and len(refusal.message) < 1_000
            assert refusal.message.isprintable()
        else:
            assert {record["id"] for record in json.loads(page.records_json())} <= RECORDS.keys()


@seeded(15)
@given(
    st.lists(st.sampled_from(WRAPPERS), min_size=1, max_size=3),
    st.sampled_from([1, 2, BOUNDS.path_segments_max]),
    st.sampled_from([{"$ne": None}, {"$nin": [1, "a", [], None, True]}, {"$regex": "t"}, {"$all": [1] * 20}]),
)
async def test_a_filter_as_deep_as_a_request_allows_agrees_with_the_model(store, wrappers, segments, test):
    filter_ = {".".join(["a", *"b" * (segments - 1)]): test}
    for wrap in wrappers * limits.json_depth_max:
        try:
            filter_ = values.parse(values.dump(wrap(filter_)), limits.json_depth_max - 1)
        except BadInput:
            break
    expected = [name for name, fields in RECORDS.items() if model.matches(fields, filter_)]
    assert [hit.id for hit in (await find(store, filter=filter_)).hits] == expected
