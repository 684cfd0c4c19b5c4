"""Reminders as people ask for them: set, snooze and tidy away. The runtime does the date arithmetic."""

import secrets
from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.device import Device
from tickwell.records import datasets, trigger
from tickwell.records.authority import Caller
from tickwell.records.requests import Delete, Id, Upsert, not_blank
from tickwell.runs.states import STATES, has_ended
from tickwell.times import phrases, zones
from tickwell_spaces import catalog
from tickwell_spaces.errors import BadInput, NotFound, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.query import Query
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_PRUNE_BATCH = 200


class When(Model):
    when: str
    tz: str | None = None
    """The asker's zone. By default, the device's."""


class Remind(When):
    # The message that carries it must fit in a chat.
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max - 100), AfterValidator(not_blank)]


class Snooze(When):
    id: Id


class Prune(Model):
    older_than_s: Annotated[float, Field(ge=0)] = 0
    dry_run: bool = False


class Scheduled(Model):
    id: str
    at: int | float
    local: str
    warnings: list[str]


async def remind(device: Device, caller: Caller, space: str, request: Remind) -> Scheduled:
    fields: Fields = {
        "name": " ".join(request.text.split())[:80],
        "kind": "once",
        "program": "agent:remind@v1",
        "args": {"space": space, "chatId": datasets.general_chat(space), "text": request.text},
    }

    def work(tx: Transaction) -> Scheduled:
        while tx.get(datasets.on_anchor(space, datasets.TRIGGERS), trigger_id := f"remind-{secrets.token_hex(5)}"):
            continue
        return _schedule(tx, device, caller, space, trigger_id, request, fields)

    return await device.store.write(work)


async def snooze(device: Device, caller: Caller, space: str, request: Snooze) -> Scheduled:
    """Give a once a new time, whether it has fired or not."""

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


async def prune(device: Device, caller: Caller, space: str, request: Prune) -> list[str]:
    """Delete spent once triggers, with their runs and journals. Their chat messages stay. Gives their ids."""
    await device.store.read(lambda snapshot: catalog.require_space(snapshot, space))
    triggers, runs = (datasets.on_anchor(space, name) for name in (datasets.TRIGGERS, datasets.TRIGGER_RUNS))
    waiting = [status for status in STATES if not has_ended(status)]
    spent = {
        "kind": "once",
        "lastRunAt": {"$lte": device.clock.now() - request.older_than_s},
        "lastStatus": {"$nin": waiting},
    }
    found = [hit.id for hit in (await device.store.query(triggers, Query(filter=spent, projection={"id": 1}))).hits]
    if request.dry_run:
        return found

    async def prune_some(candidates: list[str]) -> list[str]:
        ended = Query(
            filter={"triggerId": {"$in": candidates}, "status": {"$nin": waiting}}, projection={"triggerId": 1}
        )
        receipts = (await device.store.query(runs, ended)).records

        def work(tx: Transaction) -> list[str]:
            # One that was snoozed since the query is live again, and stays.
            doomed = [each for each in candidates if (record := tx.live(triggers, each)) and trigger.is_spent(record)]
            delete = Delete.parse({"objectId": triggers.object_id, "dataset": triggers.name, "recordIds": doomed})
            device.door.delete(tx, caller, space, delete)
            for receipt in receipts:
                if receipt["triggerId"] in doomed:
                    tx.delete(runs, str(receipt["id"]))
            return doomed

        return await device.store.write(work)

    return [each for i in range(0, len(found), _PRUNE_BATCH) for each in await prune_some(found[i : i + _PRUNE_BATCH])]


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
