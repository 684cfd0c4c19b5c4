"""Tools that act on a trigger that exists."""

from typing import Annotated, Any

from pydantic import Field

from tickwell.features.agent.tools.wording import Result, called, done, quoted, timed, with_grants
from tickwell.operations import reminders, scheduling, triggers
from tickwell.operations.context import CANNOT_FIRE, Context
from tickwell.operations.operation import Operation, Tool, Zoned
from tickwell.operations.scheduling import Placement, When, Which
from tickwell.records import datasets
from tickwell.records.requests import Delete, Id
from tickwell.records.triggers import kinds, status, trigger
from tickwell.records.triggers.advice import REMIND
from tickwell.records.triggers.definition import PROMPT
from tickwell.times import zones
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.record import Record
from tickwell_spaces.values import Fields

_WORDED_BY = {REMIND: "text", PROMPT: "prompt"}


class One(Zoned, Which):
    pass


class Change(One):
    when: reminders.Phrase | None = None
    text: Annotated[reminders.Text | None, Field(description="A reminder's text, or a prompt.")] = None
    args: dict[str, Any] | None = Field(None, description="A program's args, whole.")
    name: Id | None = None
    paused: bool | None = None
    on: Id | None = Field(None, description="The device that fires it.")


class Start(One):
    values: dict[str, Any] | None = Field(None, description="For the parameters of a manual trigger.")


def snooze(context: Context, given: reminders.Snooze) -> Result:
    if reminders.is_recurring_reminder(record := context.trigger(given.id)):
        return timed(f"Remind you {quoted(reminders.text_of(record))}", *reminders.repeat_once(context, record, given))
    was_due, scheduled = status.view(record).get("nextRunAt"), reminders.snooze(context, given)
    if isinstance(was_due, int | float) and scheduled.at and scheduled.at < was_due:
        scheduled.warnings.append(f"That is earlier than it was due: {zones.spoken(int(was_due), given.zone)}.")
    return timed(f"Snooze {called(given.id, record.fields)}, to fire", scheduled)


def cancel(context: Context, given: One) -> Result:
    if (record := context.tx.get(context.triggers, given.id)) and record.deleted:
        return done(f"Cancel {quoted(given.id)}.", changed=False, id=given.id)
    record = context.trigger(given.id)
    request = {"objectId": context.triggers.object_id, "dataset": datasets.TRIGGERS, "recordIds": [given.id]}
    context.device.writer.delete(context.tx, context.caller, context.space, Delete.parse(request))
    warnings = ["It had already fired."] if trigger.is_spent(record) else []
    return done(f"Cancel {called(given.id, record.fields)}.", warnings, id=given.id)


def change(context: Context, given: Change) -> Result:
    record, asked = context.trigger(given.id), given.model_dump(exclude={"id", "tz"}, exclude_none=True)
    if not asked:
        raise BadInput("request.invalid", "Give something to change: when, text, args, name, paused or on.")
    if trigger.is_spent(record) and not given.when:
        raise BadInput("trigger.spent", "It has already fired. Give `when` too, to set it again.")
    fields, words = _content(record, given) | Placement(on=given.on).placed(context.tx), asked.items()
    what = f"Change {called(given.id, record.fields)}{with_grants(record.fields.get('grants'))}: "
    what += ", ".join(f"{name} to {quoted(v if isinstance(v, str) else values.dump(v))}" for name, v in words)
    if given.when:
        fields |= _timing(context, record, when := When(when=given.when, tz=given.tz))
    warnings = context.write_trigger(given.id, fields, CANNOT_FIRE if given.when else ()) if fields else []
    if given.paused is not None:
        switch = triggers.pause if given.paused else triggers.resume
        warnings = [*dict.fromkeys(warnings + switch(context, Which(id=given.id)).warnings)]
    if given.when:
        if status.view(context.trigger(given.id))["enabled"] is not True:
            warnings.append("It is paused, and will not fire until it is resumed.")
        return timed(f"{what}. It is due", scheduling.read_back(context, given.id, when, warnings))
    return done(f"{what}.", warnings, id=given.id)


def start(context: Context, given: Start) -> Result:
    """A run has a key for each call. For any other caller, the same call within a minute is a repeat."""
    request, record = triggers.RunNow(id=given.id, values=given.values), context.trigger(given.id)
    minute, requests = int(context.tx.now // 60), datasets.on_anchor(context.space, datasets.RUN_REQUESTS)
    keys = [ids.dated(60 * each, request.model_dump_json()) for each in (minute - 1, minute)]
    keys = [context.key] if context.key else keys
    made = [context.tx.live(requests, key) for key in keys]
    repeated = next(
        (r.id for r in made if r and (context.key or context.tx.now - float(str(r.fields["ts"])) < 60)), None
    )
    requested = triggers.request_run(context, request, repeated or keys[-1])
    what = f"Run {called(given.id, record.fields)} now" + f" with {values.dump(given.values)}" * bool(given.values)
    return done(f"{what}{with_grants(record.fields.get('grants'))}.", requested.warnings, not repeated, id=given.id)


def _content(record: Record, given: Change) -> Fields:
    fields: Fields = {} if given.args is None else {"args": given.args}
    if given.text:
        args, key = fields.get("args", record.fields.get("args")), _WORDED_BY.get(str(record.fields.get("program")))
        if not key or not isinstance(args, dict):
            raise BadInput("request.invalid", "text goes with a reminder or a prompt. For a program, give args.")
        is_named_for_it = record.fields.get("name") == reminders.title(str(args.get(key)))
        fields |= {"args": args | {key: given.text}} | (
            {"name": reminders.title(given.text)} if is_named_for_it else {}
        )
    return fields | ({"name": given.name} if given.name else {})


def _timing(context: Context, record: Record, when: When) -> Fields:
    scheduling.refuse_bare_number(when.when)
    if kinds.named(record.fields) in ("event", "manual"):
        raise BadInput("request.invalid", "That trigger does not run on a clock, so it has no time to change.")
    fields = scheduling.timing(context, when if trigger.is_once(record) else scheduling.as_interval(when))
    if fields["kind"] == "once" and not trigger.is_once(record):
        advice = 'Give its whole new schedule, such as "every day at 9am", or cancel it and set another.'
        raise BadInput("time.unclear", f"It repeats, and {quoted(when.when)} is one time. {advice}")
    starts_recurring = trigger.is_once(record) and fields["kind"] == "cron"
    return fields | (reminders.RECURRING if starts_recurring and record.fields.get("program") == REMIND else {})


OPERATIONS = [
    Operation(snooze, tool=Tool("Put off a reminder, whether it has fired or not.", configures=True)),
    Operation(
        change,
        tool=Tool(
            "Change a reminder or schedule, or pause or resume it. Give only what changes.",
            configures=True,
            destructive=True,
        ),
    ),
    Operation(cancel, tool=Tool("Delete a reminder or schedule for good.", configures=True, destructive=True)),
    Operation(start, tool=Tool("Run a trigger now: a runbook, a saved run or a schedule. `runs` gives the outcome.")),
]
