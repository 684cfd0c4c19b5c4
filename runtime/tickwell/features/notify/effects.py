"""Sends a text to one of the account's targets: the host side of deliver@v1."""

import asyncio
import math
from weakref import WeakValueDictionary

from tickwell import limits
from tickwell.features.notify import dispatch, services, targets
from tickwell.features.notify.dispatch import Reminder, Send
from tickwell.features.notify.pacer import Pacer
from tickwell.features.notify.phone import ntfy, sending
from tickwell.operations.context import Services
from tickwell.records import occurrences
from tickwell.records.authority import Caller, Origin, denied
from tickwell.records.requests import Id
from tickwell.runs.effect import Call, Effect, Input, Outside, Read
from tickwell_spaces import values
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.record import Dataset
from tickwell_spaces.snapshot import Snapshot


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
        return values.dump(await dispatch.deliver(device, call.spec.space, target, request))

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


def _is_delivery(call: Call) -> bool:
    return call.spec.is_work and call.spec.program == targets.DELIVERER


def _source(snapshot: Snapshot, space: str, about: About) -> str:
    """Returns what brought a record about: the trigger, with all that descends from it, or else the run."""
    record = snapshot.live(Dataset(space, about.object_id, about.dataset), about.id)
    origin = Origin.of(record) if record else Origin()
    marks = (origin.chain, origin.trigger, record and record.fields.get("triggerId"), origin.run)
    return str(next(filter(None, marks), about.id))
