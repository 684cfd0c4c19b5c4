import asyncio
import contextlib
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spaces import strategies
from tests.spaces.opening import NOTES, NOW, RUNS, TRIGGERS, fill, find, open_store
from tests.spaces.sync.nodes import contents, key_of
from tests.support.generating import seeded
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.record import merge
from tickwell_spaces.sync import delta, messages, roster
from tickwell_spaces.sync.delta import START, Delta, Mark
from tickwell_spaces.sync.messages import Overtaking

PAGE_BYTES = 300


@pytest.fixture
async def other(tmp_path):
    async with open_store(tmp_path / "other.db") as opened:
        yield opened


@pytest.fixture
async def third(tmp_path):
    async with open_store(tmp_path / "third.db") as opened:
        yield opened


def notes(count, prefix="n"):
    return {f"{prefix}{i:03}": {"n": i} for i in range(count)}


def sent_ids(pages):
    return [state[1] for page in pages for state in page.states]


async def progress(store, sender="sender"):
    return await store.read(lambda snapshot: (delta.mark_of(snapshot, sender), delta.vector(snapshot)))


async def next_page(source, sink, sender="sender", size=PAGE_BYTES):
    mark, vector = await progress(sink, sender)
    return await source.read(lambda snapshot: delta.read(snapshot, mark, vector, size))


async def apply(sink, page, sender="sender"):
    received = messages.decode(messages.encode(page))
    if isinstance(received, Overtaking):
        return await sink.write(lambda tx: delta.apply_overtaking(tx, sender, *received[:3]))
    return await sink.write(lambda tx: delta.apply(tx, sender, received))


async def pull(source, sink, sender="sender"):
    pages = []
    while not pages or pages[-1].vector is None:
        pages.append(await next_page(source, sink, sender))
        assert await apply(sink, pages[-1], sender)
    return pages


def tables(snapshot):
    return [snapshot.sql.execute(f"SELECT * FROM {name}").fetchall() for name in ("records", "writers", "peers")]


async def next_overtaking(source, sink, sender="sender", is_urgent=True, size=PAGE_BYTES):
    """Returns a page of urgent datasets, or one of history without those that the sink has."""
    marks, vector = await sink.read(lambda snapshot: (delta.marks_of(snapshot, sender), delta.vector(snapshot)))
    if is_urgent:
        return Overtaking(await source.read(lambda s: delta.read_urgent(s, marks, vector, size, NOW)), True, marks[0])
    return Overtaking(await source.read(lambda s: delta.read(s, marks[0], vector, size, marks[1])), False, marks[1])


async def pull_overtaking(source, sink, sender="sender", is_urgent=True):
    pages = []
    while not pages or pages[-1].vector is None:
        message = await next_overtaking(source, sink, sender, is_urgent)
        assert await apply(sink, message, sender)
        pages.append(message.delta)
    return pages


PLACES = [(dataset, record_id) for dataset in (NOTES, TRIGGERS) for record_id in "xyz"]
device, place = st.integers(0, 2), st.sampled_from(PLACES)
step = st.one_of(
    st.tuples(st.just("set"), device, place, st.dictionaries(strategies.name, strategies.scalar, min_size=1)),
    st.tuples(st.just("set"), device, place, st.dictionaries(st.just("$hidden"), strategies.any_value, min_size=1)),
    st.tuples(st.just("delete"), device, st.sampled_from(PLACES[::3])),
    *(st.tuples(st.just(kind), device, st.integers(1, 2), st.booleans()) for kind in ("plain", "urgent", "overtaken")),
    st.tuples(st.just("deliver"), st.integers(0, 20)),
)


