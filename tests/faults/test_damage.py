"""One flipped bit, anywhere in the database."""

import contextlib
import io
import random
import shutil

import pytest

from tests.spaces.opening import KEY, NOTES, fill, find, found_ids, open_store
from tests.support.clock import FakeClock
from tests.support.household import Household
from tests.support.rig import Rig
from tests.support.served import refusal
from tests.support.waiting import PATIENCE_S, until
from tickwell import devices
from tickwell.doctor import disk, examining
from tickwell.home import Home
from tickwell_spaces.connection import PAGE_BYTES
from tickwell_spaces.errors import Damaged, Refusal
from tickwell_spaces.sync import delta

LONG = {"long": {"text": "x" * 30_000}}
"""Written last, its end is the last page of the file, where SQLite would take zeros for the text."""
SALT_BYTES = 16


def flip(path, offset, bit=0):
    with path.open("r+b") as file:
        file.seek(offset, io.SEEK_END if offset < 0 else io.SEEK_SET)
        byte = file.read(1)[0]
        file.seek(-1, io.SEEK_CUR)
        file.write(bytes([byte ^ 1 << bit]))


def log_of(database):
    return database.with_name(f"{database.name}-wal")


async def test_whichever_page_is_hit_a_device_reads_right_or_says_that_it_is_damaged(rig, tmp_path, caplog):
    await rig.upsert({f"n{i}": {"text": f"{i}" * 200} for i in range(20)} | LONG, "notes")
    await rig.upsert({"pill": rig.reminder("pill", 60)})
    notes, key, choice, outcomes = await rig.query("notes"), rig.device.key.database, random.Random(0), set()
    await rig.stop()

    for start in range(0, rig.home.database.stat().st_size, PAGE_BYTES):
        home = Home(shutil.copytree(rig.home.path, tmp_path / f"copy{start}"))
        flip(home.database, start + choice.randrange(SALT_BYTES, PAGE_BYTES), choice.randrange(8))
        with pytest.raises(Damaged), disk.frozen(home.database, key) as sql:
            disk.integrity(sql)
        hit, outcome = Rig(home, FakeClock("2027-03-03T09:00:00")), "does not start"
        with contextlib.suppress(Damaged):
            device, outcome = (await hit.start()).device, "refuses"
            await until(lambda d=device: d.store.broken.is_set() or (d.scheduler.idle and d.engine.idle))
            assert await hit.query("notes") == notes
            assert await hit.said() == ["pill"] or device.store.broken.is_set()
            outcome = "goes on"
        await hit.stop()
        outcomes.add(outcome)
    assert outcomes == {"does not start", "refuses", "goes on"}
    assert not [record for record in caplog.records if "File " in record.getMessage()]


async def test_the_end_of_a_long_value_is_never_read_sent_copied_or_edited_as_zeros(tmp_path):
    path = tmp_path / "store.db"
    async with open_store(path) as store:
        await fill(store, {"short": {"n": 1}} | LONG)
    flip(path, -100)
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
    served.start()
    flip(served.home / "store.db", -100)
    where = {"objectId": served.anchor, "dataset": "notes"}
    reply = served.http.post(f"{served.base}/query", json=where)
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "store.damaged")
    assert served.settled(served.cli("remind", "now", "pill")["id"])
    assert "tickwell restore" in refusal(served, "backup", served.home.parent / "backup", "--new-phrase")
    assert [check["status"] for check in served.call("POST", "/v1/doctor")["checks"] if "integ" in check["name"]] == [
        "failed"
    ]

    reply = served.http.post(f"{served.base}/upsert", json=where | {"records": [{"id": "long", "fields": {"n": 1}}]})
    assert (reply.status_code, served.process.wait(PATIENCE_S)) == (503, 1)
    assert served.log.read_text().endswith(f"\n{Damaged().message}\n") and "File " not in served.log.read_text()
    assert Damaged().message in [check.message for check in examining.stopped(Home(served.home), 0)]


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

    fresh = await house.add("fresh")
    await devices.revoke(server.device, laptop.peer, devices.Revoke(successor=fresh.peer))
    await house.settle()
    house.clock.advance(3_600)
    await until(lambda: house.clock.advance(0.05) or server.said())
    await house.settle()
    assert (await fresh.said(), await fresh.query("notes")) == (["pill"], [{"id": "long", **LONG["long"]}])
