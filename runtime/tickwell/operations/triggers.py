"""Look after a trigger that exists: pin, pause, run now, mark a failure."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tickwell import limits
from tickwell.operations.context import CANNOT_FIRE, Context, Which
from tickwell.operations.scheduling import Placement
from tickwell.records import datasets, fleet
from tickwell.records.triggers import permissions, status, trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.records.triggers.kinds import Manual, RecordEvent, SourceEvent
from tickwell.records.triggers.owner_warnings import OwnerWarnings
from tickwell.runs import gate
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput, TooLarge, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.values import Fields


class Pin(Which, Placement):
    pass


class RunNow(Which):
    values: dict[str, Any] | None = None
    """For a manual trigger's parameters."""
    event: dict[str, Any] | None = None
    """A made-up payload, for an event trigger. It need not match."""


class Mark(Which):
    state: Literal["claimed", "dealt_with", "released"]
    note: Annotated[str, Field(max_length=1_000)] = ""
    by: Annotated[str, Field(max_length=100)] = ""
    """By default, the device's name."""


class Requested(Model):
    id: str
    """The run's record will have this as `eventId`."""
    warnings: list[str]


def pin(context: Context, request: Pin) -> list[str]:
    """Choose which devices fire a trigger. Gives any warnings."""
    return context.write(context.existing(request.id).id, request.placed(context.tx))


def pause(context: Context, request: Which) -> list[str]:
    """Gives any warnings."""
    record = context.existing(request.id)
    if trigger.is_spent(record) and status.view(record).get("lastStatus") != "retrying":
        raise _spent(request.id)
    return context.write(request.id, {"enabled": False})


def resume(context: Context, request: Which) -> list[str]:
    """This also resets the breaker. Gives any warnings."""
    if trigger.is_spent(context.existing(request.id)):
        raise _spent(request.id)
    return context.write(request.id, {"enabled": True}, CANNOT_FIRE)


def run_now(context: Context, request: RunNow, request_id: str | None = None) -> Requested:
    """Ask the owner for one run, paused or not. The schedule is left as it is, and a once is not consumed.

    Automation may start only a manual trigger. A request id that has been used asks for nothing more.
    """
    tx, caller, record = context.tx, context.caller, context.existing(request.id)
    if isinstance(defined := trigger.definition(record), Invalid):
        raise BadInput("trigger.invalid_spec", defined.cause)
    if caller.trigger is not None:
        permissions.admit_start(tx, caller, record.id, isinstance(defined.when, Manual) and defined.action.enabled)
    permissions.require_authority(caller, record.id, record.fields)
    caller.require_autonomy(gate.once_started(defined.action.autonomy), f"Starting {excerpt(record.id)}")
    if values.size([request.values, request.event]) > limits.fact_bytes_max:
        raise TooLarge("trigger.values_too_large", f"The values are over {limits.fact_bytes_max:,} bytes.")
    if request.event is not None and not isinstance(defined.when, RecordEvent | SourceEvent):
        raise BadInput("trigger.wrong_values", "Only an event trigger takes an event.")
    defined.arguments(request.event, request.values)
    requests, request_id = datasets.on_anchor(context.space, datasets.RUN_REQUESTS), request_id or _fresh(tx.now)
    if not tx.get(requests, request_id):
        fields: Fields = {"ts": tx.now, "triggerId": record.id, ORIGIN: caller.origin}
        tx.set(requests, request_id, fields | request.model_dump(exclude={"id"}, exclude_none=True))
        context.audit("trigger.run_now", [record.id])
    notice = OwnerWarnings(tx, context.writer.presence).notice(defined.action.owner, tuple(defined.action.failover))
    return Requested(id=request_id, warnings=[notice[1]] if notice else [])


def mark(context: Context, request: Mark) -> list[str]:
    """Say who is dealing with a failing trigger. Gives any warnings."""
    tx, record = context.tx, context.existing(request.id)
    shown, by = status.view(record), request.by.strip() or fleet.load(tx).name(context.writer.presence.me)
    held = shown.get("handling")
    if request.state == "released" and not held:
        raise BadInput(
            "trigger.not_marked", f"Nobody has claimed {excerpt(record.id)}, so there is nothing to release."
        )
    if request.state != "released" and not status.is_failing(shown):
        raise BadInput("trigger.not_failing", f"{excerpt(record.id)} is not failing, so there is nothing to mark.")
    if request.state == "dealt_with" and not request.note.strip():
        raise BadInput("request.invalid", "Say what was done, in a note.")
    new: Fields = {"state": request.state, "by": by, "note": request.note, "at": tx.now}
    new |= {"staleAt": tx.now + limits.claim_seconds} if request.state == "claimed" else {}
    kept = None if request.state == "released" else new
    tx.put(context.triggers, trigger.with_handling(record, kept, status.latest(record), tx.stamp(record)))
    context.audit(f"failure.{request.state}", [record.id], {"by": by, "note": request.note})
    taken_over = isinstance(held, dict) and held["state"] == "claimed" and held["by"] != by
    return [f"{held['by']} had claimed it."] if taken_over and isinstance(held, dict) else []


def _fresh(now: float) -> str:
    return ids.dated(now, ids.fresh())


def _spent(trigger_id: str) -> BadInput:
    return BadInput("trigger.spent", f"{excerpt(trigger_id)} has already fired. `tickwell snooze` sets it again.")
