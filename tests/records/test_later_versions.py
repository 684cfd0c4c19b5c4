"""Records as a later version might write them, arriving by sync."""

from dataclasses import asdict

import pytest

from tests.scheduler.test_rules import rule
from tickwell.features.calendar import calendars
from tickwell.features.http import secrets
from tickwell.features.llm import model
from tickwell.features.mail import mailboxes
from tickwell.operations import shifts
from tickwell.records import datasets, rota, settings
from tickwell.records.rota import Conditions
from tickwell.runs.work import ledger
from tickwell_spaces import ids, rows, values
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import ACCOUNT, Dataset, Record
from tickwell_spaces.sync import delta

MAILBOX = mailboxes.Mailbox("a@example.com", "1", "127.0.0.1", 993, "implicit", "a", ["INBOX"], [], password="p")
CALENDAR = calendars.Calendar("/work.ics", [], 600.0, "UTC")
MODEL = model.Setting("openai", "small")
SECRET = secrets.Secret.parse({"value": "v", "hosts": ["example.com"]})
HOURS = {"start": "07:00", "end": "17:00"}


async def arrive(rig, dataset, record_id, fields):
    """As a delta from another device, which had seen the record as it is here."""
    dataset = datasets.on_anchor(rig.space, dataset) if isinstance(dataset, str) else dataset

    def work(tx):
        ours, mark = tx.get(dataset, record_id) or Record(record_id), delta.mark_of(tx, "later")
        stamps = {name: ours.stamps[name] + "1" if name in ours.stamps else tx.stamp(ours) for name in fields}
        state = (0, record_id, 7, mark.seq + 1, None, rows.group_stamps(stamps), values.dump(fields))
        assert delta.apply(tx, "later", delta.Delta(mark, delta.Mark(7, mark.seq + 1), {}, [dataset], [state], None))

    await rig.device.store.write(work)


async def fields_of(rig, name, record_id):
    return (await rig.device.store.read(lambda s: s.get(datasets.on_anchor(rig.space, name), record_id))).fields


async def refused(change):
    with pytest.raises(Refusal) as refusal:
        await change
    return refusal.value.code == "record.newer_version"


async def test_an_account_setting_is_read_as_far_as_it_is_known_and_never_written_over(rig):
    store = rig.device.store
    cases = [
        ("mailboxes", ids.derive("mailbox", MAILBOX.address), "$setting", asdict(MAILBOX), {"tls": "quic"},
         mailboxes.load, [MAILBOX], lambda tx: mailboxes.store(tx, MAILBOX)),
        ("calendars", "work", "$calendar", asdict(CALENDAR), {"lead_s": "auto"},
         calendars.load, {"work": CALENDAR}, lambda tx: calendars.put(tx, "work", CALENDAR)),
        ("models", "default", "$setting", asdict(MODEL), {"provider": "another"},
         model.load, MODEL, lambda tx: model.store(tx, MODEL)),
        ("secrets", "key", "$secret", SECRET.model_dump(), {"hosts": ["*.example.com"]},
         secrets.load, {"key": SECRET}, lambda tx: secrets.put(tx, "key", SECRET)),
    ]  # fmt: skip
    for name, record_id, field, known, new_value, load, loaded, replace in cases:
        await store.write(replace)
        await store.write(replace)
        await arrive(rig, Dataset(ACCOUNT, "", name), record_id, {field: known | {"proxy": "p"}})
        assert await store.read(load) == loaded and await refused(store.write(replace))
        await arrive(rig, Dataset(ACCOUNT, "", name), record_id, {field: known | new_value})
        assert not await store.read(load) and await refused(store.write(replace))
    assert await refused(store.write(model.clear))
    assert await refused(store.write(lambda tx: secrets.remove(tx, "key")))


async def test_a_rota_keeps_what_is_unknown_and_is_closed_if_it_cannot_be_read(rig):
    def change(**changes):
        return rig.act(shifts.change_rota, changes)

    async def closed():
        return rota.Gate(await rig.device.store.read(lambda s: rota.load(s, rig.space)), Conditions()).closed(
            rig.clock.wall
        )

    later = {"holidays": ["12-25"], "days": {"wed": HOURS | {"lunch": "12:00"}}}
    await arrive(rig, datasets.ROTA, "rota", later)
    await change(enabled=True)
    assert await closed() is None and await fields_of(rig, datasets.ROTA, "rota") == later | {"enabled": True}
    assert await refused(change(days={"mon": HOURS}))
    with pytest.raises(Refusal, match="unknown key 'holidays'"):
        await change(holidays=[])
    await arrive(rig, datasets.ROTA, "rota", {"source": "pager"})
    assert "newer tickwell" in await closed() and await refused(change(source="grid"))
    await change(enabled=False)
    assert await closed() is None and (await fields_of(rig, datasets.ROTA, "rota"))["source"] == "pager"


