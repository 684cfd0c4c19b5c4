"""A trigger's fields as a typed definition, or the reason that they cannot fire. Pure."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field

from tickwell import limits
from tickwell.records.authority import Autonomy, Grants
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.values import Fields, Json

PROGRAM_SPEC = re.compile(r"(agent:)?[a-z0-9][a-z0-9_.-]{0,63}@v[0-9]{1,6}", re.IGNORECASE | re.ASCII)

_SECONDS_MAX = 10**11  # The year 5138. As milliseconds, it was 1973.


def _program_spec(spec: str) -> str:
    if not PROGRAM_SPEC.fullmatch(spec.strip()):
        raise ValueError(f"{excerpt(spec)} does not name a program; write name@v1, or agent:remind@v1")
    return spec.strip().lower()


ProgramSpec = Annotated[str, AfterValidator(_program_spec)]


def plain_owner(text: str) -> str:
    return text.strip().lower()


Owner = Annotated[str, AfterValidator(plain_owner)]


class Limits(Model):
    fuel_per_run: Annotated[float, Field(ge=1, le=limits.fuel_steps_max)] = limits.fuel_steps_default
    timeout_s: Annotated[float, Field(gt=0, le=limits.timeout_seconds_max)] = limits.timeout_seconds_default
    memory_mb: Annotated[float, Field(ge=limits.memory_mb_min, le=limits.memory_mb_max)] = limits.memory_mb_default


class Once(NamedTuple):
    at: float


class Action(Model):
    """What a trigger runs, and on what terms. A record may hold fields of its writer's own beside these."""

    model_config = ConfigDict(extra="ignore")

    program: ProgramSpec
    args: Any = None
    enabled: bool = True
    owner: Owner = ""
    failover: Annotated[list[Owner], Field(max_length=limits.devices_max)] = []
    limits: Limits = Limits()
    grants: Grants = []
    autonomy: Autonomy = "autonomous"


class Definition(NamedTuple):
    when: Once
    action: Action


class Invalid(NamedTuple):
    cause: str


def define(fields: Fields) -> Definition | Invalid:
    try:
        return Definition(_when(fields.get("kind"), fields.get("spec")), Action.parse(fields))
    except BadInput as refusal:
        return Invalid(refusal.message)


def _when(kind: Json, spec: Json) -> Once:
    if kind != "once":
        raise _invalid(f'kind is {"missing" if kind is None else excerpt(kind)}. This version fires kind "once".')
    if not isinstance(spec, dict):
        raise _invalid(f'spec is {"missing" if spec is None else excerpt(spec)}. Write {{"at": UNIX_SECONDS}}.')
    if unknown := sorted(spec.keys() - {"at"}):
        raise _invalid(f"spec has the unknown key {excerpt(unknown[0])}. A once takes only at.")
    return Once(instant("spec.at", spec.get("at")))


def instant(name: str, value: Json) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0:
        found = "missing" if value is None else excerpt(value)
        raise _invalid(f"{name} is {found}. Use a number of unix seconds; `tickwell when` gives one for a phrase.")
    for unit, per_second in (("seconds", 1), ("milliseconds", 10**3), ("microseconds", 10**6), ("nanoseconds", 10**9)):
        if (seconds := value / per_second) < _SECONDS_MAX:
            if per_second == 1:
                return value
            advice = f"Use unix seconds: {int(seconds)} ({datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC)."
            raise _invalid(f"{name} is {value:.0f}, which looks like {unit}. {advice}")
    raise _invalid(f"{name} is {value:g}, which is too far off. Use unix seconds.")


def _invalid(cause: str) -> BadInput:
    return BadInput("trigger.invalid_spec", cause)
