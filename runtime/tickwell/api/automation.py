"""The routes for events, their sources, the rota, and rulebooks."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from tickwell import limits
from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.features.rulebook import exporting, importing, tables
from tickwell.features.sources import Status
from tickwell.operations import events as emitting
from tickwell.operations import shifts
from tickwell.records import events, rota
from tickwell_spaces import catalog
from tickwell_spaces.models import Model

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["automation"])


class Matching(emitting.Trial):
    match: Annotated[dict[str, str], Field(max_length=limits.match_patterns_max)]


class Sources(Model):
    sources: list[Status]


@router.post("/spaces/{space}/events", status_code=202)
async def emit(device: TheDevice, caller: TheCaller, space: str, body: events.Event) -> events.Taken:
    """A repeated `id` is one event. The dataset `agent_events` says what became of it."""
    return await device.act(emitting.emit, caller, space, body)


@router.post("/match")
async def try_match(body: Matching) -> emitting.Tried:
    """Try a rule's patterns on a payload. Nothing fires."""
    return emitting.try_match(body)


@router.get("/sources")
async def sources(device: TheDevice) -> Sources:
    """Those of this device."""
    watched = [status for source in device.sources for status in source.statuses()]
    return Sources(sources=[Status(source="webhook", available=True), *watched])


@router.get("/spaces/{space}/rota")
async def read_rota(device: TheDevice, space: str) -> shifts.RotaStatus:
    await device.store.read(lambda snapshot: catalog.require_space(snapshot, space))
    found = await device.store.read(lambda snapshot: rota.load(snapshot, space))
    return shifts.standing(rota.Gate(found, device.conditions), device.clock.now())


@router.patch("/spaces/{space}/rota")
async def change_rota(device: TheDevice, caller: TheCaller, space: str, body: dict[str, Any]) -> shifts.RotaStatus:
    """Only the fields sent change. `days` is replaced whole."""
    await device.act(shifts.change_rota, caller, space, body)
    return await read_rota(device, space)


@router.post("/spaces/{space}/rota/break")
async def take_break(device: TheDevice, caller: TheCaller, space: str, body: shifts.Break) -> shifts.RotaStatus:
    """It ends by itself."""
    await device.act(shifts.take_break, caller, space, body)
    return await read_rota(device, space)


@router.post("/spaces/{space}/rulebook")
async def import_rulebook(
    device: TheDevice, caller: TheCaller, space: str, body: importing.Import
) -> importing.Imported:
    """Load rules, schedules, runbooks and the rota from TOML: all of it, or none."""
    book = await asyncio.to_thread(tables.read, body.toml)
    load = partial(importing.load, book=book, commands_file=device.home.commands_file)
    return await (device.rehearse if body.dry_run else device.act)(load, caller, space, body)


@router.get("/spaces/{space}/rulebook")
async def export_rulebook(device: TheDevice, caller: TheCaller, space: str) -> exporting.Exported:
    return await device.rehearse(exporting.export, caller, space, device.home.commands_file)
