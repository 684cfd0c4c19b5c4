"""Sets, previews and snoozes reminders as people ask for them. The runtime does the date arithmetic."""

from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.operations import scheduling
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell.operations.scheduling import Armed, Placement, Scheduled, When, Which
from tickwell.records import datasets
from tickwell.records.requests import not_blank
from tickwell.records.triggers import trigger
from tickwell.records.triggers.advice import REMIND, REMINDER_CHARS_MAX
from tickwell.times import recurring, sentences, zones
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.record import Record
from tickwell_spaces.values import Fields, Json

RECURRING: Fields = {"catchUp": True, "ignoreRota": True}
"""A recurring reminder's options: late beats lost for it too, and it is no work that a rota should hold back."""

# Models read these descriptions. They have no examples, since a small model sets a reminder for each that it is shown.
Phrase = Annotated[str, Field(description="The time, copied from the person's own words. Do not work out dates.")]
Text = Annotated[str, Field(max_length=REMINDER_CHARS_MAX), AfterValidator(not_blank)]


class Reminder(When):
    when: Phrase
    text: Annotated[Text, Field(description="What to remind them of, without the time.")]

    @property
    def harmless(self) -> bool:
        try:
            return recurring.read(self.when, "UTC") is None
        except BadInput:
            return False


class Remind(Reminder, Placement):
    pass


class Snooze(When, Which):
    when: Phrase = "in 10 minutes"


class Sentence(Model):
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max)]
    tz: str | None = None


class Understood(Reply):
    when: str
    text: str
    """With `when`, the body of a request for that reminder."""
    next: list[str]
    warnings: list[str]


def remind(context: Context, request: Remind) -> Scheduled:
    """`when` is a phrase, such as "tomorrow 9am" or "every weekday at 7:30"."""
    fields = _fields(context, request) | request.placed(context.tx)
    return scheduling.arm(context, scheduling.fresh_id(context, "remind"), request, fields)


def remind_unless_set(context: Context, request: Reminder) -> Armed:
    """Sets a reminder, unless the same request has just set it. It only posts its text, so it inherits no grant."""
    context.caller.require_space(context.space)
    caller = replace(context.caller, grants=frozenset(), autonomy="autonomous", space=context.space)
    return scheduling.arm_unless_set(replace(context, caller=caller), "remind", request, _fields(context, request))


def snooze(context: Context, request: Snooze) -> Scheduled:
    """Give a once a new time, fired or not. A recurring reminder keeps its schedule, and comes once more."""
    scheduling.refuse_bare_number(request.when)
    if is_recurring_reminder(record := context.trigger(request.id)):
        return repeat_once(context, record, request).scheduled
    if not trigger.is_once(record):
        advice = "Set a reminder of its own, or see `tickwell pause`."
        raise BadInput("trigger.not_once", f"{excerpt(request.id)} is not a once, so it cannot be snoozed. {advice}")
    return scheduling.arm(
        context, request.id, request, {"spec": {"at": scheduling.instant(context, request.when, request)}}
    )


def repeat_once(context: Context, recurring_reminder: Record, request: When) -> Armed:
    """Sets a once with a recurring reminder's text."""
    scheduling.refuse_bare_number(request.when)
    scheduling.instant(context, request.when, request)  # This refuses a recurring phrase.
    body = {"when": request.when, "text": text_of(recurring_reminder), "tz": request.tz}
    return remind_unless_set(context, Reminder.parse(body))


async def preview_reminder(context: Context, request: Sentence) -> Understood:
    """Read "tomorrow 9am call the dentist" as a reminder, without setting it."""
    return await context.rehearse(_understand, request)


def is_recurring_reminder(record: Record) -> bool:
    fields = record.fields
    return fields.get("kind") == "cron" and fields.get("program") == REMIND and isinstance(fields.get("args"), dict)


def text_of(reminder: Record) -> Json:
    return args.get("text") if isinstance(args := reminder.fields.get("args"), dict) else None


def title(text: str) -> str:
    return " ".join(text.split())[:80]


def _understand(context: Context, sentence: Sentence) -> Understood:
    tz = sentence.tz or zones.local_name()
    when, text = sentences.split(sentence.text, tz, context.asked_at)
    scheduled = remind(context, Remind.parse({"when": when, "text": text, "tz": tz}))
    return Understood(when=when, text=text, next=scheduled.next, warnings=scheduled.warnings)


def _fields(context: Context, request: Reminder) -> Fields:
    fields = scheduling.timing(context, request) | {"name": title(request.text), "program": REMIND}
    fields["args"] = {"space": context.space, "chatId": datasets.general_chat(context.space), "text": request.text}
    return fields | (RECURRING if fields["kind"] == "cron" else {})


OPERATIONS = group(
    "triggers",
    "/v1/spaces/{space}",
    Operation(remind, "POST /reminders", 201),
    Operation(preview_reminder, "POST /reminders/preview"),
    Operation(snooze, "POST /triggers/snooze"),
)
