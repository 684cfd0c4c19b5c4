"""Reminders as people ask for them: set and snooze. The runtime does the date arithmetic."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell import triggers
from tickwell.device import Device
from tickwell.records import datasets, trigger
from tickwell.records.advice import REMIND, REMINDER_CHARS_MAX
from tickwell.records.authority import Caller
from tickwell.records.requests import not_blank
from tickwell.times import phrases, zones
from tickwell.triggers import Placement, Scheduled, When, Which
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields


class Remind(When, Placement):
    text: Annotated[str, Field(max_length=REMINDER_CHARS_MAX), AfterValidator(not_blank)]


class Snooze(When, Which):
    pass


async def remind(device: Device, caller: Caller, space: str, request: Remind) -> Scheduled:
    """Late beats lost for a recurring reminder too, so it catches up."""

    def work(tx: Transaction) -> Scheduled:
        fields = triggers.timing(request, tx.now) | request.placed(tx)
        fields |= {"name": " ".join(request.text.split())[:80], "program": REMIND}
        fields["args"] = {"space": space, "chatId": datasets.general_chat(space), "text": request.text}
        fields |= {"catchUp": True} if fields["kind"] == "cron" else {}
        return triggers.arm(tx, device, caller, space, triggers.fresh_id(tx, space, "remind"), request, fields)

    return await device.store.write(work)


async def snooze(device: Device, caller: Caller, space: str, request: Snooze) -> Scheduled:
    """Give a once a new time, whether it has fired or not."""
    triggers.refuse_bare_number(request.when)

    def work(tx: Transaction) -> Scheduled:
        if not trigger.is_once(triggers.existing(tx, space, request.id)):
            advice = "Set a reminder of its own, or see `tickwell pause`."
            raise BadInput(
                "trigger.not_once", f"{excerpt(request.id)} is not a once, so it cannot be snoozed. {advice}"
            )
        fields: Fields = {"spec": {"at": phrases.resolve(request.when, zones.zone(request.zone_name), tx.now)}}
        return triggers.arm(tx, device, caller, space, request.id, request, fields)

    return await device.store.write(work)
