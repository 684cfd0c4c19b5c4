"""Sends an event, tries a rule's patterns, and says how the sources are."""

from typing import Annotated, Any

from pydantic import Field

from tickwell import limits
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell.records import events
from tickwell.records.events import Event, SourceStatus, Taken
from tickwell.records.triggers import patterns
from tickwell_spaces.models import Model


class Matching(Model):
    match: Annotated[dict[str, str], Field(max_length=limits.match_patterns_max)]
    payload: dict[str, Any]


class Tried(Model):
    matches: bool
    reason: str | None


class Sources(Model):
    sources: list[SourceStatus]


def emit(context: Context, request: Event) -> Taken:
    """Send an event. A repeated `id` is one event. The dataset `agent_events` says what became of it."""
    context.require_person("send an event")  # It starts rules, which have grants of their own.
    return events.add(context.tx, context.caller, context.space, request)


async def try_match(_: Context, request: Matching) -> Tried:
    """Try a rule's patterns on a payload. Nothing fires."""
    for name, pattern in request.match.items():
        patterns.check(f"match.{name}", pattern)
    reason = patterns.miss(request.match, request.payload)
    return Tried(matches=reason is None, reason=reason)


async def sources(context: Context) -> Sources:
    """List this device's sources, and whether each is available."""
    return Sources(sources=[SourceStatus(source="webhook", available=True), *context.device.source_statuses()])


OPERATIONS = group(
    "automation",
    "/v1",
    Operation(emit, "POST /spaces/{space}/events", 202),
    Operation(try_match, "POST /match"),
    Operation(sources, "GET /sources"),
)
