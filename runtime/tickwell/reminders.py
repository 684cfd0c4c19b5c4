"""Reminders as people ask for them: set and snooze. The runtime does the date arithmetic."""

import secrets
from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell.device import Device
from tickwell.records import datasets
from tickwell.records.advice import REMIND, REMINDER_CHARS_MAX
from tickwell.records.authority import Caller
from tickwell.records.requests import Id, Upsert, not_blank
from tickwell.times import phrases, zones
from tickwell_spaces import catalog
from tickwell_spaces.errors import BadInput, NotFound, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields


class When(Model):
    when: str
    tz: str | None = None
    """The asker's zone. By default, the device's."""


class Remind(When):
    text: Annotated[str, Field(max_length=REMINDER_CHARS_MAX), AfterValidator(not_blank)]


class Snooze(When):
    id: Id


class Scheduled(Model):
    id: str
    at: int | float
    local: str
    warnings: list[str]


async def remind(device: Device, caller: Caller, space: str, request: Remind) -> Scheduled:
    fields: Fields = {
        "name": " ".join(request.text.split())[:80],
        "kind": "once",
        "program": REMIND,
        "args": {"space": space, "chatId": datasets.general_chat(space), "text": request.text},
    }

    def work(tx: Transaction) -> Scheduled:
        while tx.get(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id := f"remind-{secrets.token_hex(5)}"):
            continue
        return _schedule(tx, device, caller, space, trigger_id, request, fields)

    return await device.store.write(work)


async def snooze(device: Device, caller: Caller, space: str, request: Snooze) -> Scheduled:
    """Give a once a new time, whether it has fired or not."""
    if (number := request.when.strip()).isdecimal() and len(number) < 4:
        raise BadInput("time.unclear", f"{number} could be a length of time or an hour. Write {number}m, or 15:00.")

    def work(tx: Transaction) -> Scheduled:
        catalog.require_space(tx, space)
        if not (record := tx.live(datasets.on_anchor(space, datasets.TRIGGERS), request.id)):
            raise NotFound(
                "trigger.not_found", f"There is no trigger {excerpt(request.id)}. See `tickwell list --all`."
            )
        if record.fields.get("kind") != "once":
            raise BadInput("trigger.not_once", f"{excerpt(request.id)} is not a once, so it cannot be snoozed.")
        return _schedule(tx, device, caller, space, request.id, request, {})

    return await device.store.write(work)


def _schedule(
    tx: Transaction, device: Device, caller: Caller, space: str, trigger_id: str, request: When, fields: Fields
) -> Scheduled:
    zone = zones.zone(request.tz or zones.local_name())
    at = phrases.resolve(request.when, zone, tx.now)
    records = [{"id": trigger_id, "fields": fields | {"spec": {"at": at}, "enabled": True}}]
    upsert = Upsert.parse({"objectId": datasets.anchor(space), "dataset": datasets.TRIGGERS, "records": records})
    reply = device.door.upsert(tx, caller, space, upsert)
    for remark in [*reply.rejections, *(w for w in reply.warnings if w.code == "trigger.invalid_spec")]:
        raise BadInput(remark.code, remark.reason)
    return Scheduled(
        id=trigger_id, at=at, local=zones.spoken(at, zone, tx.now), warnings=[w.reason for w in reply.warnings]
    )
