"""Set a trigger from a phrase, and read its times back. What cannot fire is refused."""

import secrets
from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, Field, model_validator

from tickwell import limits
from tickwell.operations.context import CANNOT_FIRE, Context
from tickwell.records import datasets, fleet
from tickwell.records.authority import MODELS, Grants
from tickwell.records.requests import Id, not_blank
from tickwell.records.settings import Grace, Seconds
from tickwell.records.triggers import status, trigger
from tickwell.records.triggers.advice import NO_TIME_LEFT
from tickwell.records.triggers.definition import PROMPT, Definition, Invalid, Limits, ProgramSpec, Retry
from tickwell.records.triggers.kinds import Manual, Once
from tickwell.times import durations, phrases, recurring, zones
from tickwell_spaces.errors import BadInput
from tickwell_spaces.models import Model
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

START = "agent:start@v1"

_READ_BACK = 3


class When(Model):
    when: str
    tz: str | None = None
    """The asker's zone. By default, the device's."""

    @cached_property
    def zone_name(self) -> str:
        return zones.canonical(self.tz or zones.local_name())

    @property
    def is_manual(self) -> bool:
        return self.when.strip().lower() == "manual"


class Placement(Model):
    on: Id | None = None
    """A device's name or id, `any:GROUP` or `all:GROUP`."""
    failover: Annotated[list[Id], Field(max_length=limits.devices_max)] | None = None
    """The devices that step in, in order, while the owner is away."""

    def placed(self, tx: Transaction) -> Fields:
        known = fleet.load(tx)
        fields: Fields = {"owner": known.owner(self.on)} if self.on else {}
        if self.failover is not None:
            fields["failover"] = [known.find(which) for which in self.failover] or None
        return fields


class Terms(Model):
    """Stored as the trigger's fields of the same names."""

    name: Id | None = None
    autonomy: Literal["confirm", "autonomous"] | None = None
    limits: Limits | None = None
    retry: Retry | None = None
    overlap: Literal["skip", "queue", "allow"] | None = None
    catch_up: bool | None = None
    catch_up_window_s: Seconds | None = None
    grace_s: Grace | None = None
    jitter_s: Seconds | None = None
    max_runs: Annotated[int, Field(ge=1)] | None = None
    ignore_rota: bool | None = None


class Job(Model):
    """What runs: a program, a prompt for a model, or a manual trigger."""

    program: ProgramSpec | None = None
    args: Any = None
    prompt: Annotated[str, AfterValidator(not_blank)] | None = None
    rules: str | None = None
    tools: list[Id] | None = None
    model: Id | None = None
    start: Id | None = None
    """A manual trigger. `args` holds its values."""
    grants: Grants | None = None

    @model_validator(mode="after")
    def _one_job(self) -> Self:
        if [self.program, self.prompt, self.start].count(None) != 2:
            raise ValueError("give one of program, prompt and start")
        if not self.prompt and (self.rules, self.tools, self.model) != (None, None, None):
            raise ValueError("rules, tools and model go with a prompt")
        if self.prompt and self.args is not None:
            raise ValueError("args goes with a program, not a prompt")
        return self

    def work(self, context: Context, tz: str) -> Fields:
        """The trigger's `program`, `args` and `grants`, with the grants that the job itself implies."""
        program, args, grants = self.program, self.args, set(self.grants or ())
        if self.prompt:
            place = {"space": context.space, "chatId": datasets.general_chat(context.space), "tz": tz}
            terms = self.model_dump(include={"prompt", "rules", "tools", "model"}, exclude_none=True)
            program, args, grants = PROMPT, terms | place, grants | {MODELS}
        elif self.start:
            target = trigger.definition(context.existing(self.start))
            if isinstance(target, Invalid) or not isinstance(target.when, Manual):
                raise BadInput("trigger.not_manual", "start names a trigger that is not a working manual one.")
            target.arguments(given=self.args)
            program, args = START, {"id": self.start, "values": self.args or {}}
            grants.update(target.action.grants)
        return {"program": program, "args": args, "grants": [*sorted(grants)] or None}


class Schedule(When, Placement, Job, Terms):
    id: Id | None = None
    """An id that exists has its trigger replaced."""
    until: str | None = None
    """A phrase for one time."""
    defaults: dict[str, Any] | None = None
    """For a manual trigger's parameters."""


