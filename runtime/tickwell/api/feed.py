"""The route that a calendar app subscribes to. Such an app can send no token, so the secret is in the path."""

from fastapi import APIRouter, Response

from tickwell.api.access import OpenRoute, TheCaller, TheDevice
from tickwell.operations.context import Context

router = APIRouter(prefix="/v1", route_class=OpenRoute, tags=["device"])

_CALENDAR = "text/calendar"
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


@router.head("/feeds/{secret}.ics", include_in_schema=False)
@router.get("/feeds/{secret}.ics", response_class=Response, responses={200: {"content": {_CALENDAR: {}}}})
async def read_feed(device: TheDevice, caller: TheCaller, secret: str) -> Response:
    """Read a space's upcoming reminders as a calendar. `tickwell feed` prints the address."""
    operation = next(each for each in device.operations if each.name == "read_feed")
    text = await Context(device, caller, device.space).call(operation.function, secret)
    return Response(text, media_type=_CALENDAR, headers=_HEADERS)
