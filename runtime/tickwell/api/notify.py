"""The routes for notifications: targets, and deliveries to them."""

from typing import Annotated

from fastapi import APIRouter, Query

from tickwell.api.access import TheDevice, TokenRoute
from tickwell.features.notify import deliveries, operations
from tickwell.records.requests import Id

router = APIRouter(prefix="/v1/notify", route_class=TokenRoute, tags=["notify"])


@router.get("/targets")
async def list_targets(device: TheDevice) -> operations.Targets:
    return await operations.listing(device)


@router.post("/targets", status_code=201)
async def add_target(device: TheDevice, body: operations.Add) -> operations.Shown:
    """No route gives the URL back."""
    return await operations.add(device, body)


@router.delete("/targets/{target:path}", status_code=204)
async def remove_target(device: TheDevice, target: str) -> None:
    """By its id or its name."""
    await operations.remove(device, target)


@router.post("/test")
async def try_targets(device: TheDevice, body: operations.Try) -> operations.Trials:
    """Send a line from this device, once, and say how each service answered."""
    return await operations.try_out(device, body)


@router.get("/deliveries")
async def list_deliveries(
    device: TheDevice, limit: Annotated[int, Query(ge=1, lt=2**31)] = 20, problems: bool = False
) -> deliveries.Log:
    """Newest first."""
    return await deliveries.log(device, limit, problems)


@router.post("/deliveries/{work_id}/resend", status_code=202)
async def resend(device: TheDevice, work_id: Id) -> deliveries.Resent:
    """A new delivery, by this device. The program that brought the first about does not run again."""
    return await deliveries.resend(device, work_id)
