import json
from dataclasses import replace

import pytest

from tests.spaces.opening import BOUNDS, LAYOUT, NOTES, NOW, RUNS, fill, find, found_ids, open_store
from tickwell_spaces import query as queries
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput, TooLarge, Unavailable
from tickwell_spaces.query import Query

_MANY = {f"r{index}": {"tags": list(range(50))} for index in range(500)}


@pytest.mark.parametrize(
    ("filter_", "cause"),
    [
        ({"a": {"$near": 1}}, "'$near' is not an operator"),
        ({"a": {"$gt": 1, "b": 2}}, "'b' is not an operator"),
        ({"$where": "1"}, "'$where' cannot start a filter"),
        ({"$and": []}, "$and takes a list"),
        ({"$or": {"a": 1}}, "$or takes a list"),
        ({"$nor": [1]}, "A filter is an object"),
        ({"$not": [1]}, "A filter is an object"),
        ({"a": {"$in": 1}}, "$in takes a list"),
        ({"a": {"$nin": "ab"}}, "$nin takes a list"),
        ({"a": {"$all": {}}}, "$all takes a list"),
        ({"a": {"$exists": "yes"}}, "$exists takes true or false"),
        ({"a": {"$size": -1}}, "$size takes a whole number"),
        ({"a": {"$size": True}}, "$size takes a whole number"),
        ({"a": {"$gt": None}}, "$gt takes a number"),
        ({"a": {"$lte": True}}, "$lte takes a number"),
        ({"a": {"$gt": {"$date": "2027-03-03T14:10:00"}}}, "not a time with a zone"),
        ({"a": {"$not": 5}}, "use $ne"),
        ({"a": {"$regex": 5}}, "$regex takes a string"),
        ({"a": {"$regex": "("}}, "not an RE2 pattern"),
        ({"a": {"$regex": r"(a)\1"}}, "not an RE2 pattern"),
        ({"a": {"$regex": "a", "$options": "x"}}, "i, m and s"),
        ({"a": {"$options": "i"}}, "needs a $regex"),
        ({"": 1}, "not a field path"),
        ({"a..b": 1}, "not a field path"),
        ({"a\0": 1}, "not a field path"),
        ({"a..b": {"$all": []}}, "not a field path"),
        ({".".join("a" * 17): 1}, "more than 16 parts"),
        ({f"f{index}": 1 for index in range(201)}, "more than 200 terms"),
        ({"$or": [{}] * 201}, "more than 200 terms"),
        ({"a": {"$all": list(range(201))}}, "more than 200 terms"),
    ],
)
async def test_a_wrong_filter_is_refused_with_its_cause(store, filter_, cause):
    with pytest.raises(BadInput) as refusal:
        await find(store, filter=filter_)
    assert refusal.value.code == "query.invalid"
    assert cause in refusal.value.message


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"limit": -1}, "limit"),
        ({"limit": "5"}, "limit"),
        ({"limit": True}, "limit"),
        ({"offset": 2**62}, "offset"),
        ({"filter": []}, "filter must be an object"),
        ({"order": ["a"]}, "unknown key 'order'"),
        ({"sort": "a"}, "sort"),
        ({"sort": ["a"] * 17}, "sort"),
        ({"sort": ["+a"]}, "Cannot sort by"),
        ({"sort": ["- a"]}, "Cannot sort by"),
        ({"sort": ["-"]}, "not a field path"),
        ({"projection": {"a": 1, "b": 0}}, "not both"),
        ({"projection": {"a.": 1}}, "not a field path"),
    ],
)
async def test_a_wrong_option_is_refused_by_name(store, query, cause):
    with pytest.raises(BadInput) as refusal:
        await find(store, **query)
    assert cause in refusal.value.message


async def test_filters_at_the_limits_run(store):
    deep, negated = 1, {"a": {"$exists": True}}
    for _ in range(16):
        deep = {"a": deep}
    for _ in range(60):
        negated = {"$not": negated}
    await fill(store, {"r": deep | {"n": 9_999}})

    for filter_ in (
        {".".join("a" * 16): {"$in": [1, "a", None, [1]]}},
        {f"f{index}": None for index in range(200)},
        {"n": {"$in": list(range(50_000))}},
        negated,
    ):
        assert await found_ids(store, filter=filter_, limit=2**62 - 1) == ["r"]


@pytest.mark.parametrize(("pattern", "options"), [("^MILK", "i"), ("^eggs", "m"), ("milk.eggs", "s")])
async def test_a_regex_option_widens_the_match(store, pattern, options):
    await fill(store, {"r": {"text": "milk\neggs"}})
    assert await found_ids(store, filter={"text": {"$regex": pattern}}) == []
    assert await found_ids(store, filter={"text": {"$regex": pattern, "$options": options}}) == ["r"]


@pytest.mark.parametrize("spelling", ["2027-01-15T08:00:00Z", "2027-01-15T09:00:00+01:00", NOW * 1000])
async def test_a_date_matches_however_it_is_spelled(store, spelling):
    await fill(store, {"early": {"at": values.date(NOW - 1)}, "then": {"at": values.date(NOW)}})
    assert await found_ids(store, filter={"at": {"$date": spelling}}) == ["then"]
    assert await found_ids(store, filter={"at": {"$lt": {"$date": spelling}}}) == ["early"]


