"""Reminders as people ask for them: set and snooze. The runtime does the date arithmetic."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.operations import scheduling
from tickwell.operations.context import Context, Which
from tickwell.operations.scheduling import Placement, Scheduled, When
from tickwell.records import datasets
from tickwell.records.requests import not_blank
from tickwell.records.triggers import trigger
from tickwell.records.triggers.advice import REMIND, REMINDER_CHARS_MAX
from tickwell.times import sentences, zones
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.values import Fields

RECURRING: Fields = {"catchUp": True, "ignoreRota": True}
"""Late beats lost for a recurring reminder too, and it is no work that a rota should hold back."""

Text = Annotated[str, Field(max_length=REMINDER_CHARS_MAX), AfterValidator(not_blank)]


class Remind(When, Placement):
    text: Text


class Snooze(When, Which):
    pass


def remind(context: Context, request: Remind) -> Scheduled:
    return scheduling.arm(context, scheduling.fresh_id(context, "remind"), request, reminder_fields(context, request))


def reminder_fields(context: Context, request: Remind) -> Fields:
    fields = scheduling.timing(context, request) | request.placed(context.tx)
    fields |= {"name": title(request.text), "program": REMIND}
    fields["args"] = {"space": context.space, "chatId": datasets.general_chat(context.space), "text": request.text}
    return fields | (RECURRING if fields["kind"] == "cron" else {})


def title(text: str) -> str:
    return " ".join(text.split())[:80]


def snooze(context: Context, request: Snooze) -> Scheduled:
    """Give a once a new time, whether it has fired or not."""
    scheduling.refuse_bare_number(request.when)
    if not trigger.is_once(context.existing(request.id)):
        advice = "Set a reminder of its own, or see `tickwell pause`."
        raise BadInput("trigger.not_once", f"{excerpt(request.id)} is not a once, so it cannot be snoozed. {advice}")
    return scheduling.arm(
        context, request.id, request, {"spec": {"at": scheduling.instant(context, request.when, request)}}
    )


class Sentence(Model):
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max)]
    tz: str | None = None


class Understood(Reply):
    when: str
    text: str
    """With `when`, the body of a request for that reminder."""
    next: list[str]
    warnings: list[str]


def understand(context: Context, sentence: Sentence) -> Understood:
    tz = sentence.tz or zones.local_name()
    when, text = sentences.split(sentence.text, tz, context.asked_at)
    request = Remind.parse({"when": when, "text": text, "tz": tz})
    scheduled = context.tx.rehearse(lambda: remind(context, request))
    return Understood(when=when, text=text, next=scheduled.next, warnings=scheduled.warnings)
