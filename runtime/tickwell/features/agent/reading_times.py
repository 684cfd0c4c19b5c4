"""The effects with which the chat agent reads a person's times, where it has no model to do so."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from tickwell import limits
from tickwell.operations import timing
from tickwell.operations.context import Context, Services
from tickwell.operations.operation import Zoned
from tickwell.runs.effect import Call, Effect, Read
from tickwell.times import reader, stretches, zones
from tickwell.times.sentences import splitting
from tickwell.times.speaker import Speaker
from tickwell.times.words import unclear
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput


class Words(Zoned):
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max)]


class Phrase(Words):
    when: str
    of_days: bool = False
    """Whether it names a stretch of days, as for a skip."""


def effects(device: Services) -> dict[str, Effect]:
    async def spoken(work: Callable[[Any, Speaker], object], call: Call, given: Words) -> str:
        context = Context(device, call.caller, call.spec.space, asked_earlier_at=call.spec.asked_at or call.now)
        return values.dump(work(given, await context.read(partial(timing.speaker, context, given, given.text))))

    return {
        "time.local": Read(Zoned, _local_time),
        "time.split": Read(Words, partial(spoken, _split)),
        "time.find": Read(Words, partial(spoken, _find)),
        "time.question": Read(Phrase, partial(spoken, _question)),
    }


async def _local_time(call: Call, given: Zoned) -> str:
    return values.dump(zones.spoken(int(call.now), given.zone))


def _split(given: Words, speaker: Speaker) -> dict[str, str]:
    """Returns the `when` and `text` of a sentence that asks for one reminder, at a time that can be read."""
    (when, text, _), *more = splitting.split(given.text)
    if more:
        raise unclear("That asks for several reminders. Give one at a time.")
    reader.read(when, speaker)
    return {"when": when, "text": text}


def _find(given: Words, _: Speaker) -> dict[str, object]:
    """Returns whether the words are only a time, whether they ask for a reminder, and each reminder that they hold."""
    found = [each._asdict() for each in splitting.find(given.text)]
    return {"isTime": reader.is_time(given.text), "asks": splitting.asks_for_reminder(given.text), "reminders": found}


def _question(given: Phrase, speaker: Speaker) -> dict[str, object] | None:
    """Returns the `cause` and `choices` of a phrase that has several likely readings."""
    try:
        timing.refuse_bare_number(given.when)
        (stretches.read if given.of_days else reader.read)(given.when, speaker)
    except BadInput as refusal:
        return refusal.details
    return None
