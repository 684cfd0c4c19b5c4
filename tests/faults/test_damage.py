"""One flipped bit, anywhere in the database."""

import contextlib
import random
import shutil

import pytest

from tests.spaces.opening import KEY, NOTES, fill, find, found_ids, open_store
from tests.support.clock import FakeClock
from tests.support.household import Household
from tests.support.rig import Rig
from tests.support.served import refusal
from tests.support.waiting import PATIENCE_S, until
from tickwell import limits
from tickwell.admin.doctor import disk, runner
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell.operations import devices
from tickwell_spaces.connection import PAGE_BYTES, SqlError
from tickwell_spaces.errors import Damaged, Refusal
from tickwell_spaces.sync import delta

LONG = {"long": {"text": "x" * 30_000}}
SALT_BYTES = 16


def flip(path, offset, bit=0):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))


def log_of(database):
    return database.with_name(f"{database.name}-wal")


def end_of_long(path, key):
    """A place in the last page of that record, where SQLite takes zeros for the text and notices nothing."""
    statement = "SELECT CAST(doc AS BLOB) FROM records WHERE id = 'long' LIMIT 1"
    for offset in range(path.stat().st_size - 100, 0, -PAGE_BYTES):
        flip(path, offset)
        try:
            with contextlib.suppress(SqlError, Damaged), disk.frozen(path, key) as sql:
                if bytes(8) in sql.execute(statement).fetchone()[0]:
                    return offset
        finally:
            flip(path, offset)
    raise AssertionError("SQLCipher now refuses such a page itself")


@pytest.fixture
async def stocked(rig):
    await rig.upsert({f"n{i}": {"text": f"{i}" * 200} for i in range(20)} | LONG, "notes")
    await rig.upsert({"pill": rig.reminder("pill", 60)})
    rig.notes = await rig.query("notes")
    await rig.stop()
    return rig


async def test_doctor_finds_a_flip_in_any_page_that_is_in_use(stocked):
    path, key, choice, missed = stocked.home.database, stocked.device.key.database, random.Random(0), 0
    for start in range(0, path.stat().st_size, PAGE_BYTES):
        flip(path, *(place := (start + choice.randrange(SALT_BYTES, PAGE_BYTES), choice.randrange(8))))
        with contextlib.suppress(Damaged), disk.frozen(path, key) as sql:
            missed += disk.integrity(sql).status == "ok"
        flip(path, *place)
    with disk.frozen(path, key) as sql:
        assert disk.integrity(sql).status == "ok" and missed <= sql.execute("PRAGMA freelist_count").fetchone()[0]


def has_stopped(device):
    return device.store.broken.is_set() or "Damaged" in device.mesh.presence.own_fault


async def test_whichever_page_is_hit_a_device_reads_right_or_says_that_it_is_damaged(stocked, tmp_path, caplog):
    path, outcomes = stocked.home.database, []
    others = random.Random(0).sample(range(100, path.stat().st_size, PAGE_BYTES), 16)
    for number, offset in enumerate([100, end_of_long(path, stocked.device.key.database), *others]):
        home = Home(shutil.copytree(stocked.home.path, tmp_path / f"copy{number}"))
        flip(home.database, offset)
        hit, outcome = Rig(home, FakeClock("2027-03-03T09:00:00")), "does not start"
        with contextlib.suppress(Damaged):
            device, outcome = (await hit.start()).device, "refuses"
            await until(lambda d=device: has_stopped(d) or (d.scheduler.idle and d.engine.idle))
            assert await hit.query("notes") == stocked.notes
            assert await hit.said() == ["pill"] or has_stopped(device)
            outcome = "goes on"
        await hit.stop()
        outcomes.append(outcome)
    assert outcomes[:2] == ["does not start", "refuses"] and "File " not in caplog.text


