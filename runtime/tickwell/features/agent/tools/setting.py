"""Tools that set a trigger. A call that is repeated finds what it set before, and sets no twin."""

from dataclasses import replace
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import Field

from tickwell import limits
from tickwell.features.agent.tools.tool import Result, Writing, Zoned
from tickwell.features.agent.tools.wording import called, quoted, timed, with_grants
from tickwell.operations import reminders, scheduling
from tickwell.operations.context import Context
from tickwell.operations.scheduling import When
from tickwell.records.authority import Grants
from tickwell.records.triggers import status, trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.records.triggers.owner_warnings import OwnerWarnings
from tickwell.times import recurring, zones
from tickwell.times.words import normalize
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.record import Record
from tickwell_spaces.values import Fields

# No examples: a small model sets a reminder for each one that it is shown.
Phrase = Annotated[str, Field(description="The time, copied from the person's own words. Do not work out dates.")]


class Remind(Zoned):
    when: Phrase
    text: Annotated[reminders.Text, Field(description="What to remind them of, without the time.")]

    @property
    def harmless(self) -> bool:
        try:
            return recurring.read(self.when, "UTC") is None
        except BadInput:
            return False


class Schedule(Zoned):
    when: str = Field(description="A phrase as for remind, cron, or 'manual' for one that only `start` runs.")
    name: str | None = None
    program: str | None = Field(None, description="A deployed program, such as backup@v1. Give this, prompt or start.")
    args: dict[str, Any] | None = Field(None, description="For the program, or values for start.")
    prompt: str | None = Field(None, description="A task for a model. Its answer goes to the chat.")
    rules: str | None = Field(None, description="Standing instructions for the prompt.")
    tools: list[str] | None = Field(None, description="The only tools that the prompt may use.")
    model: str | None = None
    start: str | None = Field(None, description="The id of a manual trigger to start.")
    defaults: dict[str, Any] | None = Field(None, description="For the {{ parameters }} of a manual trigger.")
    grants: Grants | None = Field(None, description="Such as http:HOST or command:NAME. The person is asked.")
    autonomy: Literal["confirm", "autonomous"] | None = None
    on: str | None = Field(None, description="The device that fires it.")
    until: str | None = None
    catch_up: bool | None = Field(None, description="Run once for fires that were missed.")
    ignore_rota: bool | None = None


def remind(context: Context, given: Remind) -> Result:
    """A reminder only posts its text, so it inherits no grant and has nothing to ask about."""
    request = reminders.Remind(when=given.when, text=given.text, tz=given.tz)
    context.caller.require_space(context.space)
    context = context._replace(
        caller=replace(context.caller, grants=frozenset(), autonomy="autonomous", space=context.space)
    )
    return _set(
        context, "remind", request, reminders.reminder_fields(context, request), f"Remind you {quoted(given.text)}"
    )


def schedule(context: Context, given: Schedule) -> Result:
    request = scheduling.Schedule.parse(given.model_dump(exclude_none=True))
    fields = scheduling.scheduled_fields(context, request)
    if request.prompt:
        fields["name"] = request.name or reminders.title(request.prompt)
        job = f"Ask the model {quoted(request.prompt)}"
    elif request.start:
        job = f"Start {called(request.start, context.existing(request.start).fields)}"
    else:
        job = f"Run {request.program}"
    job += f" with {quoted(values.dump(request.args))}" if request.args else ""
    terms = with_grants(fields["grants"]) + ", asking nobody before it acts" * (request.autonomy == "autonomous")
    terms += f", from the device {quoted(request.on)}" if request.on else ""
    if isinstance(until := fields["until"], int | float):
        terms += f", until {zones.spoken(int(until), given.zone)}"
    return _set(context, scheduling.stem(fields), request, fields, job + terms + "," * bool(terms))


def _set(context: Context, stem: str, request: When, fields: Fields, what: str) -> Result:
    trigger_id, twin = _place(context, stem, request, fields)
    if not twin:
        return timed(what, scheduling.arm(context, trigger_id, request, fields, refuse=("program.not_found",)))
    defined = trigger.definition(twin)
    assert not isinstance(defined, Invalid)
    notice = OwnerWarnings(context.tx, context.writer.presence).notice(
        defined.action.owner, tuple(defined.action.failover)
    )
    return timed(what, scheduling.read_back(context, trigger_id, request, [notice[1]] if notice else []), changed=False)


def _place(context: Context, stem: str, request: When, fields: Fields) -> tuple[str, Record | None]:
    """The id derives from the call, so a repeat finds its twin without a search, and two devices set one trigger.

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


TOOLS = {
    "remind": Writing(
        "Set a reminder, once or recurring, when the person asks for one. It arrives in the chat. "
        "Tell the person the local time and any warnings in the result.",
        Remind,
        write=remind,
    ),
    "schedule": Writing(
        "Run a program or a prompt later, or on a schedule. For a plain reminder use remind.",
        Schedule,
        configures=True,
        write=schedule,
    ),
}
