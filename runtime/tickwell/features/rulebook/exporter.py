"""Write a space's triggers and rota as a rulebook.

Each table is read back as an import would read it, and is kept only if that would change nothing.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import tomli_w

from tickwell.features.commands import declarations
from tickwell.features.commands.declarations import COMMAND
from tickwell.features.rulebook import diff, options, tables
from tickwell.features.rulebook.mapping import Mapper
from tickwell.features.rulebook.runnables import AS_COMMAND
from tickwell.features.rulebook.tables import Rule, Runbook, Schedule
from tickwell.operations.context import Context
from tickwell.operations.scheduling import START
from tickwell.records import fleet, rota
from tickwell.records.triggers import kinds, trigger
from tickwell.records.triggers.definition import PROMPT, RULE, Action, Definition, Invalid
from tickwell.records.triggers.wording import in_words
from tickwell_spaces import catalog
from tickwell_spaces.errors import Refusal, excerpt
from tickwell_spaces.models import Reply

Table = dict[str, Any]

_HEAD = "# A tickwell rulebook. `tickwell import` reads it.\n"


class Exported(Reply):
    toml: str
    warnings: list[str]
    """What the format cannot say. The text has them too, as comments."""


def export(context: Context) -> Exported:
    catalog.require_space(context.tx, context.space)
    mapper, parts, warnings = Mapper(context, declarations.read(context.device.home.commands_file), "UTC"), [], []
    for record in sorted(context.tx.scan(context.triggers), key=lambda record: record.id):
        if not trigger.is_spent(record):
            text, lost = _written(mapper, record.id, record.visible(), trigger.definition(record))
            parts += [text] if text else []
            warnings += [f"{excerpt(record.id, 300)} {lost}"] if lost else []
    if (hours := rota.load(context.tx, context.space).model_copy(update={"break_until": None})) != rota.Rota():
        days = {day: hours.days[day].model_dump() for day in rota.DAYS if day in hours.days}
        keys = hours.model_dump(by_alias=False, exclude={"days", "tz", "break_until"})
        parts.append(tomli_w.dumps({"rota": keys | {"timezone": hours.tz} | days}))
    comments = "".join(f"# {''.join(c if c.isprintable() else ' ' for c in warning)}\n" for warning in warnings)
    return Exported(toml="\n".join([_HEAD + comments, *parts]), warnings=warnings)


def _written(mapper: Mapper, trigger_id: str, stored: Table, defined: Definition | Invalid) -> tuple[str, str]:
    """Returns a trigger's TOML, and a warning about whatever that leaves out."""
    if isinstance(defined, Invalid):
        return "", f"is left out, since it cannot fire: {defined.cause}"
    if isinstance(defined.when, kinds.Once | kinds.RecordEvent):
        return "", "is left out: there is no table for a once, or for a trigger on records."
    model: type[Rule | Runbook | Schedule] = Schedule
    if isinstance(defined.when, kinds.SourceEvent | kinds.Manual):
        model = Rule if isinstance(defined.when, kinds.SourceEvent) else Runbook
    head = _head(trigger_id, stored, defined) | _terms(fleet.load(mapper.context.tx), stored, defined.action)
    head |= options.write(stored, model.kind)
    why = "its args cannot be written as TOML"
    for job in _jobs(defined.action, model is Rule):
        table = _given(head | job)
        try:
            text = _text(trigger_id, model, table)
            wanted = mapper.map(model, tables.as_json(table)).fields
        except (TypeError, Refusal) as fault:
            why = fault.message.rstrip(".") if isinstance(fault, Refusal) else why
            continue
        if differing := diff.changed(stored, wanted):
            why = f"a table cannot say its {', '.join(differing)}"
            continue
        lost = [
            name for name, value in stored.items() if name not in (*wanted, "owner", "enabled") and value is not None
        ]
        lost += [f"limits.{name}" for name in stored.get("limits") or () if name != "timeoutS"]
        return text, f"is written without its {', '.join(lost)}." if lost else ""
    return "", f"is left out: {why}."


