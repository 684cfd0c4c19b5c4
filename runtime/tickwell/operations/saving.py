"""Write a trigger of any kind from an editor's fields, or say what that would come to."""

from typing import Any

from tickwell.operations import scheduling
from tickwell.operations.acting import Acting
from tickwell.operations.scheduling import When
from tickwell.records.requests import Id, RecordWrite
from tickwell.records.triggers import standing, trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.records.triggers.kinds import Calendar, Interval, Once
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


def save(acting: Acting, draft: Draft) -> Saved:
    """As an upsert of one trigger, but a definition that cannot fire is refused, and the times are read back."""
    return acting.tx.rehearse(lambda: _save(acting, draft)) if draft.dry_run else _save(acting, draft)


def _timing(acting: Acting, asker: When, kind: Json) -> Fields:
    scheduling.refuse_bare_number(asker.when)
    timing = scheduling.timing(acting, asker if kind == "once" else scheduling.as_interval(asker))
    if (kind, timing["kind"]) == ("once", "cron"):
        raise BadInput("time.unclear", f"{excerpt(asker.when)} repeats. Give one time, or make the trigger repeating.")
    if (kind, timing["kind"]) == ("cron", "once"):
        advice = 'Say how often, such as "every day at 9am", or make the trigger a once.'
        raise BadInput("time.unclear", f"{excerpt(asker.when)} is one time. {advice}")
    return timing


def _save(acting: Acting, draft: Draft) -> Saved:
    trigger_id, asker = draft.id or scheduling.fresh_id(acting, "trigger"), When(when=draft.when or "", tz=draft.tz)
    fields = RecordWrite.parse({"id": trigger_id, "fields": draft.fields}).fields
    if draft.when is not None:
        fields |= _timing(acting, asker, fields.get("kind"))
    warnings = acting.write(trigger_id, fields, ("trigger.invalid_spec",))
    record = acting.existing(trigger_id)
    defined, shown = trigger.definition(record), standing.view(record)
    is_timed = not isinstance(defined, Invalid) and isinstance(defined.when, Once | Calendar | Interval)
    coming = scheduling.read_back(acting, trigger_id, asker, []).next if is_timed and "nextRunAt" in shown else []
    return Saved(id=trigger_id, trigger={"id": trigger_id, **shown}, next=coming, warnings=warnings)
