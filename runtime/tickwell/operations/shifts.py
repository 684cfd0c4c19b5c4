"""Reads and changes the rota, and takes a break from it."""

from typing import Annotated, Any

from pydantic import Field

from tickwell import limits
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell.records import rota
from tickwell.records.rota import Gate, Rota
from tickwell.times import zones
from tickwell_spaces import catalog
from tickwell_spaces.models import Model


class Break(Model):
    seconds: Annotated[float, Field(ge=0, le=limits.break_seconds_max)]
    """The length of the break. 0 ends it."""


class RotaStatus(Model):
    rota: Rota
    closed: str | None
    """Why scheduled and reactive triggers do not start just now."""
    locked: str | None
    """Why reactive triggers do not start on this device, whatever the rota says."""


async def read_rota(context: Context) -> RotaStatus:
    return _status(context, await context.read(lambda snapshot: rota.load(snapshot, context.space)))


def change_rota(context: Context, changes: dict[str, Any]) -> RotaStatus:
    """Change the rota. Only the fields sent change. `days` is replaced whole."""
    context.require_person("change the rota")
    tx, space = context.tx, context.space
    catalog.require_space(tx, space)
    old = rota.load(tx, space)
    zone = {} if old.days or changes.get("tz") or not changes.get("days") else {"tz": zones.local_name()}
    Rota.parse({name: value for name, value in changes.items() if value is not None or name not in old.model_dump()})
    new = Rota.parse({name: value for name, value in (old.model_dump() | changes | zone).items() if value is not None})
    rota.require_known(tx, space, changes | zone)
    if new.model_dump() != old.model_dump():
        rota.store(tx, space, new)
        context.audit("rota.change", list(changes), new.model_dump(include={"enabled", "source", "break_until"}))
    return _status(context, new)


def take_break(context: Context, request: Break) -> RotaStatus:
    """Take a break from the rota. It ends by itself."""
    return change_rota(context, {"breakUntil": context.now + request.seconds if request.seconds else None})


async def gate(context: Context) -> Gate:
    """Returns the space's rota with the device's conditions, which together decide whether a trigger may start."""
    return Gate(await context.read(lambda snapshot: rota.load(snapshot, context.space)), context.device.conditions)


def _status(context: Context, hours: Rota) -> RotaStatus:
    closed, now = Gate(hours, context.device.conditions).closed, context.now
    return RotaStatus(rota=hours, closed=closed(now), locked=closed(now, ignores_rota=True, is_reactive=True))


OPERATIONS = group(
    "automation",
    "/v1/spaces/{space}/rota",
    Operation(read_rota, "GET"),
    Operation(change_rota, "PATCH"),
    Operation(take_break, "POST /break"),
)
