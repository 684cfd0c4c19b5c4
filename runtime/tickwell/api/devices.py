"""The routes for an account's devices. `{device}` is an id, a name, or the start of an id."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path

from tickwell.api.access import TheDevice, TokenRoute
from tickwell.operations import devices
from tickwell.records.requests import Id
from tickwell_spaces.models import Model, Reply

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["devices"])

_Which = Annotated[Id, Path(alias="device")]


class Activate(Model):
    app: Literal["bao"]
    device: Id | None = None
    """By default, this one."""


class Invitation(Reply):
    invite: str
    expires_at: float
    addresses: list[str]


@router.get("/devices")
async def list_devices(device: TheDevice) -> devices.Listing:
    return await devices.listing(device)


@router.post("/devices/activate", status_code=204)
async def activate(device: TheDevice, body: Activate) -> None:
    """New triggers that name no owner go to the active device."""
    await devices.activate(device, body.device)


@router.post("/devices/invite", status_code=201)
async def invite(device: TheDevice) -> Invitation:
    """Good for one `tickwell join`. Whoever uses it gets everything in the account."""
    made, expires_at = await devices.invite(device)
    return Invitation(invite=str(made), expires_at=expires_at, addresses=made.addresses)


@router.post("/devices/{device:path}/rename", status_code=204)
async def rename_device(device: TheDevice, which: _Which, body: devices.Rename) -> None:
    await devices.rename(device, which, body)


@router.post("/devices/{device:path}/revoke")
async def revoke_device(device: TheDevice, which: _Which, body: devices.Revoke) -> devices.Revoked:
    """Nothing sent from now on can be opened by that device."""
    return await devices.revoke(device, which, body)


@router.put("/groups/{name:path}", status_code=204)
async def set_group(device: TheDevice, name: Id, body: devices.Group) -> None:
    """A trigger's owner may be `any:NAME` or `all:NAME`. No members removes the group."""
    await devices.set_group(device, name, body)
