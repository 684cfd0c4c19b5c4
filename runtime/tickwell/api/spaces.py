"""The routes for spaces, and for the triggers in them."""

from fastapi import APIRouter

from tickwell import reminders, tidying
from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.records import datasets
from tickwell.records.requests import Id
from tickwell_spaces import catalog
from tickwell_spaces.models import Model

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["spaces"])


class NewSpace(Model):
    name: Id


class Space(NewSpace):
    id: str


class Spaces(Model):
    spaces: list[Space]


class Warnings(Model):
    warnings: list[str]


class Environment(Model):
    space: str
    anchor: str
    chat: str
    peer: str


@router.get("/env")
async def environment(device: TheDevice, space: str | None = None) -> Environment:
    """The ids that scripts need, for a space. By default, the first."""
    chosen = space or device.space
    await device.store.read(lambda snapshot: catalog.require_space(snapshot, chosen))
    return Environment(
        space=chosen, anchor=datasets.anchor(chosen), chat=datasets.general_chat(chosen), peer=device.peer_id
    )


@router.get("/spaces")
async def list_spaces(device: TheDevice) -> Spaces:
    return Spaces(spaces=[Space(**space._asdict()) for space in await device.store.read(catalog.list_spaces)])


@router.post("/spaces", status_code=201)
async def create_space(device: TheDevice, caller: TheCaller, body: NewSpace) -> Space:
    """The space comes with its trigger anchor and its chat."""
    return Space(**(await device.store.write(lambda tx: device.door.create_space(tx, caller, body.name)))._asdict())


@router.post("/spaces/{space}/reminders", status_code=201)
async def remind(device: TheDevice, caller: TheCaller, space: str, body: reminders.Remind) -> reminders.Scheduled:
    """`when` is a phrase, such as "tomorrow 9am"."""
    return await reminders.remind(device, caller, space, body)


@router.post("/spaces/{space}/triggers/snooze")
async def snooze(device: TheDevice, caller: TheCaller, space: str, body: reminders.Snooze) -> reminders.Scheduled:
    """Give a once a new time, whether it has fired or not."""
    return await reminders.snooze(device, caller, space, body)


@router.post("/spaces/{space}/triggers/pin")
async def pin(device: TheDevice, caller: TheCaller, space: str, body: reminders.Pin) -> Warnings:
    """Choose which devices fire a trigger, by name."""
    return Warnings(warnings=await reminders.pin(device, caller, space, body))


@router.post("/spaces/{space}/triggers/prune")
async def prune(device: TheDevice, caller: TheCaller, space: str, body: tidying.Prune) -> tidying.Pruned:
    """Delete spent once triggers, and every ended run that has no trigger, with its journal."""
    return await tidying.prune(device, caller, space, body)
