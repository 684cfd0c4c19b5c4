"""What `salvage` saves from a damaged home, whichever page is hit."""

import random
import shutil
from pathlib import Path

import pytest

from tests.faults.salvage import (
    flipping,
    named,
    own_tables,
    page_count,
    page_with,
    records,
    root_page,
    salvaged,
    stock,
    wipe,
    wiping,
)
from tests.faults.test_damage import flip, log_of
from tests.support.clock import FakeClock
from tests.support.rig import Rig
from tickwell.admin.backup import salvaging
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell_spaces import btrees, connection, pages
from tickwell_spaces.connection import PAGE_BYTES
from tickwell_spaces.errors import Refusal
from tickwell_spaces.keys import DeviceKey

FRAME_BYTES = 24 + PAGE_BYTES
REWRITTEN = ("agent_trigger_runs", "agent_runs")


@pytest.fixture
async def stocked(rig):
    await stock(rig)
    rig.before = await rig.said()
    await rig.stop()
    return rig


async def test_one_flipped_bit_in_any_page_loses_nothing(stocked, tmp_path):
    choice, whole = random.Random(0), records(stocked.home)
    places = [
        (page * PAGE_BYTES + choice.randrange(PAGE_BYTES), choice.randrange(8))
        for page in range(page_count(stocked.home))
    ]
    in_the_salt, in_an_iv, in_a_mac = [(3, 1)], [(PAGE_BYTES - 70, 2)], [(2 * PAGE_BYTES - 1, 7)]
    for flips in (places, in_the_salt, in_an_iv, in_a_mac):
        new, report = await salvaged(stocked.home, tmp_path / "case", flipping(*flips), stocked.clock)
        assert (report.mended_pages, report.lost_pages, report.lost, report.warnings) == (len(flips), 0, [], [])
        assert records(new) == whole and report.records == len(whole) and not report.ended_runs
        assert own_tables(new) == own_tables(stocked.home)


async def test_whichever_page_is_lost_the_rest_is_saved_and_nothing_fires_twice(stocked, tmp_path):
    whole, outcomes = records(stocked.home), set()
    for page in range(1, page_count(stocked.home) + 1):
        new, report = await salvaged(stocked.home, tmp_path / "case", wiping(page), stocked.clock)
        saved, lost = records(new), named(report)
        changed = {place for place in whole if saved.get(place) != whole[place]}
        if report.ended_runs:
            changed = {place for place in changed if place[3] not in (*report.ended_runs, "nap")} | lost & changed
        assert changed <= lost <= whole.keys() and len(lost) < 25, page
        assert (report.lost_pages, report.unnamed, report.complete) == (1, 0, True), page
        assert all(place in changed or place[2] in REWRITTEN for place in lost), page

        lost_ids = {place[3] for place in lost}
        rig = await Rig(new, FakeClock("2027-03-03T09:30:00")).start()
        try:
            await rig.settle()
            assert (rig.peer, rig.space) == (stocked.peer, stocked.space), page
            fresh = await rig.query("chat_messages", filter={"createdAt.$date": {"$gt": "2027-03-03T09"}})
            expected = ["pending"] * ("pending" not in lost_ids) + ["woken"] * (not report.ended_runs)
            assert sorted(each["text"].removeprefix("⏰ Reminder: ").split()[0] for each in fresh) == expected, page
            assert await rig.statuses("nap") == ["interrupted" if report.ended_runs else "ok"], page
            assert len(await rig.query("ledger", filter={"terminal": True})) == 1, page
            assert not await rig.query("agent_runs", filter={"ts": {"$gt": rig.clock.wall - 60}}), page
            assert {each["id"] for each in await rig.listed(show="all")} == {"spent", "pending", "nap"} - lost_ids
            assert not await rig.query("notes", filter={"id": "gone"}), page
        finally:
            await rig.stop()
        outcomes.add((bool(lost), bool(report.ended_runs)))
    assert outcomes == {(False, False), (True, False), (False, True)}


