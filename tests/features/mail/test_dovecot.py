"""Mail against a real server. The tests are in one file, so that they share it."""

import asyncio
import email
import os
import socket
import uuid

import pytest

from tests.features.mail import stand_in
from tests.features.mail.desk import LONG_AGO, Desk, claim_rule, ended, heard, rule, status
from tests.features.rulebook.test_rulebook import load
from tests.support.clock import FakeClock
from tests.support.dovecot import ODD_PASSWORD, ODD_USER, PASSWORD, PROGRAM, TOKEN, Dovecot
from tests.support.provider import calls, provider, says
from tests.support.rig import Rig
from tests.support.served import said
from tests.support.waiting import PATIENCE_S, until, wait_for
from tickwell import limits
from tickwell.features.mail import claim_moves, keywords, watcher
from tickwell.features.mail.session import Session
from tickwell.home import Home
from tickwell.operations import events, shifts
from tickwell.records import datasets
from tickwell.records.events import Event


@pytest.fixture(scope="module")
def server():
    if not PROGRAM and not os.environ.get("CI"):
        pytest.skip("Dovecot is not installed")
    with Dovecot.running() as server:
        yield server


@pytest.fixture
async def rig(tmp_path):
    """Its clock is in the past, since Dovecot will not date a mail in the future."""
    rig = await Rig(Home(tmp_path / "home"), FakeClock("2024-03-03T08:00:00")).start()
    yield rig
    await rig.stop()


@pytest.fixture
def patient_losers(monkeypatch):
    """The loser of a claim waits for the winner's name however slow the winner is."""
    monkeypatch.setattr(claim_moves, "_TRIES", round(PATIENCE_S / claim_moves._PAUSE_S))


@pytest.fixture
def desk(server):
    desk = Desk(server, f"{uuid.uuid4().hex[:8]}@example.com")
    yield desk
    desk.client.shutdown()


async def test_there_is_no_backlog_at_a_start_and_mail_fires_once_across_a_reconnect_and_a_renumbering(
    rig, desk, server
):
    folder, now = "Tickets.Büro", rig.clock.wall
    desk.client.create_folder(folder)
    desk.deliver("backlog", folder)
    await rig.upsert({"r": rule(rig)})
    await desk.watch(rig, folders=[" Tickets/Bu\u0308ro/", "inbox"])
    desk.deliver("1", folder, now)
    await heard(rig, 1)

    await rig.stop()
    desk.deliver("while it was stopped", folder)
    await rig.start()
    await until(lambda: status(rig).available)
    desk.deliver("2", folder, now)
    await heard(rig, 2)

    server.admin("kick", desk.address)
    await until(lambda: not status(rig).available)
    desk.client = server.client(desk.address)
    desk.deliver("3", folder, now)
    await rig.clock.run_until(lambda: status(rig).available)
    await heard(rig, 3)

    server.admin("kick", desk.address)  # It dials again only once the clock moves.
    await until(lambda: not status(rig).available)
    desk.client = server.client(desk.address)
    desk.deliver("4", folder, rig.clock.wall + 1)
    desk.client.rename_folder(folder, "Old")
    desk.client.create_folder(folder)
    desk.client.select_folder("Old")
    desk.client.move([2, 3, 4, 5, 6], folder)
    desk.client.move([1], folder)
    await rig.clock.run_until(lambda: status(rig).available)
    assert await heard(rig, 4) == [f"Tickets/Büro: {n}" for n in "1234"]
    assert len(await rig.query(datasets.EVENTS)) == 4 and desk.flags(folder) == [set()] * 6


@pytest.mark.limit("mail_poll_seconds")
async def test_a_server_without_idle_is_polled_even_after_a_suspend_and_no_mail_blocks_the_next(rig, server):
    desk = Desk(server, ODD_USER, ODD_PASSWORD)
    await rig.upsert({"r": rule(rig)})
    await desk.watch(rig, folders=["Inbox", "Later"])
    await until(lambda: status(rig).reason == "There is no folder 'Later'. Create it in a mail program.")
    desk.client.create_folder("Later")
    desk.deliver("huge", body=("é" * 70 + "\r\n") * 16_000)
    desk.deliver("unreadable")
    [file] = [path for path in (server.folder / "mail" / ODD_USER).glob("[cn]??/*") if path.stat().st_size < 999]
    file.chmod(0)
    desk.deliver("last")
    await rig.clock.step(3_600)
    await rig.clock.run_until(lambda: rig.query(datasets.EVENTS, offset=2), within_s=5 * limits.mail_poll_seconds)
    assert await heard(rig, 3) == ["Inbox: ", "Inbox: huge", "Inbox: last"]
    cut = {each["payload"]["subject"]: each["payload"]["truncated"] for each in await rig.query(datasets.EVENTS)}
    assert cut == {"huge": True, "": True, "last": False}
    await rig.clock.run_until(lambda: status(rig).available)


