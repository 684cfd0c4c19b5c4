"""Write a trigger of any kind from an editor's fields, or say what that would come to."""

from typing import Any

from tickwell.operations import scheduling
from tickwell.operations.context import Context
from tickwell.operations.scheduling import When
from tickwell.records.requests import Id, RecordWrite
from tickwell.records.triggers import status, trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.records.triggers.kinds import Cron, Interval, Once
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.values import Fields, Json


class Draft(Model):
    id: Id | None = None
    """By default, a new one."""
    fields: dict[str, Any]
    when: str | None = None
    """A phrase or cron, in place of `spec`. It must be of the `kind` in `fields`, if there is one."""
    tz: str | None = None
    dry_run: bool = False


class Saved(Reply):
    id: str
    trigger: dict[str, Any]
    next: list[str]
    warnings: list[str]


def save(context: Context, draft: Draft) -> Saved:
    """As an upsert of one trigger, but a definition that cannot fire is refused, and the times are read back."""
    return context.tx.rehearse(lambda: _save(context, draft)) if draft.dry_run else _save(context, draft)


def _timing(context: Context, asker: When, kind: Json) -> Fields:
    scheduling.refuse_bare_number(asker.when)
    timing = scheduling.timing(context, asker if kind == "once" else scheduling.as_interval(asker))
    if (kind, timing["kind"]) == ("once", "cron"):
        raise BadInput("time.unclear", f"{excerpt(asker.when)} repeats. Give one time, or make the trigger repeating.")
    if (kind, timing["kind"]) == ("cron", "once"):
        advice = 'Say how often, such as "every day at 9am", or make the trigger a once.'
        raise BadInput("time.unclear", f"{excerpt(asker.when)} is one time. {advice}")
    return timing


def _save(context: Context, draft: Draft) -> Saved:
    trigger_id, asker = draft.id or scheduling.fresh_id(context, "trigger"), When(when=draft.when or "", tz=draft.tz)
    fields = RecordWrite.parse({"id": trigger_id, "fields": draft.fields}).fields
    if draft.when is not None:
        fields |= _timing(context, asker, fields.get("kind"))
    warnings = context.write(trigger_id, fields, ("trigger.invalid_spec",))
    record = context.existing(trigger_id)
    defined, shown = trigger.definition(record), status.view(record)
    is_timed = not isinstance(defined, Invalid) and isinstance(defined.when, Once | Cron | Interval)
    coming = scheduling.read_back(context, trigger_id, asker, []).next if is_timed and "nextRunAt" in shown else []
    return Saved(id=trigger_id, trigger={"id": trigger_id, **shown}, next=coming, warnings=warnings)