async def test_a_tombstone_still_burns_its_id(stocked, tmp_path):
    new, _ = await salvaged(stocked.home, tmp_path / "case", wiping(root_page(stocked.home, "records")), stocked.clock)
    rig = await Rig(new, stocked.clock).start()
    rejections = (await rig.upsert({"cancelled": rig.reminder("again", 0)})).rejections
    await rig.stop()
    assert [each.code for each in rejections] == ["upsert.record_deleted"]


async def test_without_the_index_a_loss_is_admitted_and_not_named(stocked, tmp_path):
    damage = wiping(page_with(stocked.home, b"20 20 20"), root_page(stocked.home, "records_by_id"))
    new, report = await salvaged(stocked.home, tmp_path / "case", damage, stocked.clock)
    assert (report.lost, report.complete, report.lost_pages) == ([], False, 2)
    assert 0 < len(records(stocked.home)) - len(records(new)) < 25


async def test_without_the_index_surviving_runs_keep_a_turn_and_work_from_running_again(stocked, tmp_path):
    marks = [record.id.encode() for place, record in records(stocked.home).items() if place[2] == "agent_answered"]
    hit = [page_with(stocked.home, text) for text in (b'{"id":"%s","ts"' % marks[0], b'"kind":"work.completed"')]
    new, _ = await salvaged(
        stocked.home, tmp_path / "case", wiping(*hit, root_page(stocked.home, "records_by_id")), stocked.clock
    )
    assert sum(place[2] == "agent_answered" for place in records(new)) == 1
    assert own_tables(new)["unanswered"] == own_tables(new)["open_work"] == set()


async def test_a_file_that_is_cut_short_or_has_lost_its_salt_gives_what_it_can(stocked, tmp_path):
    new, report = await salvaged(stocked.home, tmp_path / "a", lambda home: wipe(home.database, 0), stocked.clock)
    assert records(new) == records(stocked.home) and "start of the file is lost" in report.warnings[0]

    def cut(home):
        home.database.write_bytes(home.database.read_bytes()[: -3 * PAGE_BYTES - 100])

    new, report = await salvaged(stocked.home, tmp_path / "b", cut, stocked.clock)
    assert report.lost and records(stocked.home).keys() - records(new).keys() <= named(report)


@pytest.mark.parametrize("vacuum", ["NONE", "INCREMENTAL"])
async def test_deep_trees_are_read_under_any_interior_page(rig, tmp_path, vacuum):
    await rig.upsert({f"{i:04}" * 50: {"text": "x" * 1_500} for i in range(1_200)}, "notes")
    await rig.stop()
    sql = connection.connect(rig.home.database, key := rig.device.key.database)
    sql.executescript(f"PRAGMA auto_vacuum = {vacuum}; VACUUM; PRAGMA secure_delete = ON")
    sql.executescript("DELETE FROM records WHERE id BETWEEN '03' AND '04' AND length(id) = 200")  # No random id.
    sql.close()
    root, whole = root_page(rig.home, "records"), records(rig.home)
    with rig.home.database.open("rb") as file:
        middle = btrees._node(found := pages.Pages(file, None, key), root).children[0]
        assert btrees._node(found, middle).children
    for page in (root, middle):
        new, report = await salvaged(rig.home, tmp_path / "case", wiping(page), rig.clock)
        assert (records(new), report.lost, report.complete) == (whole, [], True)


@pytest.fixture
async def crashed(rig, tmp_path):
    """A home whose log holds four commits, and where each ends."""
    await rig.restart()
    ends = [log_of(rig.home.database).stat().st_size or 32]
    for name in "abcd":
        await rig.upsert({name: {"text": name * 3_000}}, "notes")
        ends.append(log_of(rig.home.database).stat().st_size)
    return Home(shutil.copytree(rig.home.path, tmp_path / "crashed")), ends


