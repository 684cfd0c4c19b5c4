"""The routes that give out the whole account, and take an export in.

A reply that fails midway breaks off without its last chunk.
"""

import asyncio
from functools import partial

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from tickwell.admin.backup import export, importing, making
from tickwell.api.access import TheCaller, TheDevice, TokenRoute

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["backup"])

_BYTES, _LINES = "application/octet-stream", "application/jsonl"
_PRIVATE = {"Cache-Control": "no-store"}


@router.post("/backup/keys", status_code=201)
async def admit_recovery_key(device: TheDevice, body: making.RecoveryKey) -> making.Admitted:
    """Whoever has this key's secret can open later backups, and join the account."""
    return await making.admit(device, body)


@router.post("/backup", response_class=StreamingResponse, responses={200: {"content": {_BYTES: {}}}})
async def backup(device: TheDevice) -> StreamingResponse:
    """One encrypted file, for `tickwell restore`. Any standing recovery key opens it."""
    return StreamingResponse(await making.make(device), media_type=_BYTES, headers=_PRIVATE)


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {_LINES: {}}}})
async def export_records(device: TheDevice) -> StreamingResponse:
    """Every space's records, as JSON Lines. Not encrypted."""
    return StreamingResponse(export.lines(device.store, device.clock.now()), media_type=_LINES, headers=_PRIVATE)


@router.post("/import")
async def import_records(device: TheDevice, caller: TheCaller, body: importing.Batch) -> importing.Loaded:
    """Load some lines of an export: all of them, or none. Sending them again adds nothing."""
    load = partial(importing.load, lines=await asyncio.to_thread(importing.parse, body))
    return await (device.rehearse if body.dry_run else device.act)(load, caller, device.space, body)
