"""The routes that query a dataset, and subscribe to it. They pass stored JSON on without parsing it."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from tickwell.api.access import SpaceRoute, TheCaller, TheDevice, TheTraffic
from tickwell.device import Device
from tickwell.records.requests import Find, readable
from tickwell_spaces import values
from tickwell_spaces.errors import Refusal
from tickwell_spaces.models import Model
from tickwell_spaces.query import Hit, Page
from tickwell_spaces.record import Dataset
from tickwell_spaces.subscription import Difference

router = APIRouter(prefix="/v1/spaces/{space}", route_class=SpaceRoute, tags=["records"])

_KEEPALIVE_S = 15


class Records(Model):
    records: list[dict[str, Any]]
    total: int | None = None
    has_next: bool | None = None


@router.post("/query", response_model=Records)
async def query(device: TheDevice, traffic: TheTraffic, caller: TheCaller, space: str, body: Find) -> Response:
    """Query a dataset. Filters are MongoDB's. No limit means all."""
    dataset = await readable(device.store, caller, space, body)
    page = await traffic.build_reply(lambda bytes_max: device.store.query(dataset, body, bytes_max=bytes_max))
    return Response(_page(page), media_type="application/json")


@router.post(
    "/query/subscribe", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def subscribe(
    request: Request, device: TheDevice, caller: TheCaller, space: str, body: Find
) -> StreamingResponse:
    """Subscribe to a query, as server-sent events: `ready`, `snapshot`, any number of `changes`, and `closed`."""
    events = _events(request, device, await readable(device.store, caller, space, body), body)
    await anext(events)  # A wrong query is refused here, while there is still a status to refuse it with.
    return StreamingResponse(events, media_type="text/event-stream", headers={"Cache-Control": "no-store"})


async def _events(request: Request, device: Device, dataset: Dataset, query: Find) -> AsyncIterator[bytes]:
    """Yields a subscription's events.

    No variable here keeps an event, which would stay in memory for as long as its caller does not read.
    """
    gate = request.app.state.traffic.build_reply
    with device.store.subscribe(dataset, query) as subscription:
        if connection := getattr(request.state, "connection", None):
            connection.kept_bytes = subscription.size_bytes
        opening = [_event("ready", "{}") + _event("snapshot", _page(await subscription.snapshot(gate)))]
        yield b""
        yield opening.pop()
        while not subscription.closed:
            yield b""  # The server lets go of the last event.
            try:
                async with asyncio.timeout(_KEEPALIVE_S):
                    await subscription.wait()
                if not subscription.closed:
                    yield _changes(await subscription.difference(gate))
            except TimeoutError:
                yield b": keep-alive\n\n"
            except Refusal as refusal:
                subscription.close(refusal.code)
        yield _event("closed", values.dump({"reason": subscription.closed}))


def _event(name: str, data: str) -> bytes:
    return f"event: {name}\ndata: {data}\n\n".encode()


def _page(page: Page) -> str:
    counts = {"total": page.total, "hasNext": page.has_next}
    rest = "".join(f',"{name}":{values.dump(value)}' for name, value in counts.items() if value is not None)
    return f'{{"records":{page.records_json()}{rest}}}'


def _changes(difference: Difference | None) -> bytes:
    def docs(hits: list[Hit]) -> str:
        return ",".join(f'{{"id":{values.dump(hit.id)},"doc":{hit.doc}}}' for hit in hits)

    if not difference:
        return b""
    removed = values.dump([{"id": record_id} for record_id in difference.removed])
    added, updated = docs(difference.added), docs(difference.updated)
    return _event("changes", f'[{{"added":[{added}],"updated":[{updated}],"removed":{removed}}}]')
