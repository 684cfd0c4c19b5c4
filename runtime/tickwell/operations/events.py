"""Send an event, and try a rule's patterns."""

from typing import Any

from tickwell.operations.context import Context
from tickwell.records import events
from tickwell.records.triggers import patterns
from tickwell_spaces.models import Model


class Trial(Model):
    match: dict[str, str]
    payload: dict[str, Any]


class Tried(Model):
    matches: bool
    reason: str | None


def emit(context: Context, event: events.Event) -> events.Taken:
    """An event starts rules with their own grants, so it takes a person, or their approval."""
    context.require_person("send an event")
    return events.add(context.tx, context.caller, context.space, event)


def try_match(trial: Trial) -> Tried:
    for name, pattern in trial.match.items():
        patterns.check(f"match.{name}", pattern)
    reason = patterns.miss(trial.match, trial.payload)
    return Tried(matches=reason is None, reason=reason)
