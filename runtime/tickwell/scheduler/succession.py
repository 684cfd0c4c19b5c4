"""Take up what a removed device, or a lost life of this one, left unfinished."""

import asyncio
from functools import partial

from tickwell.records import datasets, fleet
from tickwell.runs import receipts, tables
from tickwell.runs.execution import Surroundings, patiently
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.query import Query
from tickwell_spaces.record import Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import roster
from tickwell_spaces.sync.mesh import Mesh
from tickwell_spaces.transaction import Change, Transaction

_REPLACES = "replaces"
_RECEIPTS = (datasets.TRIGGER_RUNS, datasets.OTHER_RUNS)


def replace_later(tx: Transaction, old: str, successor: str) -> None:
    """A restored device revokes the one that it replaces after its first sync, so that it keeps that one's invitees."""
    tx.set_local(_REPLACES, {"old": old, "successor": successor})


def revoke(tx: Transaction, key: DeviceKey, peer: str, successor: str) -> None:
    """Triggers that this device has yet to hear of keep the old name, and reach the successor through the roster."""
    before = fleet.load(tx).members
    roster.add(tx, [roster.load(tx).revocation(key, peer, successor)])
    after = fleet.load(tx)
    for removed in sorted(set(before) - set(after.members)):
        for dataset in tx.datasets(datasets.TRIGGERS):
            for trigger_id in tx.ids_where(dataset, "owner", removed):
                tx.set(dataset, trigger_id, {"owner": after.heir(removed)})


async def serve(around: Surroundings, mesh: Mesh) -> None:
    store, changed = around.store, asyncio.Event()
    members = mesh.here.roster

    def may_be_orphan(change: Change) -> bool:
        """A run's record can arrive long after the start, or the revocation, that left it without a journal."""
        fields = change.record.fields
        if change.dataset.name not in _RECEIPTS or fields.get("status") not in receipts.UNENDED:
            return False
        if fields.get("device") == around.device:
            return change.writer != store.writer_id
        return str(fields.get("device")) not in members.devices

    def note(changes: list[Change]) -> None:
        if any(change.dataset == roster.STATEMENTS or may_be_orphan(change) for change in changes):
            changed.set()

    store.listeners.append(note)
    await mesh.catch_up()
    if await store.read(lambda snapshot: snapshot.get_local(_REPLACES)):
        await patiently(around, partial(_replace, mesh.here.key))
    while True:
        changed.clear()
        if (members := await store.read(roster.load)).founder:
            await _end_orphans(around)
        await changed.wait()


def _replace(key: DeviceKey, tx: Transaction) -> None:
    plan, members = tx.get_local(_REPLACES), fleet.load(tx).members
    if isinstance(plan, dict) and plan["old"] in members and key.peer_id in members:
        successor = str(plan["successor"])
        revoke(tx, key, str(plan["old"]), successor if successor in members else key.peer_id)
    tx.set_local(_REPLACES, None)


async def _end_orphans(around: Surroundings) -> None:
    """A run that is this device's to finish, and whose journal is not here, can never go on."""

    def work(dataset: Dataset, run_ids: list[str], tx: Transaction) -> None:
        for run_id in run_ids:
            receipt = tx.live(dataset, run_id)
            unended = receipt and receipt.fields["status"] in receipts.UNENDED and not tables.exists(tx.sql, run_id)
            if receipt and unended and fleet.load(tx).heir(str(receipt.fields["device"])) == around.device:
                receipts.interrupt(tx, dataset, receipt, "Its journal was lost with the device that ran it.")

    query = Query(filter={"status": {"$in": receipts.UNENDED}}, projection={"id": 1})
    for name in _RECEIPTS:
        for dataset in await around.store.read(partial(Snapshot.datasets, name=name)):
            if found := [hit.id for hit in (await around.store.query(dataset, query)).hits]:
                await patiently(around, partial(work, dataset, found))
