"""Change the rota, take a break, and say how they stand."""

from typing import Annotated

from pydantic import Field

from tickwell import limits
from tickwell.operations.context import Context
from tickwell.records import rota
from tickwell.records.rota import Gate, Rota
from tickwell.times import zones
from tickwell_spaces import catalog
from tickwell_spaces.models import Model
from tickwell_spaces.values import Fields


class Break(Model):
    seconds: Annotated[float, Field(ge=0, le=limits.break_seconds_max)]
    """0 ends it."""


class RotaStatus(Model):
    rota: Rota
    closed: str | None
    """Why scheduled and reactive triggers do not start just now."""
    locked: str | None
    """Why reactive ones do not, on this device, whatever the rota says."""


def change_rota(context: Context, changes: Fields) -> Rota:
    """Only the fields sent change, and null puts one back to its default. Hours are in the device's zone by default."""
    context.require_person("change the rota")
    catalog.require_space(context.tx, context.space)
    old = rota.load(context.tx, context.space)
    zone = {} if old.days or changes.get("tz") or not changes.get("days") else {"tz": zones.local_name()}
    Rota.parse({name: value for name, value in changes.items() if value is not None or name not in old.model_dump()})
    new = Rota.parse({name: value for name, value in (old.model_dump() | changes | zone).items() if value is not None})
    rota.require_known(context.tx, context.space, changes | zone)
    if new.model_dump() != old.model_dump():
        rota.store(context.tx, context.space, new)
        context.audit("rota.change", list(changes), new.model_dump(include={"enabled", "source", "break_until"}))
    return new


def take_break(context: Context, request: Break) -> Rota:
    return change_rota(context, {"breakUntil": context.tx.now + request.seconds if request.seconds else None})


def standing(gate: Gate, now: float) -> RotaStatus:
    return RotaStatus(
        rota=gate.rota, closed=gate.closed(now), locked=gate.closed(now, ignores_rota=True, is_reactive=True)
    )
