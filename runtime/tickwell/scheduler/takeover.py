"""Take up what a removed device, or a lost life of this one, left unfinished."""

import asyncio
from functools import partial
from typing import cast

from tickwell.features.notify import notices
from tickwell.records import datasets, fleet
from tickwell.runs import orphans, receipts, tables
from tickwell.runs.execution import RunContext, write_with_retry
from tickwell.runs.work import attempts
from tickwell.scheduler import retention, stale_runs
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.logs import log
from tickwell_spaces.query import Query
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import roster
from tickwell_spaces.sync.catch_up import Stage
from tickwell_spaces.sync.mesh import Mesh
from tickwell_spaces.transaction import Change, Transaction

_LOOK_S, _BACKLOG_S = 2, 600
_RECEIPTS = (datasets.TRIGGER_RUNS, datasets.OTHER_RUNS)


def replace_later(tx: Transaction, old: str, successor: str) -> None:
    """A restored device revokes the one that it replaces when it first runs.

    The backup may predate some of that one's invitees. So until a peer has been synced with, the revocation spares them
    all; a second then removes those that the peer did not know either.
    """
    tx.set_local(fleet.REPLACES, {"old": old, "successor": successor})


def revoke(tx: Transaction, key: DeviceKey, peer: str, successor: str, spare_invitees: bool = False) -> None:
    """Triggers that this device has yet to hear of keep the old name, and reach the successor through the roster."""
    before = fleet.load(tx).members
    roster.add(tx, [roster.load(tx).revocation(key, peer, successor, spare_invitees)])
    after = fleet.load(tx)
    for removed in sorted(set(before) - set(after.members)):
        for dataset in tx.datasets(datasets.TRIGGERS):
            for trigger_id in tx.ids_where(dataset, "owner", removed):
                tx.set(dataset, trigger_id, {"owner": after.heir(removed)})


async def serve(context: RunContext, mesh: Mesh) -> None:
    store, changed = context.store, asyncio.Event()
    members = mesh.context.roster

    def may_be_orphan(change: Change) -> bool:
        """A run's record can arrive long after the start, or the revocation, that left it without a journal."""
        fields = change.record.fields
        if change.dataset.name not in _RECEIPTS or fields.get("status") not in receipts.UNENDED:
            return False
        if fields.get("device") == context.device:
            return change.writer_id != store.writer_id
        return str(fields.get("device")) not in members.devices

    def note(changes: list[Change]) -> None:
        if any(change.dataset == roster.STATEMENTS or may_be_orphan(change) for change in changes):
            changed.set()

    stale = stale_runs.Checker(context, mesh)
    changed.set()
    with store.listening(note):
        await mesh.caught_up()
        while True:
            if changed.is_set():
                # A revocation syncs ahead of a backlog, which may hold the endings of what looks unfinished.
                await mesh.wait_for(lambda: all(each.caught_up for each in mesh.sessions.values()), _BACKLOG_S)
                changed.clear()
                if (members := await store.read(roster.load)).founder:
                    await _end_orphans(context)
                    await write_with_retry(context, attempts.WorkIndex(context.transitions).adopt_orphans)
            await stale.check_if_due()
            await (context.clock.wait(changed, _LOOK_S) if members.founder else changed.wait())


async def finish_restore(context: RunContext, mesh: Mesh) -> None:
    def has_synced() -> bool:
        return any(map(mesh.has_synced, mesh.others))

    if not await context.store.read(fleet.being_replaced):
        return
    await mesh.caught_up(Stage.INFORMED)
    while not await write_with_retry(context, partial(_replace, mesh.context.key, has_synced())):
        while not await mesh.wait_for(has_synced, 3_600):
            continue


def _replace(key: DeviceKey, has_synced: bool, tx: Transaction) -> bool:
    """False if it must be done again after a sync."""
    plan, members = cast(dict[str, str], tx.get_local(fleet.REPLACES)), fleet.load(tx).members
    old, begun = plan["old"], "begun" in plan
    if key.peer_id not in members or not (old in members or begun):
        log.warning("The device that this one was restored from was already removed, so nothing passes from it.")
    else:
        successor = plan["successor"] if plan["successor"] in members else key.peer_id
        is_final = has_synced or not set(members) - {old, key.peer_id}
        if is_final or not begun:
            revoke(tx, key, old, successor, spare_invitees=not is_final)
        if not is_final:
            tx.set_local(fleet.REPLACES, {**plan, "begun": True})
            return False
    tx.set_local(fleet.REPLACES, None)
    return True


async def _end_orphans(context: RunContext) -> None:
    """A run that is this device's to finish, and whose journal is not here, can never go on."""

    def work(dataset: Dataset, run_ids: list[str], tx: Transaction) -> None:
        for run_id in run_ids:
            receipt = tx.live(dataset, run_id)
            unended = receipt and receipt.fields["status"] in receipts.UNENDED and not tables.exists(tx.sql, run_id)
            if receipt and unended and fleet.load(tx).heir(str(receipt.fields["device"])) == context.device:
                _end_orphan(tx, dataset, receipt, context.device)

    query = Query(filter={"status": {"$in": receipts.UNENDED}}, projection={"id": 1})
    for name in _RECEIPTS:
        for dataset in await context.store.read(partial(Snapshot.datasets, name=name)):
            if found := [hit.id for hit in (await context.store.query(dataset, query)).hits]:
                await write_with_retry(context, partial(work, dataset, found))


def _end_orphan(tx: Transaction, dataset: Dataset, receipt: Record, device: str) -> None:
    """Either it ended and has expired here, or it was lost."""
    last = orphans.rollup_naming(tx, dataset, receipt)
    is_old = cast(float, receipt.fields["ts"]) < retention.horizon(tx, dataset.space, dataset.name, tx.now)
    if is_old and (orphans.has_outcome(last) or (not last and receipt.fields["device"] == device)):
        orphans.discard(tx, dataset, receipt)
    elif last and orphans.has_outcome(last):
        orphans.end_as_shown(tx, dataset, receipt, last)
    elif changed := orphans.interrupt(tx, dataset, receipt, "Its journal was lost with the device that ran it."):
        member, failed = changed[-1]  # A group's summary repeats its member's.
        notices.Notices(device).tell_of_failure(tx, dataset.space, failed, member)
