"""Triggers as people work with them: schedule, pin, pause, run now, mark a failure. What cannot fire is refused."""

import secrets
from typing import Annotated, Any, Literal, cast

from pydantic import Field

from tickwell import devices, limits
from tickwell.device import Device
from tickwell.records import datasets, fleet, permissions, standing, trigger
from tickwell.records.advice import NO_TIME_LEFT
from tickwell.records.authority import Caller, Grants
from tickwell.records.definition import Invalid, Limits, ProgramSpec, Retry
from tickwell.records.kinds import Once
from tickwell.records.requests import Id, Upsert
from tickwell.records.settings import Grace, Seconds
from tickwell.records.whereabouts import Whereabouts
from tickwell.times import durations, phrases, recurring, zones
from tickwell_spaces import catalog, ids
from tickwell_spaces.errors import BadInput, NotFound, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_READ_BACK = 3
_CANNOT_FIRE = ("trigger.invalid_spec", "trigger.never_fires")


class Which(Model):
    id: Id


class When(Model):
    when: str
    tz: str | None = None
    """The asker's zone. By default, the device's."""

    @property
    def zone_name(self) -> str:
        return zones.canonical(self.tz or zones.local_name())


class Placement(Model):
    on: Id | None = None
    """A device's name or id, `any:GROUP` or `all:GROUP`."""
    failover: Annotated[list[Id], Field(max_length=limits.devices_max)] | None = None
    """The devices that step in, in order, while the owner is away."""

    def placed(self, tx: Transaction) -> Fields:
        known = fleet.load(tx)
        fields: Fields = {"owner": devices.owner(known, self.on)} if self.on else {}
        if self.failover is not None:
            fields["failover"] = [devices.find(known, which) for which in self.failover] or None
        return fields


class Pin(Which, Placement):
    pass


class Terms(Model):
    """Stored as the trigger's fields of the same names."""

    program: ProgramSpec
    args: Any = None
    name: Id | None = None
    grants: Grants | None = None
    limits: Limits | None = None
    retry: Retry | None = None
    overlap: Literal["skip", "queue", "allow"] | None = None
    catch_up: bool | None = None
    catch_up_window_s: Seconds | None = None
    grace_s: Grace | None = None
    jitter_s: Seconds | None = None
    max_runs: Annotated[int, Field(ge=1)] | None = None


class Schedule(When, Placement, Terms):
    id: Id | None = None
    """An id that exists has its trigger replaced."""
    until: str | None = None
    """A phrase for one time."""


class Mark(Which):
    state: Literal["claimed", "dealt_with", "released"]
    note: Annotated[str, Field(max_length=1_000)] = ""
    by: Annotated[str, Field(max_length=100)] = ""
    """By default, the device's name."""


class Scheduled(Model):
    id: str
    at: int | float
    local: str
    next: list[str]
    """The first few times, as `local` words them."""
    warnings: list[str]


class Requested(Model):
    id: str
    """The run's record will have this as `eventId`."""
    warnings: list[str]


async def schedule(device: Device, caller: Caller, space: str, request: Schedule) -> Scheduled:
    """`when` is a recurring phrase, cron, a length of time for an interval, or a phrase for one time."""
    refuse_bare_number(request.when)

    def work(tx: Transaction) -> Scheduled:
        given = request.model_dump(include=set(Terms.model_fields), exclude_unset=True)
        fields: Fields = {field.alias or name: None for name, field in Terms.model_fields.items()} | given
        try:
            fields["until"] = request.until and phrases.resolve(request.until, zones.zone(request.zone_name), tx.now)
        except BadInput as refusal:
            raise BadInput(refusal.code, f"until: {refusal.message}") from None
        when = request.model_copy(update={"when": f"every {request.when}"}) if _is_length(request.when) else request
        trigger_id = request.id or fresh_id(tx, space, request.program.removeprefix("agent:").partition("@")[0])
        fields |= timing(when, tx.now) | request.placed(tx)
        return arm(tx, device, caller, space, trigger_id, request, fields, refuse=("program.not_found",))

    return await device.store.write(work)


async def pin(device: Device, caller: Caller, space: str, request: Pin) -> list[str]:
    """Choose which devices fire a trigger. Gives any warnings."""

    def work(tx: Transaction) -> list[str]:
        return _write(tx, device, caller, space, existing(tx, space, request.id).id, request.placed(tx))

    return await device.store.write(work)


async def switch(device: Device, caller: Caller, space: str, request: Which, on: bool) -> list[str]:
    """Pause or resume. Resuming also resets the breaker. Gives any warnings."""

    def work(tx: Transaction) -> list[str]:
        record = existing(tx, space, request.id)
        if trigger.is_spent(record) and (on or standing.view(record).get("lastStatus") != "retrying"):
            raise BadInput(
                "trigger.spent", f"{excerpt(request.id)} has already fired. `tickwell snooze` sets it again."
            )
        return _write(tx, device, caller, space, request.id, {"enabled": on}, _CANNOT_FIRE if on else ())

    return await device.store.write(work)


