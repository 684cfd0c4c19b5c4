"""Reminders as people ask for them: set and snooze. The runtime does the date arithmetic."""

import secrets
from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell import devices, limits
from tickwell.device import Device
from tickwell.records import datasets, fleet
from tickwell.records.advice import REMIND, REMINDER_CHARS_MAX
from tickwell.records.authority import Caller
from tickwell.records.requests import Id, Upsert, not_blank
from tickwell.times import phrases, zones
from tickwell_spaces import catalog
from tickwell_spaces.errors import BadInput, NotFound, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields


class When(Model):
    when: str
    tz: str | None = None
    """The asker's zone. By default, the device's."""


class Placement(Model):
    on: Id | None = None
    """A device's name or id, `any:GROUP` or `all:GROUP`."""
    failover: Annotated[list[Id], Field(max_length=limits.devices_max)] | None = None
    """The devices that step in, in order, while the owner is away."""

    def as_fields(self, tx: Transaction) -> Fields:
        known = fleet.load(tx)
        fields: Fields = {"owner": devices.owner(known, self.on)} if self.on else {}
        if self.failover is not None:
            fields["failover"] = [devices.find(known, which) for which in self.failover] or None
        return fields


class Pin(Placement):
    id: Id


class Remind(When, Placement):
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
        return _schedule(tx, device, caller, space, trigger_id, request, fields | request.as_fields(tx))

    return await device.store.write(work)


async def snooze(device: Device, caller: Caller, space: str, request: Snooze) -> Scheduled:
    """Give a once a new time, whether it has fired or not."""
    if (number := request.when.strip()).isdecimal() and len(number) < 4:
        raise BadInput("time.unclear", f"{number} could be a length of time or an hour. Write {number}m, or 15:00.")

    def work(tx: Transaction) -> Scheduled:
        if _existing(tx, space, request.id).fields.get("kind") != "once":
            raise BadInput("trigger.not_once", f"{excerpt(request.id)} is not a once, so it cannot be snoozed.")
        return _schedule(tx, device, caller, space, request.id, request, {})

    return await device.store.write(work)


async def pin(device: Device, caller: Caller, space: str, request: Pin) -> list[str]:
    """Choose which devices fire a trigger. Gives any warnings."""

    def work(tx: Transaction) -> list[str]:
        return _write(tx, device, caller, space, _existing(tx, space, request.id).id, request.as_fields(tx))

    return await device.store.write(work)


def _existing(tx: Transaction, space: str, trigger_id: str) -> Record:
    catalog.require_space(tx, space)
    if record := tx.live(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id):
        return record
    raise NotFound("trigger.not_found", f"There is no trigger {excerpt(trigger_id)}. See `tickwell list --all`.")


def _schedule(
    tx: Transaction, device: Device, caller: Caller, space: str, trigger_id: str, request: When, fields: Fields
) -> Scheduled:
    zone = zones.zone(request.tz or zones.local_name())
    at = phrases.resolve(request.when, zone, tx.now)
    warnings = _write(tx, device, caller, space, trigger_id, fields | {"spec": {"at": at}, "enabled": True})
    return Scheduled(id=trigger_id, at=at, local=zones.spoken(at, zone, tx.now), warnings=warnings)


def _write(tx: Transaction, device: Device, caller: Caller, space: str, trigger_id: str, fields: Fields) -> list[str]:
    """Unlike a raw upsert, this refuses a definition that cannot fire."""
    records = [{"id": trigger_id, "fields": fields}]
    upsert = Upsert.parse({"objectId": datasets.anchor(space), "dataset": datasets.TRIGGERS, "records": records})
    reply = device.door.upsert(tx, caller, space, upsert)
    for remark in [*reply.rejections, *(w for w in reply.warnings if w.code == "trigger.invalid_spec")]:
        raise BadInput(remark.code, remark.reason)
    return [warning.reason for warning in reply.warnings]
