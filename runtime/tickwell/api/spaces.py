"""The routes for spaces, and their settings."""

from typing import Any

from fastapi import APIRouter

from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.records import datasets, settings
from tickwell.records.requests import Id
from tickwell_spaces import catalog
from tickwell_spaces.models import Model
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["spaces"])


class NewSpace(Model):
    name: Id


class Space(NewSpace):
    id: str


class Spaces(Model):
    spaces: list[Space]


class Settings(settings.Defaults, settings.OfSpace):
    pass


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
    return Space(**(await device.store.write(lambda tx: device.writer.create_space(tx, caller, body.name)))._asdict())


@router.get("/spaces/{space}/settings")
async def read_settings(device: TheDevice, space: str) -> Settings:
    """This device's defaults, and the space's retention."""

    def work(snapshot: Snapshot) -> Settings:
        catalog.require_space(snapshot, space)
        return Settings.parse(
            settings.defaults(snapshot).model_dump() | settings.of_space(snapshot, space).model_dump()
        )

    return await device.store.read(work)


@router.patch("/spaces/{space}/settings")
async def change_settings(device: TheDevice, caller: TheCaller, space: str, body: dict[str, Any]) -> Settings:
    """Only the settings sent change, and null puts one back to its default."""

    def work(tx: Transaction) -> None:
        catalog.require_space(tx, space)
        settings.change(tx, space, body)
        device.writer.audit(tx, caller, space, "settings.change", list(body), body)

    await device.store.write(work)
    return await read_settings(device, space)
