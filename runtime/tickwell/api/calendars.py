"""The routes for calendars. A feed's URL goes in, and never comes out."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from tickwell import limits
from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.features.calendar import calendars, loader
from tickwell.features.calendar.calendars import Calendar, Name
from tickwell.records import fleet
from tickwell.times import zones
from tickwell_spaces.errors import BadInput
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

router = APIRouter(prefix="/v1/calendars", route_class=TokenRoute, tags=["automation"])


class NewCalendar(Model):
    location: Annotated[str, Field(max_length=limits.http_url_chars_max, repr=False)]
    """A file's absolute path, or a feed's URL."""
    devices: Annotated[list[str], Field(max_length=limits.devices_max)] = []
    """Default: this one."""
    lead_s: Annotated[float | None, Field(ge=0, le=limits.calendar_lead_seconds_max)] = 600
    tz: str | None = None
    """Default: this device's."""


class ShownCalendar(Reply):
    name: str
    location: str
    """Of a feed, only the host."""
    devices: list[str]
    lead_s: float | None
    tz: str


class ShownCalendars(Reply):
    calendars: list[ShownCalendar]


@router.get("")
async def list_calendars(device: TheDevice) -> ShownCalendars:
    """`GET /v1/sources` says whether this device can read its own."""
    found = await device.store.read(lambda snapshot: [_shown(snapshot, name) for name in calendars.load(snapshot)])
    return ShownCalendars(calendars=sorted(found, key=lambda each: each.name))


@router.put("/{name}")
async def put_calendar(device: TheDevice, caller: TheCaller, name: Name, body: NewCalendar) -> ShownCalendar:
    """Adds it, or replaces it whole."""
    location, tz = body.location.strip(), zones.canonical(body.tz or zones.local_name())
    if not location.startswith("/"):
        loader.feed_request(location)
    elif "\0" in location:
        raise BadInput("calendar.invalid", "A file's path cannot hold a NUL.")

    def work(tx: Transaction) -> ShownCalendar:
        readers = sorted(set(map(fleet.load(tx).find, body.devices))) or [device.peer_id]
        calendars.put(tx, name, Calendar(location=location, devices=readers, lead_s=body.lead_s, tz=tz))
        shown = _shown(tx, name)
        device.writer.audit(tx, caller, None, "calendar.set", [name], {"location": shown.location})
        return shown

    return await device.store.write(work)


@router.delete("/{name}", status_code=204)
async def remove_calendar(device: TheDevice, caller: TheCaller, name: Name) -> None:
    def work(tx: Transaction) -> None:
        calendars.remove(tx, name)
        device.writer.audit(tx, caller, None, "calendar.remove", [name])

    await device.store.write(work)


def _shown(snapshot: Snapshot, name: str) -> ShownCalendar:
    found, known = calendars.load(snapshot)[name], fleet.load(snapshot)
    readers = [known.name(known.heir(peer) or peer) for peer in found.devices]
    return ShownCalendar(
        name=name, location=loader.masked_location(found), devices=readers, lead_s=found.lead_s, tz=found.tz
    )
