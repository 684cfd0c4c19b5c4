"""Removes what is over: spent once triggers, and the records and journals of runs."""

from functools import partial
from typing import Annotated

from pydantic import Field

from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell.records import datasets, fleet
from tickwell.records.requests import Delete
from tickwell.records.triggers import trigger
from tickwell.runs import receipts, tables
from tickwell_spaces.errors import Unavailable
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.query import Query
from tickwell_spaces.record import Dataset
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_BATCH = 200  # Each is one transaction, which a reminder may have to wait for.


class Prune(Model):
    older_than_s: Annotated[float, Field(ge=0)] = 0
    dry_run: bool = False
    force: bool = False
    """Go on although a device is away."""


class Pruned(Reply):
    record_ids: list[str]
    """The ids of the pruned triggers."""
    runs: int


async def prune(context: Context, request: Prune) -> Pruned:
    """Delete spent once triggers, and every ended run that has no trigger, with its journal."""
    device, caller, space = context.device, context.caller, context.space
    store, before = device.store, context.now - request.older_than_s
    await context.require_space()
    triggers = datasets.on_anchor(space, datasets.TRIGGERS)
    settled = {"$nin": [*receipts.UNENDED, "retrying"]}

    async def find(dataset: Dataset, **wanted: object) -> list[Fields]:
        return (await store.query(dataset, Query(filter=wanted, projection={"triggerId": 1}))).records

    def delete_triggers(candidates: list[str], tx: Transaction) -> list[str]:
        # One that was snoozed since the query is live again, and stays.
        doomed = [each for each in candidates if (record := tx.live(triggers, each)) and trigger.is_spent(record)]
        delete = Delete.parse({"objectId": triggers.object_id, "dataset": triggers.name, "recordIds": doomed})
        device.writer.delete(tx, caller, space, delete)
        return doomed

    def delete_runs(dataset: Dataset, run_ids: list[str], tx: Transaction) -> None:
        for run_id in run_ids:
            tx.delete(dataset, run_id)

    spent = await find(triggers, kind="once", enabled=False, lastRunAt={"$lte": before}, lastStatus=settled)
    gone = [str(record["id"]) for record in spent]
    away = [peer for peer in device.mesh.others if not device.mesh.presence.reachable(peer)]
    if gone and away and not (request.force or request.dry_run):
        name = (await store.read(fleet.load)).name(away[0])
        message = (
            f"{name} is away, and a reminder that it has snoozed would be deleted too. Wait for it, or use --force."
        )
        raise Unavailable("prune.device_away", message)
    if not request.dry_run:
        gone = [each for batch in _batches(gone) for each in await store.write(partial(delete_triggers, batch))]

    kept, runs = {record["id"] for record in await find(triggers)} - set(gone), 0
    for dataset in (datasets.on_anchor(space, name) for name in receipts.DATASETS):
        ended = await find(dataset, ts={"$lte": before}, status=settled)
        orphans = [str(receipt["id"]) for receipt in ended if receipt.get("triggerId") not in kept]
        runs += len(orphans)
        for batch in () if request.dry_run else _batches(orphans):
            await store.write(partial(delete_runs, dataset, batch))
    if runs and not request.dry_run:
        await store.write(lambda tx: tables.forget_unused_sources(tx.sql))
    return Pruned(record_ids=gone, runs=runs)


def _batches(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH)]


OPERATIONS = group("triggers", "/v1/spaces/{space}", Operation(prune, "POST /triggers/prune"))