async def test_a_dataset_that_was_never_written_is_empty(store):
    await fill(store, {"r": {"a": 1}}, NOTES._replace(space="another"))
    page = await find(store, includeTotal=True)
    assert (page.records_json(), page.total, page.has_next) == ("[]", 0, False)


@pytest.mark.parametrize("dataset", [NOTES, RUNS])
async def test_a_tombstone_shows_only_on_request_and_holds_no_fields(store, dataset):
    await fill(store, {"gone": {"ts": 1}, "kept": {"ts": 2}}, dataset)
    await store.write(lambda tx: tx.delete(dataset, "gone"))

    assert await found_ids(store, dataset) == ["kept"]
    gone, kept = (await find(store, dataset, includeDeleted=True)).records
    assert (gone, kept) == ({"id": "gone", "_deletedAt": values.date(NOW)}, {"id": "kept", "ts": 2})


async def test_hidden_and_cleared_fields_do_not_show(store):
    await fill(store, {"r": {"a": 1, "b": 2, "$origin": "run"}})
    await fill(store, {"r": {"b": None}})
    assert json.loads((await find(store)).records_json()) == [{"id": "r", "a": 1}]
    assert (await find(store, includeOrigin=True)).records == [{"id": "r", "a": 1, "$origin": "run"}]


@pytest.mark.parametrize(
    ("projection", "shown"),
    [
        ({"id": 1}, {}),
        ({"n": 1, "absent": 1}, {"n": 1}),
        ({"n": True, "id": 0}, {"n": 1}),
        ({"n.x": 1}, {}),
        ({"spec.at": 1}, {"spec": {"at": 2}}),
        ({"spec.at": 1, "spec": 1}, {"spec": {"at": 2, "tz": 3}}),
        ({"items.x": 1}, {"items": [{"x": 4}]}),
        ({"spec": 0, "items": -1}, {"n": 1}),
        ({"id": 1, "n.x": 0, "spec.at": 0, "items.x": 0}, {"n": 1, "spec": {"tz": 3}, "items": [{"y": 5}, 6]}),
    ],
)
async def test_a_projection_keeps_or_drops_paths_and_always_keeps_the_id(store, projection, shown):
    await fill(store, {"r": {"n": 1, "spec": {"at": 2, "tz": 3}, "items": [{"x": 4, "y": 5}, 6]}})
    assert (await find(store, filter={"spec.tz": 3}, projection=projection)).records == [{"id": "r", **shown}]


@pytest.mark.parametrize("text", ["x" * 1200, "😀" * 300], ids=["ascii", "emoji"])
async def test_a_result_over_the_limit_in_bytes_is_refused(store, text):
    await fill(store, {"r": {"text": text}})
    with pytest.raises(TooLarge, match="over 1,000 bytes"):
        await store.query(NOTES, Query(), bytes_max=1000)


@pytest.mark.limit("query_result_bytes_max")
async def test_a_query_that_names_no_size_is_held_to_the_stores_limit(path):
    async with open_store(path, replace(LAYOUT, bounds=replace(BOUNDS, query_result_bytes_max=1_000))) as store:
        await fill(store, {"a": {"text": "x" * 600}})
        assert await found_ids(store) == ["a"]
        await fill(store, {"b": {"text": "x" * 600}})
        with pytest.raises(TooLarge, match="over 1,000 bytes"):
            await find(store)


async def test_only_what_is_returned_counts_against_the_size_limit(store):
    await fill(store, {"a": {"text": "x" * 600}, "b": {"text": "x" * 600}})
    page = await store.query(NOTES, Query(limit=1), bytes_max=1000)
    assert (len(page.hits), page.has_next) == (1, True)
    assert len((await store.query(NOTES, Query(projection={"id": 1}), bytes_max=1000)).hits) == 2


@pytest.mark.limit("query_seconds_max")
async def test_a_query_past_its_deadline_is_refused_and_the_reader_lives_on(path):
    async with open_store(path, replace(LAYOUT, bounds=replace(BOUNDS, query_seconds_max=-1))) as store:
        await fill(store, _MANY)
        with pytest.raises(BadInput) as refusal:
            await find(store, filter={"tags": -1})
        assert refusal.value.code == "query.too_slow"
        assert await store.read(lambda snapshot: len(list(snapshot.scan(NOTES)))) == len(_MANY)


async def test_a_query_cut_short_by_a_closing_store_says_so(store):
    await fill(store, _MANY)
    query = Query(filter={"tags": -1})
    with pytest.raises(Unavailable) as refusal:
        await store.read(lambda snapshot: queries.run(snapshot, NOTES, query, None, 1000, abandoned=lambda: True))
    assert refusal.value.code == "store.closed"


async def test_ties_in_the_indexed_order_go_by_arrival(store):
    await fill(store, {"c": {"ts": 2}, "a": {"ts": 2}, "b": {"ts": 1}}, RUNS)
    assert await found_ids(store, RUNS) == ["b", "c", "a"]
    assert await found_ids(store, RUNS, sort=["-ts"]) == ["a", "c", "b"]
