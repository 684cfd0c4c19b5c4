"""Say what reminder a sentence would set. Nothing is kept."""

from typing import Annotated

from pydantic import Field

from tickwell import limits
from tickwell.operations import reminders
from tickwell.operations.context import Context
from tickwell.times import sentences, zones
from tickwell_spaces.models import Model, Reply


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
    request = reminders.Remind.parse({"when": when, "text": text, "tz": tz})
    scheduled = context.tx.rehearse(lambda: reminders.remind(context, request))
    return Understood(when=when, text=text, next=scheduled.next, warnings=scheduled.warnings)
