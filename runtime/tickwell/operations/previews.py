"""Say what a text or a trigger's fields would come to. Nothing is kept."""

from typing import Annotated, Any

from pydantic import Field

from tickwell import limits
from tickwell.operations import reminders, scheduling
from tickwell.operations.acting import Acting
from tickwell.operations.scheduling import When
from tickwell.records import standing, trigger
from tickwell.records.definition import Invalid
from tickwell.records.kinds import Calendar, Interval, Once
from tickwell.records.requests import Id, RecordWrite
from tickwell.times import sentences, zones
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.values import Fields, Json


class Sentence(Model):
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max)]
    tz: str | None = None


class Understood(Reply):
    when: str
    text: str
    """With `when`, the body of a request for that reminder."""
    next: list[str]
    warnings: list[str]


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


def understand(acting: Acting, sentence: Sentence) -> Understood:
    tz = sentence.tz or zones.local_name()
    when, text = sentences.split(sentence.text, tz, acting.asked_at)
    request = reminders.Remind.parse({"when": when, "text": text, "tz": tz})
    scheduled = acting.tx.rehearse(lambda: reminders.remind(acting, request))
    return Understood(when=when, text=text, next=scheduled.next, warnings=scheduled.warnings)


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