async def test_a_mail_that_two_devices_see_is_one_event(house, desk):
    one, other = await house.add("one"), await house.add("other")
    await one.upsert({"r": rule(one)})
    await desk.watch(one)
    await until(lambda: status(other).reason == "It is watched by one, not here.")
    await desk.watch(other, devices=["one", "other"])
    await until(lambda: status(other).available)
    await house.stop(one)
    desk.deliver("hi")
    await until(lambda: other.query(datasets.EVENTS))
    await house.start(one)
    await until(lambda: status(one).available)
    await house.advance(6)
    assert await other.said() == ["Inbox: hi"] and len(await other.query(datasets.EVENTS)) == 1


async def test_of_two_devices_that_claim_at_once_one_wins_and_a_third_is_withdrawn(tmp_path, rig, desk, patient_losers):
    desk.client.create_folder("Taken")
    rigs = [rig, *[await Rig(Home(tmp_path / name), rig.clock).start() for name in "bc"]]
    names = dict(zip(rigs, ("Zoë R_1", "Bo", "Cy"), strict=True))
    try:
        for each, name in names.items():
            await each.upsert({"r": claim_rule(each)})
            await desk.watch(each, folders=["Inbox", "Taken"], claimAs=name, categories=True)
        desk.deliver("help")
        for each in rigs:
            await until(each.approvals)
        await until(lambda: desk.flags() == [{"tickwell:rule:r", "tickwell:awaiting-claim"}])
        await asyncio.gather(*(each.answer() for each in rigs[:2]))
        runs = {each: (await ended(each))[0] for each in rigs}
        [winner], [loser] = [each for each in rigs if await each.said()], [r for r in rigs[:2] if not await r.said()]
        assert await winner.said() == ["Taken: help"]
        assert names[winner] in (await loser.device.engine.load(runs[loser]["id"])).result.value
        assert (runs[rigs[2]]["status"], runs[rigs[2]]["error"]) == ("cancelled", f"It was claimed by {names[winner]}.")
        marks = {
            "tickwell:rule:r",
            "tickwell:done",
            keywords.of_claimer(names[winner]),
            keywords.of_claim_into("Taken"),
        }
        await until(lambda: desk.flags("Taken") == [marks])
        await rig.restart()
        await until(lambda: status(rig).available)
        assert desk.flags() == [] and len(await rig.query(datasets.EVENTS)) == 1
    finally:
        for each in rigs[1:]:
            await each.stop()


async def test_the_server_picks_one_winner_every_time(desk, server, patient_losers):
    desk.client.create_folder("Taken")
    rivals = [Session(server.client(desk.address)) for _ in range(3)]
    for number in range(1, 16):
        desk.deliver(f"m{number}", at=LONG_AGO + number)
        rivals[0].open("Inbox")
        entry_id = rivals[0].fetch(number).entry_id
        tries = [asyncio.to_thread(claim_moves.claim, rival, entry_id, "Inbox", "Taken", "me") for rival in rivals]
        assert sorted(await asyncio.gather(*tries)) == [False, False, True]
    assert len(desk.flags("Taken")) == 15


@pytest.mark.parametrize("is_rival", [True, False])
def test_an_earlier_copy_in_the_claim_folder_wins_only_if_a_claim_made_it(desk, is_rival):
    desk.client.create_folder("Taken")
    for folder in ("INBOX", "Taken"):
        desk.deliver("help", folder)
    session, theirs = Session(desk.client), {keywords.of_claim_into("Taken"), "Claimed:Bo"} if is_rival else set()
    session.open("Taken", to_write=True)
    keywords.change(session, mail := session.fetch(1), [*theirs], [])
    assert claim_moves.claim(session, mail.entry_id, "Inbox", "Taken", "me") != is_rival
    assert desk.flags("Taken") == [theirs] + [{keywords.of_claim_into("Taken"), "Claimed:me"}] * (not is_rival)


