"""Gives a space's upcoming reminders as a calendar: once, or as a feed that a calendar app subscribes to.

A feed's secret is a local value of this device, so it is in no record, and neither syncs nor is exported.
"""

import asyncio
import hmac
import secrets
from dataclasses import replace
from typing import cast

from tickwell.features.calendar import upcoming
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell_spaces import catalog
from tickwell_spaces.errors import NotFound
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.snapshot import Snapshot

_LOCAL = "calendar feeds"


class Exported(Reply):
    ics: str
    events: int
    warnings: list[str]
    """What was left out for lack of room."""


class OpenFeed(Model):
    reset: bool = False
    """Whether to replace the secret, so that the old address stops working."""


class Feed(Reply):
    path: str
    """The feed's address on this API. It holds the secret."""


async def export_ics(context: Context) -> Exported:
    """Export the upcoming reminders as an iCalendar file, with an event for each time that one will fire."""
    found = await context.read(lambda snapshot: upcoming.find(snapshot, context.space, context.now))
    return await asyncio.to_thread(_exported, context.space, found)


def open_feed(context: Context, request: OpenFeed) -> Feed:
    """Give the address of this device's calendar feed for the space. The first call turns the feed on."""
    catalog.require_space(context.tx, context.space)
    kept = _secrets(context.tx)
    if request.reset or context.space not in kept:
        context.audit("feed.reset" if context.space in kept else "feed.open", [])
        kept[context.space] = secrets.token_hex(32)
        context.tx.set_local(_LOCAL, {**kept})
    return Feed(path=f"/v1/feeds/{kept[context.space]}.ics")


def close_feed(context: Context) -> None:
    """Turn the feed off. Its address never works again."""
    catalog.require_space(context.tx, context.space)
    kept = _secrets(context.tx)
    if kept.pop(context.space, None):
        context.tx.set_local(_LOCAL, {**kept})
        context.audit("feed.close", [])


async def read_feed(context: Context, secret: str) -> str:
    """Returns the calendar that a secret opens, whoever calls. Its route is in `api/feed.py`, since it is no JSON."""
    for space, kept in (await context.read(_secrets)).items():
        if hmac.compare_digest(kept.encode(), secret.encode(errors="replace")):
            return (await export_ics(replace(context, space=space))).ics
    raise NotFound("feed.not_found", "There is no feed at this address. `tickwell feed` prints the current one.")


def _exported(space: str, found: upcoming.Upcoming) -> Exported:
    from tickwell.features.calendar import ics  # Its library is slow to load.

    text, warnings = ics.write(space, found)
    return Exported(ics=text, events=len(found.fires), warnings=warnings)


def _secrets(snapshot: Snapshot) -> dict[str, str]:
    """Returns each feed's secret, by its space."""
    return cast(dict[str, str], snapshot.get_local(_LOCAL) or {})


OPERATIONS = group(
    "automation",
    "/v1/spaces/{space}",
    Operation(export_ics, "GET /reminders/ics"),
    Operation(open_feed, "POST /feed"),
    Operation(close_feed, "DELETE /feed", 204),
    Operation(read_feed),
)
