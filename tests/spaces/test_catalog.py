import itertools

import pytest

from tests.spaces.opening import NOW, open_store
from tickwell_spaces import catalog
from tickwell_spaces.errors import NotFound


async def test_spaces_are_listed_oldest_first_even_if_the_clock_runs_backwards(path):
    async with open_store(path, now=itertools.count(NOW, -60).__next__) as store:
        created = [await store.write(lambda tx, name=name: catalog.create_space(tx, name)) for name in "cabba"]
        assert await store.read(catalog.list_spaces) == created
    assert len({space.id for space in created}) == 5


async def test_a_seed_names_one_object_and_asking_again_writes_nothing(store):
    space = await store.write(lambda tx: catalog.create_space(tx, "home"))
    commits = []
    store.listeners.append(commits.append)

    made = [await store.write(lambda tx: catalog.ensure_child(tx, space.id, "bundle", "seed")) for _ in range(2)]

    assert made == [catalog.child_id(space.id, "bundle", "seed")] * 2
    assert len(commits) == 1


async def test_an_unknown_space_or_object_is_refused_by_kind(store):
    home, work = await store.write(lambda tx: [catalog.create_space(tx, name).id for name in ("home", "work")])
    child = await store.write(lambda tx: catalog.ensure_child(tx, home, "bundle", "seed"))

    async def code(space, object_id):
        try:
            return await store.read(lambda snapshot: catalog.require_object(snapshot, space, object_id))
        except NotFound as refusal:
            return refusal.code

    assert await code(home, child) is None
    assert await code(home, "mistyped") == await code(work, child) == "object.not_found"
    assert await code("mistyped", child) == "space.not_found"


async def test_the_account_is_no_space_that_a_caller_can_name(store):
    await store.write(lambda tx: catalog.create_space(tx, "home"))
    with pytest.raises(NotFound):
        await store.read(lambda snapshot: catalog.require_space(snapshot, catalog.ACCOUNT))