async def run_now(device: Device, caller: Caller, space: str, request: Which) -> Requested:
    """Ask the owner for one run, paused or not. The schedule is left as it is, and a once is not consumed."""

    def work(tx: Transaction) -> Requested:
        record = existing(tx, space, request.id)
        permissions.forbid_automation(caller, record.id)
        permissions.require_authority(caller, record.id, record.fields)
        if isinstance(defined := trigger.definition(record), Invalid):
            raise BadInput("trigger.invalid_spec", defined.cause)
        request_id = ids.dated(tx.now, ids.fresh())
        fields: Fields = {"ts": tx.now, "triggerId": record.id, ORIGIN: caller.origin}
        tx.set(datasets.on_anchor(space, datasets.RUN_REQUESTS), request_id, fields)
        device.door.audit(tx, caller, space, "trigger.run_now", [record.id])
        notice = Whereabouts(tx, device.mesh.presence).notice(defined.action.owner, tuple(defined.action.failover))
        return Requested(id=request_id, warnings=[notice[1]] if notice else [])

    return await device.store.write(work)


async def mark(device: Device, caller: Caller, space: str, request: Mark) -> list[str]:
    """Say who is dealing with a failing trigger. Gives any warnings."""

    def work(tx: Transaction) -> list[str]:
        record = existing(tx, space, request.id)
        shown, by = standing.view(record), request.by.strip() or fleet.load(tx).name(device.peer_id)
        held = shown.get("handling")
        if request.state == "released" and not held:
            raise BadInput(
                "trigger.not_marked", f"Nobody has claimed {excerpt(record.id)}, so there is nothing to release."
            )
        if request.state != "released" and not standing.is_failing(shown):
            raise BadInput("trigger.not_failing", f"{excerpt(record.id)} is not failing, so there is nothing to mark.")
        if request.state == "dealt_with" and not request.note.strip():
            raise BadInput("request.invalid", "Say what was done, in a note.")
        new: Fields = {"state": request.state, "by": by, "note": request.note, "at": tx.now}
        new |= {"staleAt": tx.now + limits.claim_seconds} if request.state == "claimed" else {}
        kept = None if request.state == "released" else new
        tx.put(_dataset(space), trigger.with_handling(record, kept, standing.latest(record), tx.stamp(record)))
        device.door.audit(tx, caller, space, f"failure.{request.state}", [record.id], {"by": by, "note": request.note})
        taken_over = isinstance(held, dict) and held["state"] == "claimed" and held["by"] != by
        return [f"{held['by']} had claimed it."] if taken_over and isinstance(held, dict) else []

    return await device.store.write(work)


def existing(snapshot: Snapshot, space: str, trigger_id: str) -> Record:
    catalog.require_space(snapshot, space)
    if record := snapshot.live(_dataset(space), trigger_id):
        return record
    raise NotFound("trigger.not_found", f"There is no trigger {excerpt(trigger_id)}. See `tickwell list --all`.")


def fresh_id(tx: Transaction, space: str, stem: str) -> str:
    while tx.get(_dataset(space), trigger_id := f"{stem}-{secrets.token_hex(5)}"):
        continue
    return trigger_id


def refuse_bare_number(when: str) -> None:
    if (number := when.strip()).isdecimal() and len(number) < 4:
        raise BadInput("time.unclear", f"{number} could be a length of time or an hour. Write {number}m, or 15:00.")


def timing(request: When, now: float) -> Fields:
    """The fields that say when. A recurring trigger also keeps the asker's zone."""
    if spec := recurring.read(request.when, request.zone_name):
        return {"kind": "cron", "spec": cast(Fields, spec), "tz": request.zone_name}
    return {"kind": "once", "spec": {"at": phrases.resolve(request.when, zones.zone(request.zone_name), now)}}


def arm(
    tx: Transaction,
    device: Device,
    caller: Caller,
    space: str,
    trigger_id: str,
    asker: When,
    fields: Fields,
    refuse: tuple[str, ...] = (),
) -> Scheduled:
    """Write a timed trigger, and read its times back in the asker's zone."""
    warnings = _write(tx, device, caller, space, trigger_id, fields | {"enabled": True}, _CANNOT_FIRE + refuse)
    times = _coming(existing(tx, space, trigger_id), tx.now)
    if not times:
        raise BadInput("trigger.never_fires", NO_TIME_LEFT)
    local = [zones.spoken(at, zones.zone(asker.zone_name), tx.now) for at in times]
    at = int(times[0]) if times[0] == int(times[0]) else times[0]
    return Scheduled(id=trigger_id, at=at, local=local[0], next=local, warnings=warnings)


def _coming(record: Record, now: float) -> list[float]:
    defined = trigger.definition(record)
    assert not isinstance(defined, Invalid)
    if isinstance(defined.when, Once):
        return [defined.when.at]
    series, times = standing.series(record, defined), [max(now, standing.cursor(record))]
    while len(times) <= min(_READ_BACK, standing.runs_left(record, defined)) and (at := series.after(times[-1])):
        times.append(at)
    return [series.due(at) for at in times[1:]]


def _is_length(text: str) -> bool:
    try:
        durations.seconds(text)
    except BadInput:
        return False
    return True


def _write(
    tx: Transaction,
    device: Device,
    caller: Caller,
    space: str,
    trigger_id: str,
    fields: Fields,
    refuse: tuple[str, ...] = (),
) -> list[str]:
    """Gives the warnings, but for those with these codes, which undo the write."""
    records = [{"id": trigger_id, "fields": fields}]
    upsert = Upsert.parse({"objectId": datasets.anchor(space), "dataset": datasets.TRIGGERS, "records": records})
    reply = device.door.upsert(tx, caller, space, upsert)
    for remark in [*reply.rejections, *(warning for warning in reply.warnings if warning.code in refuse)]:
        raise BadInput(remark.code, remark.reason)
    return [warning.reason for warning in reply.warnings]


def _dataset(space: str) -> Dataset:
    return datasets.on_anchor(space, datasets.TRIGGERS)