@pytest.mark.limit("mail_catch_up_days")
def test_a_device_that_was_long_away_reads_only_the_last_week(desk):
    session, day = Session(desk.client), 86_400
    start = watcher.find_new_mail(session, "Inbox", None, LONG_AGO).end
    for days in (1, 35):
        desk.deliver(f"m{days}", at=LONG_AGO + days * day)
    assert watcher.find_new_mail(session, "Inbox", start, LONG_AGO + 40 * day).uids == [2]


async def test_a_claim_waits_for_weeks_and_outlasts_a_missing_folder(rig, desk):
    await rig.upsert({"r": claim_rule(rig)})
    await desk.watch(rig)
    desk.deliver("help")
    await until(rig.approvals)
    await rig.advance(20 * 86_400)
    await rig.answer()
    [again] = await until(rig.approvals)
    assert "There is no folder 'Taken'" in again["preview"] and again["claim"] and desk.flags() == [set()]
    desk.client.create_folder("Taken")
    await rig.answer()
    assert await heard(rig, 1) == ["Taken: help"]


async def test_an_agent_searches_freely_and_drafts_only_with_approval(rig, desk):
    desk.deliver("earlier", body='Die Tür {5} sagt "nein".')
    args, grants = {"agent": {"rules": "Help.", "draft": True}}, ["llm", f"mail:{desk.address}"]
    fields = {"program": "agent:rule@v1", "args": args, "grants": grants, "autonomy": "autonomous"}
    await rig.upsert({"r": rule(rig, **fields, categories=True)})
    await desk.watch(rig)
    async with provider("openai") as model:
        await model.configure(rig)
        searches = [calls("search_mail", text=text) for text in ("tür {5}", "{5}", 'sagt\r\n"nein"', "absent")]
        model.script(*searches, calls("draft_reply", body="Grüße", mailbox="other@example.com"), says("Done."))
        desk.deliver("door", head="Reply-To: desk@example.org\r\n")
        await until(rig.approvals)
        assert desk.flags("Entwürfe") == [] and "Grüße" in (await rig.answer())["preview"]
        await ended(rig)
    assert desk.address in model.requests[0].system and str(model.requests[-1].messages).count("Die T") == 3
    await until(lambda: desk.flags() == [set(), {"tickwell:rule:r", "tickwell:reply-drafted", "tickwell:done"}])
    assert desk.flags("Entwürfe") == [{"\\Draft", "\\Seen"}]
    draft = email.message_from_bytes(desk.client.fetch([1], ["BODY.PEEK[]"])[1][b"BODY[]"])
    assert (draft["To"], draft["Subject"], draft["In-Reply-To"]) == (
        "desk@example.org",
        "Re: door",
        "<door@example.org>",
    )
    for grant in ([], ["mail:other@example.com"]):
        run = await rig.run(f'effect("mail.search", {{"mailbox": "{desk.address}"}})', grants=grant)
        assert "capability_denied" in run.result.error


async def test_an_imported_agent_claims_then_searches_where_the_mail_came_and_where_it_went(rig, desk):
    desk.client.create_folder("Taken")
    desk.deliver("still-open")
    await desk.watch(rig)
    table = '[triggers.r]\nsource = "outlook"\nevent = "new_mail"\nrules = "Help."\nreply.draft = true\n'
    table += 'claim = true\nclaim_folder = "Taken"\nmatch.folder = '
    assert "no watched folder. They are: Inbox" in str((await load(rig, table + '"^INBOX$"')).warnings)
    assert "folder" not in str((await load(rig, table + '"^Inbox$"')).warnings)
    async with provider("openai") as model:
        await model.configure(rig)
        model.script(calls("search_mail", text="Hello"), calls("search_claimed", text="Hello"))
        model.script(calls("draft_reply", body="Soon."), says("Done."))
        desk.deliver("door")
        await until(rig.approvals)
        preview = f"Claim the mail 'door' from 'ana@example.org' in {desk.address}, and move it from Inbox to Taken."
        assert (await rig.answer())["preview"] == preview
        await until(rig.approvals)
        await rig.answer()
        assert (await ended(rig))[0]["status"] == "ok"
    assert "still-open" in str(model.requests[1].messages[-1]) and "door" in str(model.requests[2].messages[-1])
    assert len(desk.flags("Entwürfe")) == 1