def _text(trigger_id: str, model: type, table: Table) -> str:
    """Returns one table as TOML.

    If the rulebook were written whole, a short table would become a line of an inline array.
    """
    if model is Rule:
        return tomli_w.dumps({"triggers": {trigger_id: table}})
    key = model.__name__.lower()
    return f"[[{key}]]\n" + tomli_w.dumps({key: table}).partition("\n")[2]


def _head(trigger_id: str, stored: Table, defined: Definition) -> Table:
    when = defined.when
    if isinstance(when, kinds.SourceEvent):
        match = when.match or None
        return {"source": when.source, "event": when.event, "match": match, "categories": stored.get("categories")}
    if isinstance(when, kinds.Manual):
        return {"id": trigger_id, "defaults": when.defaults or None}
    spec = stored["spec"]
    rhythm = {"cron": spec.get("cron"), "every": spec.get("every_s")}
    zone = spec.get("tz") or (stored.get("tz") if rhythm["every"] else "UTC")
    if kinds.is_new_form(stored):
        rhythm = {"cron": in_words({"kind": "cron", "spec": spec}, zone or "UTC")}
    return {"id": trigger_id, "when": _given(rhythm | {"timezone": zone})}


def _terms(known: fleet.Fleet, stored: Table, action: Action) -> Table:
    def called(peer: str) -> str:
        with contextlib.suppress(Refusal):
            if known.find(name := known.name(peer)) == peer and name.lower() != "local":
                return name
        return peer

    terms = {"name": stored.get("name"), "enabled": None if action.enabled else False, "grants": action.grants or None}
    if action.owner.startswith((fleet.ONE_OF, fleet.EACH_OF)):
        return terms | {"group": action.owner.removeprefix(fleet.EACH_OF)}
    if action.failover:
        return terms | {"hosts": [called(peer) for peer in (action.owner, *action.failover)]}
    return terms | {"host": called(action.owner) if len(known.members) > 1 and action.owner in known.members else None}


def _jobs(action: Action, is_rule: bool) -> Iterator[Table]:
    """Yields the ways to say what a trigger runs, the plainest first. Its args may hold anything."""
    args = action.args or {}
    with contextlib.suppress(AttributeError, LookupError, TypeError):
        if is_rule and action.program == RULE:
            yield from _reactions(args)
        elif not is_rule and action.program == PROMPT:
            yield {key: args.get(key) for key in ("prompt", "rules", "tools", "model")} | {"timezone": args["tz"]}
        elif not is_rule and action.program == START:
            yield {"runbook": args["id"], "args": args["values"] or None}
    with contextlib.suppress(AttributeError, LookupError, TypeError):
        step = _step(action.program, args)
        if is_rule:
            yield {"mode": "rule", "approve": "effect" if action.autonomy == "confirm" else None} | step
        else:
            yield {"runnable": step["run"], "args": step.get("map")}


def _reactions(args: Table) -> Iterator[Table]:
    table = {"claim": bool(args.get("claimFolder")) or None, "claim_folder": args.get("claimFolder")}
    table |= {"extract": args.get("extract"), "model": args.get("model")}
    if agent := args.get("agent"):
        table |= {"mode": "agent", "timezone": args["tz"]} | {
            key: agent.get(key) for key in ("rules", "prompt", "tools")
        }
        yield table | {"reply": _given({key: agent.get(key) for key in ("draft", "style")}) or None}
        return
    steps = [_step(each["program"], each.get("args")) for each in args["actions"]]
    yield table | {"mode": "rule"} | steps[0]
    yield table | {"mode": "rule", "actions": steps, "action_mode": "parallel" if args.get("parallel") else None}


def _step(program: str, args: Any) -> Table:
    if program == COMMAND:
        program, args = AS_COMMAND + args["name"], args.get("args")
    return _given({"run": "local__" * ("__" in program) + program, "map": args or None})


def _given(table: Table) -> Table:
    return {key: value for key, value in table.items() if value is not None}