async def test_the_end_of_a_long_value_is_never_read_sent_copied_or_edited_as_zeros(tmp_path):
    path = tmp_path / "store.db"
    async with open_store(path) as store:
        await fill(store, {"short": {"n": 1}} | LONG)
    flip(path, end_of_long(path, KEY))
    async with open_store(path) as store:
        for reading in (
            lambda: find(store, filter={"id": "long"}),
            lambda: store.read(lambda snapshot: delta.read(snapshot, delta.START, {})),
            lambda: store.copy_to(tmp_path / "copy.db", KEY, lambda _: None),
        ):
            with pytest.raises(Damaged):
                await reading()
            assert await found_ids(store, filter={"id": "short"}) == ["short"]
        await fill(store, {"short": {"n": 2}})
        assert not store.broken.is_set()
        with pytest.raises(Damaged):
            await store.write(lambda tx: tx.set(NOTES, "long", {"n": 1}))
        assert store.broken.is_set()


@pytest.mark.parametrize(("offset", "code"), [(0, "store.wrong_key"), (SALT_BYTES, "store.damaged")])
async def test_only_damage_to_the_salt_looks_like_a_wrong_key(tmp_path, offset, code):
    async with open_store(path := tmp_path / "store.db"):
        pass
    flip(path, offset)
    with pytest.raises(Refusal, match="damaged") as refused:
        await open_store(path).__aenter__()
    assert refused.value.code == code


async def test_a_damaged_log_loses_only_its_later_commits_and_says_so(tmp_path, caplog):
    path, ends = tmp_path / "store.db", []
    async with open_store(path):
        pass
    async with open_store(path) as store:
        for name in "abcd":
            await fill(store, {name: {"n": 1}})
            ends.append(log_of(path).stat().st_size)
        crashed = path.read_bytes(), log_of(path).read_bytes()

    places = {0: "", 16: "", 20: "", ends[0] + 8: "a", ends[1] - 1: "a", ends[1] + 500: "ab", ends[2]: "abc"}
    for offset, kept in places.items():
        (copy := tmp_path / f"copy{offset}.db").write_bytes(crashed[0])
        log_of(copy).write_bytes(crashed[1])
        flip(log_of(copy), offset)
        caplog.clear()
        async with open_store(copy) as store:
            assert await found_ids(store) == [*kept]
            if kept == "abc":  # A last commit that is damaged looks like one that the crash tore.
                assert (disk.log(store), caplog.text) == ([], "")
            else:
                assert f"{4 - len(kept)} commits" in disk.log(store)[0].message and "commits are lost" in caplog.text


def test_a_served_device_refuses_a_damaged_read_and_stops_at_a_damaged_write(served):
    served.upsert(LONG, "notes")
    served.stop()
    home = Home(served.home)
    offset = end_of_long(home.database, keyfile.load_or_create(home).database)
    served.start()
    flip(home.database, offset)
    where = {"objectId": served.anchor, "dataset": "notes"}
    reply = served.http.post(f"{served.base}/query", json=where)
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "store.damaged")
    assert served.settled(served.cli("remind", "now", "pill")["id"])
    assert "tickwell restore" in refusal(served, "backup", served.home.parent / "backup", "--new-phrase")
    assert Damaged().message in [check["message"] for check in served.call("POST", "/v1/doctor")["checks"]]

    reply = served.http.post(f"{served.base}/upsert", json=where | {"records": [{"id": "long", "fields": {"n": 1}}]})
    assert (reply.status_code, served.process.wait(PATIENCE_S)) == (503, 1)
    assert served.log.read_text().endswith(f"\n{Damaged().message}\n") and "File " not in served.log.read_text()
    assert Damaged().message in [check.message for check in runner.stopped(home, 0)]


@pytest.fixture
async def house(tmp_path):
    house = Household(tmp_path)
    yield house
    await house.close()


async def test_joining_afresh_and_revoking_recovers_everything(house):
    server, laptop = await house.add("server"), await house.add("laptop")
    await laptop.upsert({"pill": laptop.reminder("pill", 3_600, owner=laptop.peer)})
    await laptop.upsert(LONG, "notes")
    await house.settle()
    await house.stop(laptop)
    flip(laptop.home.database, 100)
    with pytest.raises(Damaged, match="join` another device and revoke this one"):
        await laptop.start()

    fresh = await house.add("fresh")
    await server.act(devices.revoke_device, laptop.peer, devices.Revoke(successor=fresh.peer))
    await house.settle()
    await server.upsert({"pill": {"spec": {"at": house.clock.wall}}})
    await house.advance(limits.reassignment_seconds + 1)
    assert (await fresh.said(), await fresh.query("notes")) == (["pill"], [{"id": "long", **LONG["long"]}])