class Scheduled(Model):
    id: str
    at: int | float | None
    """Null for a manual trigger."""
    local: str
    next: list[str]
    """The first few times, as `local` words them."""
    warnings: list[str]


def schedule(context: Context, request: Schedule) -> Scheduled:
    """`when` is a recurring phrase, cron, a length of time for an interval, a phrase for one time, or "manual"."""
    fields = scheduled_fields(context, request)
    trigger_id = request.id or fresh_id(context, stem(fields))
    return arm(context, trigger_id, request, fields, refuse=("program.not_found",))


def scheduled_fields(context: Context, request: Schedule) -> Fields:
    refuse_bare_number(request.when)
    given = request.model_dump(include=set(Terms.model_fields), exclude_unset=True)
    fields: Fields = {field.alias or name: None for name, field in Terms.model_fields.items()} | given
    try:
        fields["until"] = request.until and instant(context, request.until, request)
    except BadInput as refusal:
        raise BadInput(refusal.code, f"until: {refusal.message}") from None
    if request.is_manual:
        fields |= {"kind": "manual", "spec": {"defaults": request.defaults} if request.defaults else {}}
    elif request.defaults:
        raise BadInput("request.invalid", 'defaults goes with when = "manual".')
    else:
        fields |= timing(context, as_interval(request))
    return fields | request.work(context, request.zone_name) | request.placed(context.tx)


def stem(fields: Fields) -> str:
    return str(fields["program"]).removeprefix("agent:").partition("@")[0]


def fresh_id(context: Context, stem: str) -> str:
    while context.tx.get(context.triggers, trigger_id := f"{stem}-{secrets.token_hex(5)}"):
        continue
    return trigger_id


def refuse_bare_number(when: str) -> None:
    if (number := when.strip()).isdecimal() and len(number) < 4:
        raise BadInput("time.unclear", f"{number} could be a length of time or an hour. Write {number}m, or 15:00.")


def as_interval(request: When) -> When:
    """Where a program is scheduled, a bare length of time repeats."""
    try:
        durations.seconds(request.when)
    except BadInput:
        return request
    return When(when=f"every {request.when}", tz=request.tz)


def instant(context: Context, phrase: str, asker: When) -> float:
    return phrases.resolve(phrase, zones.zone(asker.zone_name), context.asked_at)


def timing(context: Context, request: When) -> Fields:
    """The fields that say when. A recurring trigger also keeps the asker's zone."""
    if spec := recurring.read(request.when, request.zone_name):
        return {"kind": "cron", "spec": cast(Fields, spec), "tz": request.zone_name}
    return {"kind": "once", "spec": {"at": instant(context, request.when, request)}}


def arm(context: Context, trigger_id: str, asker: When, fields: Fields, refuse: tuple[str, ...] = ()) -> Scheduled:
    """Write a trigger, and read its times back in the asker's zone."""
    return read_back(
        context, trigger_id, asker, context.write(trigger_id, fields | {"enabled": True}, CANNOT_FIRE + refuse)
    )


def read_back(context: Context, trigger_id: str, asker: When, warnings: list[str]) -> Scheduled:
    record, now = context.existing(trigger_id), context.tx.now
    defined = trigger.definition(record)
    assert not isinstance(defined, Invalid)
    if isinstance(defined.when, Manual):
        return Scheduled(id=trigger_id, at=None, local="whenever it is started", next=[], warnings=warnings)
    if not (times := _coming(record, defined, now)):
        raise BadInput("trigger.never_fires", NO_TIME_LEFT)
    local = [zones.spoken(at, zones.zone(asker.zone_name), now) for at in times]
    at = int(times[0]) if times[0] == int(times[0]) else times[0]
    return Scheduled(id=trigger_id, at=at, local=local[0], next=local, warnings=warnings)


def _coming(record: Record, defined: Definition, now: float) -> list[float]:
    if isinstance(defined.when, Once):
        return [defined.when.at]
    series, times = status.series(record, defined), [max(now, status.cursor(record))]
    while len(times) <= min(_READ_BACK, status.runs_left(record, defined)) and (at := series.after(times[-1])):
        times.append(at)
    return [series.due(at) for at in times[1:]]
