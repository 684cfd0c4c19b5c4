"""The route for the checks that only a running device can make."""

from fastapi import APIRouter

from tickwell.admin.doctor import examining
from tickwell.admin.doctor.checks import Report
from tickwell.api.access import TheDevice, TokenRoute

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["doctor"])


@router.post("/doctor")
async def doctor(device: TheDevice) -> Report:
    """It reads the whole database and commits one write. A check that fails is still a 200."""
    return Report(checks=await examining.running(device))
