"""Tools for rules, their events, and the rota."""

from typing import Annotated, Any, Literal, cast

from pydantic import Field

from tickwell.features.agent.tools.reading import Some
from tickwell.features.agent.tools.wording import Result, brief, done, quoted, with_grants
from tickwell.features.mail import mailboxes
from tickwell.operations import events as emitting
from tickwell.operations import shifts
from tickwell.operations.context import CANNOT_FIRE, Context
from tickwell.operations.operation import Operation, Tool, Zoned
from tickwell.records import datasets, events, vocabulary
from tickwell.records.authority import MODELS, Grants
from tickwell.records.requests import Id
from tickwell.records.rota import DAYS, Rota
from tickwell.records.triggers.definition import RULE
from tickwell.times import zones
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.query import Query
from tickwell_spaces.values import Fields


class Kind(Zoned):
    source: Id = Field(description="webhook, mail, calendar or notifications.")
    event: Id = Field(description="new_mail for mail, reminder for calendar, toast for notifications; any for webhook.")


class Rule(Kind):
    id: Id = Field(description="A short name. A rule that has it is replaced.")
    match: dict[str, str] | None = Field(None, description="A regex for each field, such as from or subject.")
    program: str | None = Field(None, description="A deployed program. Give this or rules.")
    args: dict[str, Any] | None = Field(None, description="For the program. {{ field }} is filled from the event.")
    rules: str | None = Field(None, description="Instructions for a model, which then handles each event.")
    grants: Grants | None = None
    autonomy: Literal["confirm", "autonomous"] | None = None
    ignore_rota: bool | None = None


class Emit(Kind):
    payload: dict[str, Any] = {}


class ChangeRota(Zoned):
    enabled: bool | None = None
    days: dict[str, str] | None = Field(None, description='The whole week, such as {"mon": "09:00-17:30"}.')
    break_minutes: Annotated[float, Field(ge=0)] | None = Field(None, description="Pause automation. 0 ends the break.")


def rule(context: Context, given: Rule) -> Result:
    if (given.program is None) == (given.rules is None):
        raise BadInput("request.invalid", "Give either program or rules.")
    old = context.tx.live(context.triggers, given.id)
    if old and not (isinstance(spec := old.fields.get("spec"), dict) and "source" in spec):
        raise BadInput("trigger.id_taken", f"{quoted(given.id)} is a trigger that is no rule. Choose another id.")
    program, args, grants = given.program, given.args, {*(given.grants or ())}
    if given.rules:
        place = {"space": context.space, "chatId": datasets.general_chat(context.space), "tz": str(given.zone)}
        program, args, grants = RULE, {"agent": {"rules": given.rules}, **place}, grants | {MODELS}
        if vocabulary.source_and_event(given.source, given.event)[0] == "mail":
            grants |= mailboxes.implied_grants(grants)
    fields: Fields = {
        "kind": "event",
        "spec": {"source": given.source, "event": given.event, "match": {**(given.match or {})}},
    }
    fields |= {"program": program, "args": args, "grants": [*sorted(grants)] or None, "enabled": True}
    fields |= {"autonomy": given.autonomy, "ignoreRota": given.ignore_rota}
    warnings = context.write_trigger(given.id, fields, (*CANNOT_FIRE, "program.not_found"))
    where = f" that matches {quoted(values.dump(given.match))}" if given.match else ""
    job = (
        f"ask the model {quoted(given.rules)}"
        if given.rules
        else f"run {program} with {quoted(values.dump(args or {}))}"
    )
    terms = with_grants(fields["grants"]) + ", asking nobody before it acts" * (given.autonomy == "autonomous")
    what = f"{'Replace' if old else 'Add'} the rule {quoted(given.id)}: on {given.event} from {given.source}{where}"
    return done(f"{what}, {job}{terms}.", warnings, context.trigger(given.id) != old, id=given.id)


def emit(context: Context, given: Emit) -> Result:
    event = events.Event(
        source=given.source, event=given.event, id=context.key or None, payload=given.payload, synthetic=True
    )
    matched = emitting.emit(context, event).matched
    outcome = f"It matches {', '.join(matched)}" if matched else "It matches no rule"
    return done(f"Send a test {given.event} from {given.source}: {values.dump(given.payload)}. {outcome}.")


def rota(context: Context, given: ChangeRota) -> Result:
    changes: Fields = {} if given.enabled is None else {"enabled": given.enabled}
    if given.days is not None:
        week = {
            day.strip().lower()[:3]: hours.replace("\N{EN DASH}", "-").partition("-")
            for day, hours in given.days.items()
        }
        changes |= {"days": {day: {"start": s, "end": e} for day, (s, _, e) in week.items()}, "tz": str(given.zone)}
    new = shifts.change_rota(context, changes)
    if given.break_minutes is not None:
        new = shifts.take_break(context, shifts.Break.parse({"seconds": 60 * given.break_minutes}))
    return done(f"Set the rota. {described(new.rota, context.tx.now)}")


def described(rota: Rota, now: float) -> str:
    hours = ", ".join(f"{day} {shift.start}-{shift.end}" for day in DAYS if (shift := rota.days.get(day))) or "no day"
    grid = f"{hours} ({rota.tz})" if rota.source == "grid" else f"the calendar's shifts, else {hours} ({rota.tz})"
    on_break = rota.break_until and rota.break_until > now
    pause = f" A break lasts until {zones.spoken(int(rota.break_until or 0), zones.zone(rota.tz))}." if on_break else ""
    return f"It is {'on' if rota.enabled else 'off'}, with the hours: {grid}.{pause}"


async def event_log(context: Context, given: Some) -> Result:
    log = datasets.on_anchor(context.space, datasets.EVENTS)
    page = await context.device.store.query(log, Query(sort=["-ts"], limit=given.limit or 10))
    shown = [
        brief({name: event.get(name) for name in ("source", "event", "verdict", "reason", "payload", "glimpse")})
        | {"at": zones.spoken(int(cast(float, event["ts"])), given.zone, context.now)}
        for event in page.records
    ]
    gate = await shifts.gate(context)
    return {"rota": described(gate.rota, context.now), "events": shown}


OPERATIONS = [
    Operation(
        event_log,
        tool=Tool(
            "Show the rota's hours, and recent outside events with why each did or did not fire.",
            "events",
            read_only=True,
        ),
    ),
    Operation(rule, tool=Tool("Add or replace a rule that reacts to an outside event.", configures=True)),
    Operation(emit, tool=Tool("Send a made-up event, to test rules.", configures=True)),
    Operation(rota, tool=Tool("Change the working hours of automation, or take a break.", configures=True)),
]