async def test_nothing_expires_by_a_setting_that_cannot_be_read(rig):
    await arrive(rig, datasets.SETTINGS, "space", {"keepRunsS": "forever", "keepEventsS": 7200, "keepMailS": 1})
    found = await rig.device.store.read(lambda s: settings.of_space(s, rig.space))
    assert found.keep_runs_s > 99 * 365 * 86_400 and found.keep_events_s == 7200 and found.answer_chat
    assert await refused(rig.device.store.write(lambda tx: settings.change(tx, rig.space, {"keepRunsS": 7200})))


async def test_a_trigger_fires_and_keeps_what_was_added_to_it(rig):
    await rig.upsert({"t": rig.reminder("hi", 0, kind="cron", spec={"every_s": 60})})
    await rig.advance(60)
    old = await fields_of(rig, datasets.TRIGGERS, "t")
    later = {"$rollup": [*old["$rollup"], "cost"], "$baton": ["gone", "", "", "lease"], "priority": 1, "$later": 2}
    await arrive(rig, datasets.TRIGGERS, "t", later)
    await rig.upsert({"t": {"name": "edited"}})
    await rig.advance(60)
    new = await fields_of(rig, datasets.TRIGGERS, "t")
    assert await rig.statuses("t") == ["ok", "ok"] and (await rig.trigger("t"))["runCount"] == 2
    assert (new["$rollup"][-1], new["priority"], new["$later"]) == ("cost", 1, 2)
    assert new["$baton"] == [rig.peer, "", "", "lease"]


async def test_work_runs_with_an_unknown_key_and_not_with_an_unknown_value(rig):
    def fact(work_id, kind, data):
        new = {
            "workId": work_id,
            "kind": kind,
            "data": data,
            "terminal": kind != ledger.REQUESTED,
            "ts": rig.clock.wall,
        }
        return arrive(rig, datasets.LEDGER, work_id + ".end" * new["terminal"], {"$fact": new | {"cost": 1}})

    def state(work_id):
        return rig.device.store.read(lambda s: ledger.fold(s, rig.space, work_id))

    source = (
        "def parse_intent(i):\n    return i\ndef acquire(i, ctx):\n    return i\ndef commit(got, tx):\n    return 1\n"
    )
    await rig.deploy("job@v1", source)
    request = {"program": "job@v1", "intent": {}, "owner": rig.peer, "grants": []}
    await fact("a", ledger.REQUESTED, request | {"priority": 1})
    await fact("b", ledger.REQUESTED, request | {"autonomy": "two_people"})
    await fact("c", ledger.REQUESTED, request | {"owner": "another"})
    await fact("c", "work.expired", None)
    await rig.settle()
    assert [run["workId"] for run in await rig.query(datasets.OTHER_RUNS)] == ["a"]
    assert (await state("a")).status == "completed"
    assert (await state("c")).status == "failed" and "work.expired" in (await state("c")).error


async def test_an_unknown_answer_approves_nothing(rig):
    await rig.run('c.upsert_record(space, anchor, "notes", "a", {"n": 1})', autonomy="confirm")
    [asked] = await rig.approvals()
    await arrive(rig, datasets.APPROVALS, asked["id"], {"$answer:later": "approve_in_part"})
    await rig.settle()
    assert [run["status"] for run in await rig.query(datasets.OTHER_RUNS)] == ["denied"]


async def test_odd_records_stop_neither_sync_nor_the_scheduler(rig, caplog):
    await rig.upsert({"odd": rig.reminder("odd", 5), "fine": rig.reminder("fine", 5), "rule": rule(rig)})
    names = [datasets.TRIGGERS, datasets.TRIGGER_RUNS, datasets.LEDGER, datasets.APPROVALS, datasets.PROGRAMS]
    for name in [*names, datasets.EVENTS, datasets.RUN_REQUESTS]:
        await arrive(rig, name, "new", {"ts": "now", "claim": "c", "triggerId": {}, "$rollup": 1, "matched": 1})
    chat = Dataset(rig.space, rig.chat, "chat_messages")
    await arrive(rig, chat, "photo", {"image": "i", "createdAt": values.date(rig.clock.wall)})
    await arrive(rig, datasets.EVENTS, "no payload", {"ts": rig.clock.wall, "matched": ["rule"]})
    await arrive(rig, datasets.TRIGGERS, "odd", {"$baton": {"holder": rig.peer}})
    await rig.advance(5)
    assert await rig.statuses("fine") == ["ok"] and await rig.statuses("odd") == await rig.statuses("rule") == []
    assert "set aside" in caplog.text and "$rollup" in await fields_of(rig, datasets.LEDGER, "new")
    await rig.device.store.write(lambda tx: [tx.render_again(datasets.on_anchor(rig.space, name)) for name in names])
    await rig.upsert({"next": rig.reminder("next", 5)})
    await rig.restart()
    await rig.advance(5)
    assert await rig.statuses("next") == ["ok"]