async def test_a_mail_has_one_status_and_made_up_events_touch_nothing(rig, desk):
    desk.client.create_folder("Taken")
    await rig.upsert({"bad": rule(rig, program="none@v1"), "quiet": rule(rig, categories=False)})
    await desk.watch(rig, categories=True)
    desk.deliver("1")
    await until(lambda: desk.flags() == [{"tickwell:rule:bad", "tickwell:failed"}])

    [event] = await rig.query(datasets.EVENTS)
    await rig.upsert({"r": claim_rule(rig)})
    made_up = Event(source="mail", event="new_mail", payload=event["payload"], synthetic=True)
    await rig.act(events.emit, made_up)
    await rig.settle()
    await rig.answer()
    assert (await ended(rig))[0]["status"] == "ok"

    await rig.delete("bad")
    await rig.act(shifts.take_break, shifts.Break.parse({"seconds": 1_800}))
    desk.deliver("2")
    expected = [{"tickwell:rule:bad", "tickwell:failed"}, {"tickwell:rule:r", "tickwell:skipped"}]
    await until(lambda: desk.flags() == expected)
    session = Session(desk.client)
    session.open("Inbox", to_write=True)
    keywords.set_status(session, session.fetch(1), "skipped", [])
    keywords.set_status(session, session.fetch(2), "done", [])
    assert desk.flags() == [expected[0], {"tickwell:rule:r", "tickwell:done"}]


def test_commands_verify_tls_show_no_password_and_no_server_holds_up_a_stop(served, desk, server):
    add, ca = ["mailbox", "add", desk.address.upper(), "--host", "127.0.0.1"], ["--ca-file", server.folder / "cert.pem"]
    body = {"host": "127.0.0.1", "port": server.tls_port, "ca": server.ca, "password": PASSWORD}
    for change, cause in (
        ({"ca": None}, "is not trusted"),
        ({"ca": None, "port": server.port, "tls": "starttls"}, "is not trusted"),
        ({"port": server.port}, "does not speak that TLS"),
        ({"password": "wrong"}, "refused the sign-in"),
        ({"folders": ["Nowhere"]}, "no folder 'Nowhere'"),
    ):
        assert cause in served.http.put(f"/v1/mailboxes/{desk.address}", json=body | change).text
    printed = said(served, *add, "--port", server.port, "--tls", "STARTTLS", *ca, stdin=f"\ufeff{PASSWORD}\r\n")
    printed += str(served.call("PUT", f"/v1/mailboxes/{desk.address}", body))
    printed += said(served, "mailbox") + said(served, "mailbox", "test", desk.address)
    assert "told at once. Claims work" in printed
    wait_for(lambda: any(s["name"] and s["available"] for s in served.call("GET", "/v1/sources")["sources"]))
    desk.deliver("over-tls")
    [event] = wait_for(lambda: served.query(datasets.EVENTS))
    exported = served.http.get("/v1/export").text
    assert event["id"] in exported and PASSWORD not in printed + exported + served.log.read_text()
    assert served.http.get("/v1/mailboxes", headers={"Authorization": "Bearer wrong"}).status_code == 401

    with socket.create_server(("127.0.0.1", 0)) as mute:
        served.call("PUT", "/v1/mailboxes/mute@example.com", body | {"port": mute.getsockname()[1], "check": False})
        with mute.accept()[0]:
            assert "Removed" in said(served, "mailbox", "remove", desk.address)
            served.process.terminate()
            assert served.process.wait(limits.mail_seconds - 2) == 0  # Before the mute server is given up on.


def test_microsofts_sign_in_is_renewed_and_its_end_is_told(served, desk, server):
    with stand_in.microsoft(server.folder) as service:
        where = ["--host", f"127.0.0.1:{server.tls_port}", "--ca-file", server.folder / "cert.pem", "--no-check"]
        done = served.run_cli("mailbox", "add", desk.address, *where, "--microsoft", "app", "--tenant", service.url)
        assert done.returncode == 0 and "enter the code WXYZ" in done.stderr, done.stderr
        wait_for(lambda: any(s["name"] and s["available"] for s in served.call("GET", "/v1/sources")["sources"]))
        assert service.grants == ["device_code", "refresh-1", "refresh-2"]
        service.revoked = True
        assert "It was revoked. Sign in again" in served.http.post(f"/v1/mailboxes/{desk.address}/test").text
    shown = done.stdout + str(served.call("GET", "/v1/mailboxes")) + served.log.read_text()
    assert TOKEN not in shown and "refresh-" not in shown
