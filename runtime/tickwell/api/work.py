"""The routes for durable work, and for approvals."""

from typing import Any

from fastapi import APIRouter

from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.operations import work
from tickwell.records import datasets
from tickwell.records.requests import Id
from tickwell.runs import approvals
from tickwell_spaces import catalog
from tickwell_spaces.models import Model
from tickwell_spaces.query import Query
from tickwell_spaces.transaction import Transaction

router = APIRouter(prefix="/v1", route_class=TokenRoute, tags=["work"])


class Enqueued(Model):
    id: str


class Cancelled(Model):
    result: work.Cancellation


class Pending(Model):
    approvals: list[dict[str, Any]]


class Answer(Model):
    decision: approvals.Decision


@router.post("/spaces/{space}/work", status_code=201)
async def enqueue(device: TheDevice, caller: TheCaller, space: str, body: work.Enqueue) -> Enqueued:
    """An intent that the program's `parse_intent` refuses is a 400, and leaves nothing."""
    return Enqueued(id=await work.enqueue(device, caller, space, body))


@router.get("/spaces/{space}/work/{work_id}")
async def work_state(device: TheDevice, space: str, work_id: Id) -> work.State:
    """Folded from the ledger."""
    return await work.state(device, space, work_id)


@router.post("/spaces/{space}/work/{work_id}/cancel")
async def cancel_work(device: TheDevice, caller: TheCaller, space: str, work_id: Id) -> Cancelled:
    return Cancelled(result=await work.cancel(device, caller, space, work_id))


@router.get("/approvals")
async def pending_approvals(device: TheDevice) -> Pending:
    """Of every space and device, oldest first."""
    wanted, found = Query(filter={"status": "pending", "expiresAt": {"$gt": device.clock.now()}}), []
    for space in await device.store.read(catalog.list_spaces):
        page = await device.store.query(datasets.on_anchor(space.id, datasets.APPROVALS), wanted)
        found += [record | {"space": space.id} for record in page.records]
    return Pending(approvals=found)


@router.post("/approvals/{approval_id}")
async def answer_approval(device: TheDevice, caller: TheCaller, approval_id: Id, body: Answer) -> Answer:
    """The device that has the run takes the first answer that it sees."""

    def record(tx: Transaction) -> None:
        space = approvals.answer(tx, caller, device.peer_id, approval_id, body.decision)
        device.writer.audit(tx, caller, space, f"approval.{body.decision}", [approval_id])

    await device.store.write(record)
    return body
