"""A trigger's fields as a typed definition, or the reason that they cannot fire. Pure."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field

from tickwell import limits
from tickwell.records import kinds
from tickwell.records.authority import Autonomy, Grants
from tickwell.records.settings import Grace, Seconds, Timeout
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.values import Fields

PROGRAM_SPEC = re.compile(r"(agent:)?[a-z0-9][a-z0-9_.-]{0,63}@v[0-9]{1,6}", re.IGNORECASE | re.ASCII)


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
    timeout_s: Timeout | None = None
    """By default, the device's."""
    memory_mb: Annotated[float, Field(ge=limits.memory_mb_min, le=limits.memory_mb_max)] = limits.memory_mb_default


class Retry(Model):
    attempts: Annotated[int, Field(ge=1, le=limits.retry_attempts_max)] = 3
    """Counting the first."""
    backoff_s: Grace = 10
    max_backoff_s: Grace = 3_600

    def pause_s(self, failed_attempts: int) -> float:
        return min(self.backoff_s * 2.0 ** (failed_attempts - 1), max(self.max_backoff_s, self.backoff_s))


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
    retry: Retry | None = None
    overlap: Literal["skip", "queue", "allow"] | None = None
    max_consecutive_failures: Annotated[int, Field(ge=0)] = 3
    until: float | None = None
    max_runs: Annotated[int, Field(ge=1)] | None = None
    catch_up: bool = False
    catch_up_window_s: Seconds | None = None
    grace_s: Grace | None = None
    jitter_s: Seconds = 0


class Definition(NamedTuple):
    when: kinds.When
    action: Action


class Invalid(NamedTuple):
    cause: str


def define(fields: Fields) -> Definition | Invalid:
    try:
        when, action = kinds.read(fields.get("kind"), fields.get("spec")), Action.parse(fields)
        if action.until is not None:
            kinds.instant("until", action.until)
    except BadInput as refusal:
        return Invalid(refusal.message)
    if isinstance(when, kinds.Listening) and not isinstance(action.args, dict | None):
        return Invalid("args must be an object, since an event trigger's program is given args.event.")
    return Definition(when, action)
