"""Set a trigger from a phrase, and read its times back. What cannot fire is refused."""

import secrets
from itertools import count
from typing import Annotated, Any, Literal, NamedTuple, Self, cast

from pydantic import AfterValidator, Field, model_validator

from tickwell import limits
from tickwell.operations.context import CANNOT_FIRE, Context
from tickwell.operations.operation import Operation, Zoned, group
from tickwell.records import datasets, fleet
from tickwell.records.authority import MODELS, Grants
from tickwell.records.requests import Id, not_blank
from tickwell.records.triggers import options, status, trigger
from tickwell.records.triggers.advice import NO_TIME_LEFT
from tickwell.records.triggers.definition import PROMPT, Definition, Invalid, ProgramSpec
from tickwell.records.triggers.kinds import Manual, Once
from tickwell.records.triggers.options import TriggerOptions
from tickwell.records.triggers.owner_warnings import OwnerWarnings
from tickwell.times import durations, phrases, recurring, zones
from tickwell.times.words import normalize
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.models import Model
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

START = "agent:start@v1"

_READ_BACK = 3


class Which(Model):
    id: Annotated[Id, Field(description="A trigger's id, as list gives it.")]


class When(Zoned):
    when: str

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
            target = trigger.definition(context.trigger(self.start))
            if isinstance(target, Invalid) or not isinstance(target.when, Manual):
                raise BadInput("trigger.not_manual", "start names a trigger that is not a working manual one.")
            target.arguments(given=self.args)
            program, args = START, {"id": self.start, "values": self.args or {}}
            grants.update(target.action.grants)
        return {"program": program, "args": args, "grants": [*sorted(grants)] or None}


class Schedule(When, Placement, Job, TriggerOptions):
    id: Id | None = None
    """A trigger that has this id is replaced. Only its owner stays, unless `on` names another."""
    name: Id | None = None
    autonomy: Literal["confirm", "autonomous"] | None = None
    until: str | None = None  # type: ignore[assignment]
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


class Armed(NamedTuple):
    scheduled: Scheduled
    is_new: bool


def schedule(context: Context, request: Schedule) -> Scheduled:
    """`when` is a phrase, cron, a length of time for an interval, or "manual"."""
    fields = scheduled_fields(context, request)
    cleared = dict.fromkeys([*(each.stored for each in options.declared()), "name", "failover", "categories", "tz"])
    trigger_id = request.id or fresh_id(context, stem(fields))
    return arm(context, trigger_id, request, cleared | fields, refuse=("program.not_found",))


def scheduled_fields(context: Context, request: Schedule) -> Fields:
    """Returns the fields that a request gives its trigger."""
    refuse_bare_number(request.when)
    fields: Fields = request.model_dump(include={"name", *TriggerOptions.model_fields}, exclude_unset=True)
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
        context, trigger_id, asker, context.write_trigger(trigger_id, fields | {"enabled": True}, CANNOT_FIRE + refuse)
    )


def arm_unless_set(context: Context, stem: str, asker: When, fields: Fields) -> Armed:
    """Writes a new trigger as `arm` does, unless the same request has set one that is still on: its twin."""
    trigger_id, twin = _find_twin(context, stem, asker, fields)
    if not twin:
        return Armed(arm(context, trigger_id, asker, fields, refuse=("program.not_found",)), is_new=True)
    defined = trigger.definition(twin)
    assert not isinstance(defined, Invalid)
    return Armed(read_back(context, trigger_id, asker, owner_warnings(context, defined)), is_new=False)


def owner_warnings(context: Context, defined: Definition) -> list[str]:
    action = defined.action
    notice = OwnerWarnings(context.tx, context.device.mesh.presence).notice(action.owner, tuple(action.failover))
    return [notice[1]] if notice else []


def read_back(context: Context, trigger_id: str, asker: When, warnings: list[str]) -> Scheduled:
    record, now = context.trigger(trigger_id), context.tx.now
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


def _find_twin(context: Context, stem: str, request: When, fields: Fields) -> tuple[str, Record | None]:
    """Returns the id that a request derives, and the twin that has it, if any. So two devices set one trigger.

    "In 20 minutes" means a later time at each call. So a once's id takes its time coarsely, and the stretch before
    that one is searched too.
    """
    lasting = {name: value for name, value in fields.items() if name != "until"}
    if (at := _at(fields)) is not None:
        del lasting["spec"]
    call, stretch = values.dump([normalize(request.when), lasting]), int((at or 0) // limits.twin_seconds)
    for each in (stretch - 1, stretch):
        for number in count():
            trigger_id = f"{stem}-{ids.derive(context.space, call, each, number)[:10]}"
            if not (record := context.tx.get(context.triggers, trigger_id)):
                break
            if not record.deleted and _is_twin(status.view(record), lasting, at):
                return trigger_id, record
    return trigger_id, None


def _is_twin(shown: Fields, lasting: Fields, at: float | None) -> bool:
    is_on = shown["enabled"] is True and shown.get("lastStatus") != "invalid_spec"
    is_on_time = at is None or abs((_at(shown) or 0) - at) < limits.twin_seconds
    return is_on and is_on_time and all(values.same(shown.get(name), value) for name, value in lasting.items())


def _at(fields: Fields) -> float | None:
    spec = fields.get("spec")
    return at if isinstance(spec, dict) and isinstance(at := spec.get("at"), int | float) else None


OPERATIONS = group("triggers", "/v1/spaces/{space}", Operation(schedule, "POST /schedules", 201))
