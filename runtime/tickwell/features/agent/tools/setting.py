"""Tools that set a trigger. A call that is repeated finds what it set before, and sets no twin."""

from typing import Any, Literal

from pydantic import Field

from tickwell.features.agent.tools.wording import Result, called, quoted, timed, with_grants
from tickwell.operations import reminders, scheduling
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, Tool, Zoned
from tickwell.operations.timing import Timing
from tickwell.records.authority import Grants
from tickwell.records.triggers import reminder
from tickwell.times import zones
from tickwell_spaces import values
from tickwell_spaces.values import Fields

_TWIN_FIELDS: Fields = dict.fromkeys(
    [
        "name",
        "autonomy",
        "limits",
        "retry",
        "overlap",
        "catchUp",
        "catchUpWindowS",
        "graceS",
        "jitterS",
        "maxRuns",
        "ignoreRota",
    ]
)
"""A twin's id derives from these, in this order. They are fixed, so that a call still finds what it set long ago."""


class Schedule(Zoned):
    when: str = Field(description="A phrase as for remind, cron, an RRULE, or 'manual' for one that only `start` runs.")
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


def remind(context: Context, given: reminders.Reminder) -> Result:
    return timed(f"Remind you {quoted(given.text)}", *reminders.remind_unless_set(context, given))


def schedule(context: Context, given: Schedule) -> Result:
    request = scheduling.Schedule.parse(given.model_dump(exclude_none=True))
    fields, assumed = scheduling.scheduled_fields(context, request)
    fields = _TWIN_FIELDS | fields
    if request.prompt:
        fields["name"] = request.name or reminder.title(request.prompt)
        job = f"Ask the model {quoted(request.prompt)}"
    elif request.start:
        job = f"Start {called(request.start, context.trigger(request.start).fields)}"
    else:
        job = f"Run {request.program}"
    job += f" with {quoted(values.dump(request.args))}" if request.args else ""
    terms = with_grants(fields["grants"]) + ", asking nobody before it acts" * (request.autonomy == "autonomous")
    terms += f", from the device {quoted(request.on)}" if request.on else ""
    if isinstance(until := fields["until"], int | float) and fields["kind"] != "cron":
        terms += f", until {zones.spoken(int(until), given.zone)}"
    what = job + terms + "," * bool(terms)
    return timed(what, *scheduling.arm_unless_set(context, scheduling.stem(fields), request, Timing(fields, assumed)))


OPERATIONS = [
    Operation(
        remind,
        tool=Tool(
            "Set a reminder, once or recurring, when the person asks for one. It arrives in the chat. "
            "Tell the person the local time, and anything under assumed or warnings in the result."
        ),
    ),
    Operation(
        schedule,
        tool=Tool(
            "Run a program or a prompt later, or on a schedule. For a plain reminder use remind.", configures=True
        ),
    ),
]
