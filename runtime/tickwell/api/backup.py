"""The routes that stream the whole account out.

A reply that fails midway breaks off without its last chunk.
"""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from tickwell.admin.backup import export, making
from tickwell.api.access import TheDevice, TokenRoute

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["backup"])

_BYTES, _LINES = "application/octet-stream", "application/jsonl"
_PRIVATE = {"Cache-Control": "no-store"}


@router.post("/backup", response_class=StreamingResponse, responses={200: {"content": {_BYTES: {}}}})
async def backup(device: TheDevice) -> StreamingResponse:
    """Download a backup: one encrypted file, for `tickwell restore`. Any unrevoked recovery key opens it."""
    return StreamingResponse(await making.make(device), media_type=_BYTES, headers=_PRIVATE)


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {_LINES: {}}}})
async def export_records(device: TheDevice) -> StreamingResponse:
    """Export every space's records, as JSON Lines. Not encrypted."""
    return StreamingResponse(export.lines(device.store, device.clock.now()), media_type=_LINES, headers=_PRIVATE)