@seeded(25)
@given(st.lists(step, min_size=20, max_size=50))
def test_stores_that_exchange_pages_in_any_order_reach_the_merge_of_all_writes(steps):
    """Each page is delivered at once, late, twice or never."""

    async def play(folder):
        async with contextlib.AsyncExitStack() as stack:
            opening = [open_store(folder / f"{i}.db", now=lambda i=i: NOW + 100 * (i // 2)) for i in range(3)]
            stores = [await stack.enter_async_context(each) for each in opening]
            expected, in_flight = {}, []
            for act, *args in steps:
                if act in ("set", "delete"):
                    written = await stores[args[0]].write(lambda tx, a=act, rest=args[1:]: edit(tx, a, *rest))
                    expected[args[1]] = merge(expected.get(args[1], written), written)
                elif act != "deliver":
                    source, sink, sender = stores[args[0]], stores[(args[0] + args[1]) % 3], str(args[0])
                    read = next_page if act == "plain" else partial(next_overtaking, is_urgent=act == "urgent")
                    in_flight.append((sink, await read(source, sink, sender, size=100), sender))
                    if args[2]:
                        assert await apply(*in_flight[-1])
                elif in_flight:
                    await apply(*in_flight[args[0] % len(in_flight)])

            pairs = [(stores[a], stores[b], str(a)) for a in range(3) for b in range(3) if a != b]
            for pair in pairs:
                await pull_overtaking(*pair)
            urgent = {where: record for where, record in expected.items() if where[0] == TRIGGERS}
            for store in stores:
                assert urgent.items() <= (await store.read(held)).items()
            for pair in pairs * 2:
                await pull_overtaking(*pair, is_urgent=False)
            for store in stores:
                assert await store.read(held) == expected
            for pair in pairs:
                assert sent_ids(await pull(*pair)) == []

    def edit(tx, act, where, *fields):
        getattr(tx, act)(*where, *fields)
        return tx.get(*where)

    def held(snapshot):
        return {where: record for where in PLACES if (record := snapshot.get(*where))}

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(play(Path(folder)))


async def test_urgent_pages_hold_the_urgent_and_the_new_and_only_the_new_come_again(store, other):
    await fill(store, notes(20))
    await fill(store, {"old": {"ts": NOW - 3_600}, "new": {"ts": NOW - 1}}, RUNS)
    await fill(store, notes(20, "t"), TRIGGERS)
    assert sent_ids(await pull_overtaking(store, other)) == ["new", *notes(20, "t")]
    assert store.writer_id not in (await progress(other))[1]  # Or another peer would leave out the history.
    assert sent_ids(await pull_overtaking(store, other, is_urgent=False)) == [*notes(20), "old", "new"]


async def test_history_that_leaves_out_an_urgent_page_which_was_lost_is_refused(store, other):
    await fill(store, notes(2, "t"), TRIGGERS)
    await fill(store, notes(2))
    lost = await next_overtaking(store, other)
    history = await store.read(lambda snapshot: delta.read(snapshot, START, {}, urgent=lost.delta.upto))
    assert sent_ids([history]) == list(notes(2))
    assert not await apply(other, Overtaking(history, False, lost.delta.upto))
    assert await other.read(tables) == [[], [], []]


async def test_each_record_is_in_one_page_and_only_the_last_page_moves_the_vector(store, other):
    await fill(store, notes(40))
    first = await next_page(store, other)
    assert await apply(other, first)
    assert store.writer_id not in (await progress(other))[1]

    pages = [first, *await pull(store, other)]

    assert len(pages) > 3
    assert sent_ids(pages) == list(notes(40))
    assert (await progress(other))[1][store.writer_id] == 40


async def test_a_transfer_resumes_from_its_mark_after_both_sides_restart(tmp_path):
    async with open_store(tmp_path / "a") as source, open_store(tmp_path / "b") as sink:
        await fill(source, notes(40))
        await apply(sink, first := await next_page(source, sink))
    async with open_store(tmp_path / "a") as source, open_store(tmp_path / "b") as sink:
        await fill(source, {"n000": {"n": "edited meanwhile"}})
        assert sent_ids([first, *await pull(source, sink)]) == [*notes(40), "n000"]
        assert await contents(sink) == await contents(source)


async def test_a_gap_and_a_replay_are_refused_and_change_nothing(store, other):
    await fill(store, notes(40))
    first = await next_page(store, other)
    second = await store.read(lambda snapshot: delta.read(snapshot, first.upto, {}, PAGE_BYTES))

    for refused, accepted in ((second, first), (first, second)):
        before = await other.read(tables)
        assert not await apply(other, refused)
        assert await other.read(tables) == before
        assert await apply(other, accepted)


async def test_a_page_that_left_out_what_the_receiver_lacks_is_refused(store, other):
    await fill(store, notes(3))
    page = await store.read(lambda snapshot: delta.read(snapshot, START, {store.writer_id: 2}))
    assert sent_ids([page]) == ["n002"]
    assert not await apply(other, page)
    assert await other.read(tables) == [[], [], []]


@pytest.mark.parametrize("new_writes", [1, 5, 20], ids=["fewer than lost", "as many", "more"])
async def test_an_old_copy_gets_back_what_it_lost_and_its_new_writes_are_not_skipped(tmp_path, other, new_writes):
    async with open_store(tmp_path / "home") as home:
        await fill(home, notes(3, "old"))
    shutil.copy(tmp_path / "home", tmp_path / "copy")
    async with open_store(tmp_path / "home") as home:
        await fill(home, notes(4, "lost"))
        await home.write(lambda tx: tx.delete(NOTES, "old000"))
        await pull(home, other)

    async with open_store(tmp_path / "copy") as copy:
        await fill(copy, notes(new_writes, "new"))
        await pull(copy, other)
        await pull(other, copy)
        expected = notes(3, "old") | notes(4, "lost") | notes(new_writes, "new")
        del expected["old000"]
        assert await contents(copy) == await contents(other) == expected


async def test_reconnecting_reads_what_changed_and_not_what_is_stored(store, other):
    def cost(snapshot, mark, vector):
        steps = []
        snapshot.sql.set_progress_handler(lambda: steps.append(1), 1)
        page = delta.read(snapshot, mark, vector)
        snapshot.sql.set_progress_handler(None, 1)
        return len(steps), sent_ids([page])

    costs = []
    for stored in (10, 2_000):
        await fill(store, notes(stored))
        await pull(store, other)
        await fill(store, notes(5))
        mark, vector = await progress(other)
        costs.append(await store.read(lambda snapshot, m=mark, v=vector: cost(snapshot, m, v)))

    assert costs[0][1] == costs[1][1] == list(notes(5))
    assert costs[1][0] < 2 * costs[0][0]


async def test_nothing_is_echoed_back_or_sent_again_by_another_path(store, other, third):
    await fill(store, notes(10))
    await pull(store, other, "a")
    await pull(other, third, "b")
    assert await contents(third) == notes(10)
    assert (
        sent_ids([*await pull(other, store, "b"), *await pull(third, store, "c"), *await pull(store, third, "a")]) == []
    )


async def test_many_edits_of_one_record_grow_neither_file(store, other):
    def pages(snapshot):
        return snapshot.sql.execute("PRAGMA page_count").fetchone()

    sizes = []
    for edit in range(40):
        await store.write(lambda tx, edit=edit: [tx.set(NOTES, "one", {"n": [edit, i]}) for i in range(50)])
        assert sent_ids(await pull(store, other)) == ["one"]
        sizes.append([await store.read(pages), await other.read(pages)])
    assert sizes[-1] == sizes[0]
    assert await contents(other) == {"one": {"n": [39, 49]}}


async def test_deleted_and_replaced_text_is_not_sent(store, other):
    await fill(store, {"gone": {"text": "first secret"}, "kept": {"text": "second secret"}})
    await store.write(lambda tx: (tx.delete(NOTES, "gone"), tx.set(NOTES, "kept", {"text": "plain"})))
    (page,) = await pull(store, other)
    assert b"secret" not in messages.encode(page)
    assert (await other.read(lambda snapshot: snapshot.get(NOTES, "gone"))).deleted


def carrying(dataset, record_id, deleted, stamps, text):
    good = (0, "good", 7, 1, None, {"1": ["n"]}, '{"n":1}')
    return Delta(START, Mark(7, 2), {}, [NOTES, dataset], [good, (1, record_id, 7, 2, deleted, stamps, text)], {7: 2})


async def test_a_statement_cannot_be_deleted_altered_or_made_up(store):
    key = key_of("a")
    (real,) = [each.record for each in (await store.write(lambda tx: roster.ensure_founded(tx, key))).statements]
    another, text = roster.admission(key, key_of("b").public).record, values.dump(real.fields)
    before = await store.read(tables)
    for state in [
        (real.id, "ff", {}, "{}"),
        (real.id, "ff", {"0": ["statement"]}, text),
        (another.id, "ff", {}, "{}"),
        (real.id, None, {"ff": ["statement"]}, text),
        (real.id, None, {"ff": ["statement"]}, '{"statement":null}'),
        (real.id, None, {"0": ["statement"]}, values.dump(another.fields)),
        (real.id, None, {"0": ["statement", "more"]}, values.dump(real.fields | {"more": 1})),
        ("made up", None, {"0": ["statement"]}, '{"statement":"é"}'),
    ]:
        with pytest.raises(BadInput, match="alters the list of devices"):
            await apply(store, carrying(roster.STATEMENTS, *state))
    assert await store.read(tables) == before


ODD_VALUES = [
    "1",
    "NaN",
    "1e999",
    "9" * 30,
    '"\\ud800"',
    '"\\u0000"',
    "[]",
    '{"a":1}',
    "[" * 150 + "]" * 150,
    "null",
    "",
]


@pytest.mark.parametrize("name", ["n", "ts", "job", "$hidden", "id", ""])
async def test_a_page_with_an_odd_value_is_refused_whole_or_leaves_a_store_that_works(store, other, name):
    for i, value in enumerate(ODD_VALUES):
        before = await store.read(tables)
        try:
            assert await apply(store, carrying(RUNS, f"r{i}", None, {"1": [name]}, f'{{"{name}":{value}}}'), str(i))
        except BadInput:
            assert await store.read(tables) == before
    await pull(store, other)
    assert await contents(store, RUNS) == await contents(other, RUNS)
    values.parse((await find(store, RUNS)).records_json(), depth_max=200)


@pytest.mark.parametrize(
    "state",
    [
        (5, "r", 7, 1, None, {}, "{}"),
        (0, "r", 7, 1, None, {}, "[]"),
        (0, "r", 7, 1, None, {"1": ["a"]}, "{}"),
        (0, "r", 7, 1, None, {}, '{"a":1}'),
        (0, "r", 7, 1, None, {"not hex": ["a"]}, '{"a":1}'),
        (0, "r", 7, 1, "", {}, "{}"),
        (0, "r", 2**63, 1, None, {}, "{}"),
    ],
)
async def test_a_malformed_state_is_refused(store, state):
    with pytest.raises(BadInput):
        await apply(store, Delta(START, Mark(7, 1), {}, [NOTES], [state], {7: 1}))
    assert await store.read(tables) == [[], [], []]
