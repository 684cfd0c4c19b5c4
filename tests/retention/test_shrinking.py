"""The file gives its free room back, also one that version 0.1.0 made."""

import asyncio
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.releases.unplugged import Unplugged
from tests.retention.aging import age
from tests.spaces.opening import KEY, NOTES, fill, found_ids, open_store
from tests.support.clock import FakeClock
from tests.support.rig import Rig
from tests.support.waiting import until
from tickwell.home import Home
from tickwell.operations import devices
from tickwell.records import datasets
from tickwell.scheduler import shrinking
from tickwell_spaces import compacting, connection

MIB = 1 << 20
SECRET = "a secret of some length "


def contents(sql):
    tables = sql.execute("SELECT name FROM main.sqlite_schema WHERE type = 'table'").fetchall()
    return {name: sorted(map(repr, sql.execute(f"SELECT * FROM main.{name}"))) for (name,) in tables}


async def in_place(store):
    return (await store.read(lambda snapshot: compacting.usage(snapshot.sql))).shrinks_in_place


async def bloat(store):
    await fill(store, {f"n{n}": {"text": SECRET * 400} for n in range(500)})
    await store.write(lambda tx: [tx.expire(NOTES, f"n{n}") for n in range(500) if n % 50])
    await store.between_commits(lambda sql: sql.execute("PRAGMA wal_checkpoint").fetchall())
    assert store.path.stat().st_size > 4 * MIB


@pytest.fixture
async def old_store(tmp_path):
    """Mostly free pages, in a file that has no auto_vacuum."""
    sql = connection.connect(tmp_path / "store.db", KEY)
    sql.execute("CREATE TABLE keyless (a, b)")
    sql.close()
    async with open_store(tmp_path / "store.db") as store:
        await bloat(store)
        assert not await in_place(store)
        yield store


async def test_a_new_file_shrinks_in_place_with_no_room_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    async with open_store(tmp_path / "store.db") as store:
        await bloat(store)
        await shrinking.shrink(store)
        assert (store.path.stat().st_size < MIB / 2, len(await found_ids(store))) == (True, 10)


async def test_a_released_home_shrinks_at_a_sweep_and_goes_on_firing(tmp_path):
    home = Home(shutil.copytree(Path(__file__).parents[1] / "releases/0.1.0/home", tmp_path / "home"))
    for path in (home.path, *home.path.iterdir()):
        path.chmod(0o700 if path.is_dir() else 0o600)
    rig = await Rig(home, FakeClock("2027-03-03T08:01:00"), Unplugged()).start()
    try:
        await rig.act(devices.revoke_device, "server", devices.Revoke())  # Or it would be waited for.
        await rig.restart()
        events, fields = datasets.on_anchor(rig.space, datasets.EVENTS), {"ts": rig.clock.wall, "text": SECRET * 400}
        await fill(rig.device.store, {f"e{n}": fields for n in range(1_000)}, events)
        assert home.database.stat().st_size > 8 * MIB and not await in_place(rig.device.store)
        await age(rig, 31)
        assert home.database.stat().st_size < MIB and await in_place(rig.device.store)
        await rig.upsert({"after": rig.reminder("after", 0, owner=rig.peer)})
        await rig.advance(2)
        assert "after" in await rig.said()
        await rig.restart()
        assert (await rig.said()).count("after") == 1
    finally:
        await rig.stop()


async def test_every_write_during_a_rebuild_is_kept_and_no_file_holds_plaintext(old_store, tmp_path, monkeypatch):
    store, rng, seen, swap = old_store, random.Random(1), [], compacting.Rebuild.swap

    def write(tx):
        name = f"n{rng.randrange(500)}"
        rng.choice([tx.expire, tx.delete, lambda *at: tx.set(*at, {"text": SECRET, "n": rng.random()})])(NOTES, name)
        tx.set_local(name, rng.random())
        tx.sql.execute("INSERT INTO keyless VALUES (?, NULL)", (rng.randrange(5),))
        tx.sql.execute("UPDATE keyless SET a = a + 1 WHERE a = ?", (rng.randrange(9),))

    def watched(rebuild, sql):
        before = contents(sql)
        # Not the database's own files: closing one would drop this process's locks on it.
        assert SECRET.encode() not in next(tmp_path.glob(".scratch-*/rebuilt.db")).read_bytes()
        if swapped := swap(rebuild, sql):
            seen.append(before)
        return swapped

    async def copy_then_write(*args, copy_to=store.copy_to):
        await asyncio.gather(copy_to(*args), *(store.write(write) for _ in range(50)))
        for _ in range(200):
            await store.write(write)

    monkeypatch.setattr(compacting.Rebuild, "swap", watched)
    monkeypatch.setattr(store, "copy_to", copy_then_write)
    await shrinking.shrink(store)
    assert [await store.read(lambda snapshot: contents(snapshot.sql))] == seen
    assert store.path.stat().st_size < MIB
    assert await store.read(lambda snapshot: snapshot.sql.execute("PRAGMA integrity_check").fetchall()) == [("ok",)]
    await fill(store, {"after": {}})
    assert "after" in await found_ids(store) and await store.rehearse(lambda tx: tx.live(NOTES, "after"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["store.db", "store.db-shm", "store.db-wal"]


async def test_the_file_is_not_replaced_while_a_backup_reads_it(old_store, monkeypatch):
    tries, swap = [], compacting.Rebuild.swap
    monkeypatch.setattr(compacting.Rebuild, "swap", lambda *args: tries.append(done := swap(*args)) or done)
    other = connection.connect(old_store.path, KEY)
    shrinking_it = asyncio.create_task(shrinking.shrink(old_store))
    await until(lambda: len(tries) > 1)
    await fill(old_store, {"meanwhile": {}})
    assert not any(tries)
    other.close()
    await shrinking_it
    assert await in_place(old_store) and "meanwhile" in await found_ids(old_store)


@pytest.mark.parametrize("ample_looks", [0, 1], ids=["from the start", "during the copy"])
async def test_a_nearly_full_disk_puts_the_rebuild_off(old_store, tmp_path, monkeypatch, ample_looks):
    room = [1 << 40] * ample_looks
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=room.pop() if room else 8 * MIB))
        await shrinking.shrink(old_store)
    await fill(old_store, {"after": {}})
    assert not await in_place(old_store) and not list(tmp_path.glob(".scratch-*"))
    await shrinking.shrink(old_store)
    assert (await in_place(old_store), len(await found_ids(old_store))) == (True, 11)


@pytest.mark.parametrize("stage", ["track_changes", "catch_up", "swap"])
async def test_a_stop_during_a_rebuild_loses_nothing(old_store, tmp_path, monkeypatch, stage):
    loop, step = asyncio.get_running_loop(), getattr(compacting.Rebuild, stage)

    def cancelling(*args):
        loop.call_soon_threadsafe(task.cancel)
        return step(*args)

    monkeypatch.setattr(compacting.Rebuild, stage, cancelling)
    await asyncio.wait([task := asyncio.create_task(shrinking.shrink(old_store))])
    await fill(old_store, {"after": {}})
    assert (task.cancelled(), len(await found_ids(old_store))) == (True, 11)
    assert not list(tmp_path.glob(".scratch-*"))
