"""The compiled SQL against the model."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spaces import model
from tests.spaces import strategies as some
from tests.spaces.opening import NOTES, RUNS, fill, find, found_ids
from tests.support.generating import seeded

_objects = itertools.count()

_VALUES = [
    *(None, True, False, 0, 1, 1.0, 2.5, -(2**63), 2**53 + 1, float(2**53), "", "a", "ab", "1", "[1]", "é", "a\0b"),
    *([], [1], [None], [True], [1, "a"], ["a", 1], [[1]], [[], 2.5], {}, {"b": 1}, {"b": None}, {"0": "a"}),
    *({"b": [1, "a"]}, {"b": 1, "0": 2}, {"0": 2, "b": 1.0}, {"b": {"b": 1}}, [{"b": 1}, {"b": "a"}], [{"b": 1}, {}]),
    *([[{"b": 1}]], [{"b": [{"b": 1}, {"b": [2.5]}]}], [{"0": 1}], [1, {"b": []}], '{"b":1}', ['{"b":1}']),
]
_OPERANDS = {
    **dict.fromkeys(["$eq", "$ne"], _VALUES),
    **dict.fromkeys(["$gt", "$gte", "$lt", "$lte"], (1, 2.5, float(2**53), "", "a", "a\0a")),
    **dict.fromkeys(["$in", "$nin", "$all"], ([], [None], [1, "a"], [True, [1], {"b": 1}], ["a\0b", "é"], [0, 2.5])),
    "$exists": [True, False],
    "$size": [0, 1, 2],
    "$regex": ["", "^a$", "b", "^.$", "1", "a\0c", "\0b"],
    "$not": [{"$gt": 0}, {"$size": 1}, {"$regex": "a"}, {"$gte": 1, "$lt": 2}, {"$not": {"$eq": None}}],
}


def filters(paths):
    operator = st.one_of(
        st.tuples(st.sampled_from(["$eq", "$ne"]), some.value),
        st.tuples(st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), some.number | some.text),
        st.tuples(st.sampled_from(["$in", "$nin", "$all"]), st.lists(some.scalar | some.value, max_size=4)),
        st.sampled_from([(name, operand) for name in ("$exists", "$size", "$regex") for operand in _OPERANDS[name]]),
    )
    operators = st.lists(operator, min_size=1, max_size=2).map(dict)
    test = st.one_of(some.scalar, operators, st.fixed_dictionaries({"$not": operators}))
    simple = st.dictionaries(paths, test, max_size=2)

    def around(inner):
        joined = st.dictionaries(
            st.sampled_from(["$and", "$or", "$nor"]), st.lists(inner, min_size=1, max_size=2), min_size=1, max_size=1
        )
        return st.one_of(simple, joined, st.fixed_dictionaries({"$not": inner}))

    return around(around(simple))


def sorts(paths):
    return st.lists(st.tuples(st.sampled_from(["", "-"]), paths).map("".join), max_size=3)


async def stored(store, records, like=NOTES):
    """Writes these records to a new dataset, last id first. Returns it, and the documents it should show, by id."""
    dataset = like._replace(object_id=f"object-{next(_objects)}")
    by_id = {f"r{index:02}": fields for index, fields in enumerate(records)}
    await fill(store, dict(reversed(by_id.items())), dataset)
    return dataset, [{"id": id_} | {k: v for k, v in fields.items() if v is not None} for id_, fields in by_id.items()]


async def disagreement(store, dataset, docs, filter_):
    expected = {doc["id"] for doc in docs if model.matches(doc, filter_)}
    differing = expected ^ set(await found_ids(store, dataset, filter=filter_))
    return [doc for doc in docs if doc["id"] in differing]


@pytest.mark.parametrize("operator", _OPERANDS)
async def test_each_operator_agrees_with_the_model_on_every_kind_of_value(store, operator):
    dataset, docs = await stored(store, [{"a": value} for value in _VALUES])
    for path, operand in itertools.product(["a", "a.b", "a.0", "a.b.b", "a.1.b", "id"], _OPERANDS[operator]):
        filter_ = {path: {operator: operand}}
        assert not await disagreement(store, dataset, docs, filter_), filter_


@seeded(100)
@given(st.lists(some.fields, min_size=1, max_size=4), filters(some.path))
async def test_combined_filters_agree_with_the_model(store, records, filter_):
    dataset, docs = await stored(store, [*records, *({"a": value} for value in _VALUES)])
    assert not await disagreement(store, dataset, docs, filter_)


@seeded(60)
@given(st.lists(some.any_number | st.text(max_size=4), min_size=2, max_size=8))
async def test_any_number_or_text_compares_exactly(store, scalars):
    dataset, docs = await stored(store, [{"a": scalar, "b": [scalar]} for scalar in scalars])
    tests = [{"$eq": scalars[0]}, {"$gt": scalars[0]}, {"$lte": scalars[1]}, {"$in": scalars[:2]}]
    for path, test in itertools.product("ab", tests):
        assert not await disagreement(store, dataset, docs, {path: test})
    assert await found_ids(store, dataset, sort=["a"]) == [doc["id"] for doc in model.ordered(docs, ["a"])]


async def test_an_odd_field_name_reaches_its_own_field_and_no_other(store):
    names = [*some.ODD_NAMES, "a", "0", "00", "\x01"]
    records = [{name: {name: [{name: 1}]}} for name in names] + [{"a": {"b": 1}}, {"b": {"a\0b": 1}}]
    dataset, docs = await stored(store, records)
    assert await found_ids(store, dataset, filter={"b.a": 1}) == []
    for name in names:
        for depth in (1, 2, 3):
            filter_ = {".".join([name] * depth): {"$exists": True}}
            assert not await disagreement(store, dataset, docs, filter_), filter_
        if name == name.strip():
            sort = [f"-{name}.{name}"]
            assert (await find(store, dataset, sort=sort)).records == model.ordered(docs, sort), sort


@pytest.mark.parametrize("key", ["a", "-a", "a.b", "-a.b"])
async def test_every_kind_of_value_sorts_as_in_the_model(store, key):
    dataset, docs = await stored(store, [{"a": value} for value in _VALUES])
    assert await found_ids(store, dataset, sort=[key]) == [doc["id"] for doc in model.ordered(docs, [key])]


@seeded(60)
@given(
    st.lists(some.fields, max_size=6),
    sorts(some.name | some.path | st.just("id")),
    st.none() | st.integers(0, 6),
    st.integers(0, 4),
)
async def test_a_page_is_a_slice_of_the_sorted_matches(store, records, sort, limit, offset):
    dataset, docs = await stored(store, records)
    filter_ = {"id": {"$ne": "r01"}}
    everything = model.ordered([doc for doc in docs if model.matches(doc, filter_)], sort)
    end = len(everything) if limit is None else offset + limit

    page = await find(store, dataset, filter=filter_, sort=sort, limit=limit, offset=offset, includeTotal=True)

    assert page.records == everything[offset:end]
    assert (page.total, page.has_next) == (len(everything), end < len(everything))


_run = st.fixed_dictionaries({"ts": some.number | some.text}, optional={"job": some.text, "a": some.scalar})
_run_path = st.sampled_from(["job", "ts", "id", "a", "job.a"])


@seeded(100)
@given(st.lists(_run, min_size=3, max_size=8), filters(_run_path), sorts(_run_path))
async def test_an_indexed_dataset_answers_as_a_plain_one_does(store, records, filter_, sort):
    query = {"filter": filter_, "sort": [*sort, "id"], "includeTotal": True}
    (plain, docs), (indexed, _) = await stored(store, records), await stored(store, records, like=RUNS)
    for dataset in (plain, indexed):
        await store.write(lambda tx, dataset=dataset: tx.delete(dataset, "r00"))

    from_plain, from_indexed = await find(store, plain, **query), await find(store, indexed, **query)

    expected = model.ordered([doc for doc in docs[1:] if model.matches(doc, filter_)], query["sort"])
    assert from_indexed.records == from_plain.records == expected
    assert from_indexed.total == from_plain.total == len(expected)
