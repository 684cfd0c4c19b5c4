"""A salvaged home among its paired devices, and the command."""

import json

import pytest

from tests.faults.salvage import named, page_with, records, stock, wipe, wiping
from tests.faults.test_damage import LONG, end_of_long, flip
from tests.support.relayed import account
from tests.support.served import refusal, said, tickwell
from tests.support.waiting import until, wait_for
from tickwell.admin.backup import salvaging
from tickwell.admin.doctor import disk
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell_spaces.connection import PAGE_BYTES
from tickwell_spaces.sync import delta


async def salvage_in_place(rig, damage):
    """As the manual says: move the home aside, and salvage it to where it was."""
    damage(damaged := Home(rig.home.path.rename(rig.home.path.with_name(f"damaged{rig.clock.awake}"))))
    return await salvaging.salvage(damaged, rig.home, rig.clock)


@pytest.mark.parametrize("hit", [b'{"id":"n21","text"', b'"text":"pending"', b'"statement"'])
@pytest.mark.parametrize("who", ["founder", "joiner"])
async def test_peers_give_back_what_was_lost_and_get_what_they_lacked(house, who, hit):
    first, second = await house.add("first"), await house.add("second")
    laptop, server = (first, second) if who == "founder" else (second, first)
    await server.upsert({"bell": laptop.reminder("bell", 0, kind="event", owner=laptop.peer, spec=event_spec(laptop))})
    await house.settle()
    await laptop.upsert({"filler": {"text": "z" * 3_000}}, "other")
    await stock(laptop)
    await house.settle()
    before = await laptop.said()
    await house.stop(server)
    await laptop.upsert({"padding": {"text": "y" * 3_900}, "unsynced": {"n": 1}}, "other")
    await house.stop(laptop)

    page = page_with(laptop.home, hit)
    report = await salvage_in_place(laptop, lambda home: wipe(home.database, (page - 1) * PAGE_BYTES + 20, 4))
    assert report.lost and report.peers
    whole = records(server.home)
    await house.start(server)
    house.running.append(await laptop.start())
    await house.advance(1)  # If the server's address is lost too, the server has to dial again.
    assert await server.query("other", filter={"id": "unsynced"}) == [{"id": "unsynced", "n": 1}]
    assert sorted(await laptop.said()) == sorted(before) and len(await laptop.runs("bell")) == 1
    await server.upsert({"pending": {"spec": {"at": house.clock.wall}}})
    await until(lambda: laptop.runs("pending"))
    await house.settle()
    assert await server.statuses("pending") == ["ok"]
    await house.stop(laptop)
    regained = records(laptop.home)
    assert all(
        regained[place].fields.keys() == whole[place].fields.keys() for place in named(report) if place[3] != "pending"
    )


def event_spec(rig):
    return {"objectId": rig.anchor, "dataset": "notes", "filter": {"id": "n20"}}


async def test_the_new_home_claims_nothing_that_it_has_not_written(house):
    _, laptop = await house.add("server"), await house.add("laptop")
    await house.stop(laptop)
    await salvage_in_place(laptop, lambda _: None)
    with disk.frozen(laptop.home.database, laptop.device.key.database) as sql:
        assert sql.execute("SELECT count(*) FROM writers WHERE last_seq IS NULL").fetchone() == (0,)
        assert set(sql.execute("SELECT mark_writer, mark_seq FROM peers")) == {tuple(delta.START)}


async def test_a_spent_reminder_that_a_peer_gives_back_as_pending_does_not_fire_again(house):
    server, laptop = await house.add("server"), await house.add("laptop")
    await laptop.upsert({f"n{i}": {"text": "x" * 3_000} for i in range(3)}, "notes")
    await laptop.upsert({"pill": laptop.reminder("pill", 1, owner=laptop.peer, padding="p" * 10_000)})
    await house.settle()
    await house.stop(server)
    await house.advance(8)
    assert await laptop.statuses("pill") == ["ok"]
    await house.stop(laptop)
    report = await salvage_in_place(laptop, wiping(page_with(laptop.home, b"p" * 4_000)))
    assert [each.id for each in report.lost] == ["pill"]
    await house.start(server)
    await house.start(laptop)
    await house.advance(1)
    assert (await laptop.statuses("pill"), await laptop.said()) == (["ok"], ["pill"])
    assert (await laptop.trigger("pill"))["lastStatus"] == "ok"


async def test_a_device_that_has_lost_its_admission_says_so_and_fires_nothing(house):
    _, laptop = await house.add("server"), await house.add("laptop")
    await laptop.upsert({f"n{i}": {"text": "x" * 3_000} for i in range(3)}, "notes")
    await laptop.upsert({"pill": laptop.reminder("pill", 1, owner=laptop.peer)})
    await house.stop(laptop)
    report = await salvage_in_place(laptop, wiping(page_with(laptop.home, b'"statement"')))
    assert "cannot sync" in report.warnings[0] and not report.peers
    await laptop.start()
    try:
        await laptop.advance(2)
        assert await laptop.trigger("pill") and await laptop.said() == []
    finally:
        await laptop.stop()


def test_what_was_lost_comes_back_through_a_relay(tmp_path):
    with account(tmp_path, devices=2, nodes=1, cables=False) as (_, (server, laptop)):
        laptop.upsert(LONG, "notes")
        wait_for(lambda: server.query("notes"))
        laptop.stop()
        damaged = Home(laptop.home.rename(tmp_path / "damaged"))
        wiping(page_with(damaged, b"x" * 4_000))(damaged)
        assert [each["id"] for each in laptop.cli("salvage", damaged.path)["lost"]] == ["long"]
        laptop.start()
        assert wait_for(lambda: laptop.query("notes")) == server.query("notes")
        laptop.upsert({"after": {}}, "notes")
        assert wait_for(lambda: server.query("notes", filter={"id": "after"}))


def test_from_a_failed_export_to_a_working_device(served, tmp_path):
    served.upsert({"long": LONG["long"], "\x1b[2J\nlost": {"text": "y" * 30_000}, "short": {}}, "notes")
    said(served, "remind", "in 1 hour", "pill")
    served.stop()
    home = Home(served.home)
    home.commands_file.write_text("# mine\n")
    home.commands_file.chmod(0o600)
    offset, page = end_of_long(home.database, keyfile.load_or_create(home).database), page_with(home, b"y" * 4_000)
    flip(home.database, offset)
    wiping(page)(home)
    served.start()
    assert "`tickwell salvage`" in refusal(served, "export", tmp_path / "export.jsonl")
    assert "already running" in tickwell("salvage", home.path, home=tmp_path / "new").stderr
    served.kill()

    damaged = home.path.rename(tmp_path / "damaged")
    before = {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in damaged.iterdir()}
    report = json.loads(tickwell("salvage", damaged, "--home", tmp_path / "new", "--json").stdout)
    assert report["lost"] == [
        {"space": served.space, "objectId": served.anchor, "dataset": "notes", "id": "\x1b[2J\nlost"}
    ]
    text = said(served, "salvage", damaged)
    assert f"  {served.space}  notes  \\u001b[2J lost\n" in text and "Mended a flipped bit in 1 page." in text
    assert {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in damaged.iterdir()} == before

    served.start()
    assert [note["id"] for note in served.query("notes")] == ["long", "short"] and "pill" in said(served, "list")
    assert home.commands_file.read_text() == "# mine\n"
    checks = {
        check["name"]: check["status"] for check in json.loads(served.run_cli("doctor", "--json").stdout)["checks"]
    }
    assert checks["disk.integrity"] == checks["keys.permissions"] == "ok"