async def test_a_log_left_by_a_crash_is_included(crashed, tmp_path):
    home, ends = crashed
    data = log_of(home.database).read_bytes()

    async def notes(damage):
        new, report = await salvaged(home, tmp_path / "case", lambda home: damage(log_of(home.database)), FakeClock())
        return "".join(sorted(place[3] for place in records(new) if place[2] == "notes")), report

    assert (await notes(lambda log: None))[0] == "abcd"
    in_headers = [0, 16, 20, ends[1] + 3, ends[1] + 9, ends[4] - FRAME_BYTES + 3]
    for offset in (*in_headers, ends[1] + 500, ends[4] - 1):  # SQLite would drop every commit from there on.
        kept, report = await notes(lambda log, offset=offset: flip(log, offset))
        assert (kept, report.lost, report.complete) == ("abcd", [], True), offset
    assert (await notes(lambda log: wipe(log, 0, 32)))[0] == "abcd"
    assert (await notes(lambda log: log.write_bytes(data[: ends[4] - 10])))[0] == "abc"
    assert (await notes(lambda log: wipe(log, ends[3] + 100, 100)))[0] == "abc"  # As the crash would have torn it.

    kept, report = await notes(lambda log: wipe(log, ends[1], 24))
    assert (kept, report.complete) == ("a", False) and "last 3 commits are lost" in report.warnings[0]
    for start in range(ends[1], ends[2], FRAME_BYTES):
        kept, report = await notes(lambda log, start=start: wipe(log, start + 100, 100))
        assert {*kept, *(each.id for each in report.lost)} >= {*"abcd"}


async def test_a_released_home_is_salvaged_whole(tmp_path):
    for kept in Path(__file__).parents[1].glob("releases/*/home"):
        home = Home(shutil.copytree(kept, tmp_path / kept.parent.name))
        home.database.chmod(0o600)
        for page in (1, root_page(home, "records"), root_page(home, "versions")):
            new, report = await salvaged(home, tmp_path / "case", wiping(page), FakeClock("2027-03-03T08:01:00"))
            assert (records(new), report.ended_runs, report.peers) == (records(home), [], ["server"])


async def test_a_refusal_leaves_the_new_home_empty(stocked, tmp_path):
    def make_newer(home):
        sql = connection.connect(home.database, stocked.device.key.database)
        sql.execute("UPDATE versions SET version = 99 WHERE part = 'runs'")
        sql.close()

    cases = {
        "store.wrong_key": lambda home: keyfile.create(home, DeviceKey.generate()),
        "key.missing": lambda home: home.key_file.unlink(),
        "home.no_database": lambda home: home.database.unlink(),
        "store.newer_version": make_newer,
        "salvage.nothing_left": wiping(*range(2, page_count(stocked.home) + 1)),
    }
    for code, damage in cases.items():
        with pytest.raises(Refusal) as refused:
            await salvaged(stocked.home, tmp_path / "case", damage, stocked.clock)
        assert refused.value.code == code
        assert {path.name for path in (tmp_path / "case/new").glob("*")} <= {"lock"}
    with pytest.raises(Refusal, match="already holds a device"):
        await salvaging.salvage(stocked.home, stocked.home)


@pytest.mark.parametrize("is_one_disk", [True, False])
async def test_the_two_homes_never_run_together(stocked, tmp_path, monkeypatch, is_one_disk):
    def refuse(*_):
        raise OSError

    if not is_one_disk:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    old, new = stocked.home, Home(tmp_path / "new")
    with old.locked(), pytest.raises(Refusal, match="already running"):
        await salvaging.salvage(old, new)
    await salvaging.salvage(old, new)
    if is_one_disk:
        old = Home(old.path.rename(tmp_path / "moved"))
    with new.locked(), pytest.raises(Refusal, match=r"salvaged from .* is running"):
        old.refuse_if_in_use()
    with old.locked(), pytest.raises(Refusal, match="salvaged from a home that is in use"):
        new.refuse_if_in_use()
    shutil.rmtree(old.path)
    new.refuse_if_in_use()
    Home(new.path.rename(old.path)).refuse_if_in_use()
