"""Sends a text to one of the account's targets: the host side of deliver@v1."""

import asyncio
import math
import re
from typing import Annotated
from weakref import WeakValueDictionary

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.features.notify import services, targets
from tickwell.features.notify.pacer import Pacer
from tickwell.features.notify.phone import cards, ntfy, sending
from tickwell.features.notify.targets import Target
from tickwell.operations.context import Services
from tickwell.records import datasets, occurrences
from tickwell.records.authority import Caller, Origin, denied
from tickwell.records.requests import Id, not_blank
from tickwell.records.triggers import trigger
from tickwell.records.triggers.definition import Definition
from tickwell.records.triggers.reminder import Priority
from tickwell.runs.effect import Call, Effect, Input, Outside, Read
from tickwell_spaces import values
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.record import Dataset
from tickwell_spaces.snapshot import Snapshot

_SAYS_WHEN_DUE = re.compile(r"was due [^()]*\)$")
_LATE_MAX_S = 366 * 86_400
"""An earlier time, such as 0, only meant "now"."""


class Reminder(Input):
    trigger: Id
    due_at: float
    nags: int


class Send(Input):
    target: Id
    title: Annotated[str, Field(max_length=limits.id_chars_max)] = ""
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max), AfterValidator(not_blank)]
    priority: Priority | None = None
    reminder: Reminder | None = None
    approval: Id | None = None
    is_reply: bool = False
    """These three say what a delivery tells of. A program that sends directly cannot have buttons made."""

    def grants_needed(self, caller: Caller) -> list[str]:
        return ["notify"]


class Withdraw(Input):
    target: Id
    sequence: Id
    reminder: Reminder | None = None

    def grants_needed(self, caller: Caller) -> list[str]:
        return ["notify"]


class About(Input):
    object_id: Id
    dataset: Id
    id: Id


class Pace(Input):
    target: Id
    about: About | None = None

    def grants_needed(self, caller: Caller) -> list[str]:
        return ["notify"]


def effects(device: Services) -> dict[str, Effect]:
    store, clock = device.store, device.clock
    pacer, rooms = Pacer(), WeakValueDictionary[str, asyncio.Semaphore]()

    def room(call: Call, request: Send | Withdraw) -> asyncio.Semaphore:
        """Returns the semaphore that a send waits for.

        Each target's deliveries have their own, and programs that send directly share one more.
        """
        name = request.target if _is_delivery(call) else ""
        return rooms.setdefault(name, asyncio.Semaphore(limits.notify_sends_max))

    async def pace(call: Call, request: Pace) -> str:
        """Returns the seconds until this delivery may be sent."""
        about, space = request.about, call.spec.space
        source = about and (about.dataset, await store.read(lambda snapshot: _source(snapshot, space, about)))
        wait_s = pacer.wait_s((request.target, call.caller.chain or source), clock.monotonic(), call.spec.key)
        return values.dump(math.ceil(wait_s))

    async def send(call: Call, request: Send) -> str:
        target = await store.read(lambda snapshot: targets.find(snapshot, request.target))
        if not _is_delivery(call):  # A delivery has already been paced.
            source = call.caller.chain or call.caller.trigger or call.spec.key
            if wait_s := pacer.wait_s((target.id, source), clock.monotonic(), None):
                message = f"Too many at once, so this was not sent. Try again in {math.ceil(wait_s)} s."
                raise Unavailable("notify.too_fast", message)
            await services.send(target, request.title, request.text, request.priority)
            return "null"
        return values.dump(await _deliver(device, call.spec.space, target, request))

    async def withdraw(call: Call, request: Withdraw) -> str:
        if not _is_delivery(call):
            raise denied("Only a delivery can withdraw a notice.")
        if phone := (await store.read(lambda snapshot: targets.find(snapshot, request.target))).phone:
            await ntfy.withdraw(phone, request.sequence)
            if (about := request.reminder) and about.nags:
                ref = occurrences.Ref(call.spec.space, about.trigger, about.due_at)
                await sending.withdraw_earlier(phone, ref, about.nags)
        return "null"

    return {
        "notify.send": Outside(Send, send, harmless=True, room=room),
        "notify.turn": Read(Pace, pace),
        "notify.withdraw": Outside(Withdraw, withdraw, harmless=True, room=room),
    }


async def _deliver(device: Services, space: str, target: Target, request: Send) -> str | None:
    """Sends a delivery's notice. Returns why not, if there is no longer a need."""
    said = cards.Words(request.title, request.text, request.priority)
    if about := request.reminder:
        ref, now = occurrences.Ref(space, about.trigger, about.due_at), device.clock.now()
        state = await device.store.read(lambda snapshot: occurrences.get(snapshot, ref))
        if state.is_answered:
            return "It had been answered."
        if about.nags and (why := await device.store.read(lambda s: _why_stale(s, state, about.nags, now))):
            return why
        if limits.late_seconds < now - ref.at < _LATE_MAX_S and not (target.nudge or _SAYS_WHEN_DUE.search(said.text)):
            said = said._replace(text=said.text + await device.store.read(lambda s: _lateness(s, ref, now)))
        if target.phone:
            return await sending.remind(target, target.phone, state, about.nags, said, now)
    if not (phone := target.phone):
        await services.send(target, *said)
    elif approval_id := request.approval:
        card = await device.store.read(lambda s: cards.of_approval(s, target, phone, space, approval_id, said))
        if not card:
            return "It had been answered."
        await ntfy.publish(phone, card)
    else:
        await ntfy.publish(
            phone, cards.of_reply(phone, said.text) if request.is_reply else cards.plain(target, phone, said)
        )
    return None


def _why_stale(snapshot: Snapshot, state: occurrences.State, nags: int, now: float) -> str | None:
    """Returns why a nag that has waited for its service is no longer worth sending, if it is not."""
    ref = state.ref
    if not snapshot.live(datasets.on_anchor(ref.space, datasets.TRIGGERS), ref.trigger):
        return "Its reminder was cancelled."
    return (
        "A later notice took its place." if state.nags > nags or occurrences.was_overtaken(snapshot, ref, now) else None
    )


def _lateness(snapshot: Snapshot, ref: occurrences.Ref, now: float) -> str:
    """Returns what to add to a reminder that fired on time, if its notice is late."""
    record = snapshot.live(datasets.on_anchor(ref.space, datasets.TRIGGERS), ref.trigger)
    if not record or not isinstance(defined := trigger.definition(record), Definition):
        return ""
    is_late = now - ref.at > limits.late_seconds + (defined.action.jitter_s or 0)
    return f" ({occurrences.was_due(snapshot, ref, record)})" if is_late else ""


def _is_delivery(call: Call) -> bool:
    return call.spec.is_work and call.spec.program == targets.DELIVERER


def _source(snapshot: Snapshot, space: str, about: About) -> str:
    """Returns what brought a record about: the trigger, with all that descends from it, or else the run."""
    record = snapshot.live(Dataset(space, about.object_id, about.dataset), about.id)
    origin = Origin.of(record) if record else Origin()
    marks = (origin.chain, origin.trigger, record and record.fields.get("triggerId"), origin.run)
    return str(next(filter(None, marks), about.id))
