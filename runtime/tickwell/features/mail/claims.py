"""Withdraws this device's requests to approve a mail's claim, once the mail has left its folder.

A device withdraws only its own. Another's may have been answered there, and be the very one that moved the mail.
"""

import asyncio
import contextlib
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

from tickwell import limits
from tickwell.features.mail import claim_moves, mailboxes
from tickwell.features.mail.connection import Connection
from tickwell.features.mail.mailboxes import INBOX, Mailbox
from tickwell.features.mail.session import Session
from tickwell.features.sources import SourceContext
from tickwell.records import datasets
from tickwell.runs import approvals, receipts, tables
from tickwell_spaces.errors import BadInput, NotFound, Refusal
from tickwell_spaces.record import Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Change, Transaction

CLAIM = "mail.claim"


class _Parked(NamedTuple):
    dataset: Dataset
    request: str
    run: str
    entry_id: str
    folder: str
    to: str


class Claims:
    def __init__(self, context: SourceContext) -> None:
        self.due = asyncio.Event()
        self._context = context

    def notice(self, changes: list[Change]) -> None:
        if any(c.dataset.name == datasets.APPROVALS and c.record.fields.get("effect") == CLAIM for c in changes):
            self.due.set()

    async def serve(self) -> None:
        store = self._context.store
        while True:
            self.due.clear()
            parked = await store.read(self._parked)
            for mailbox, claims in parked:
                with contextlib.suppress(Refusal), Connection(store, mailbox) as connection:
                    for claim in claims:
                        if why := await connection.call(partial(_why_gone, claim)):
                            await store.write(partial(_withdraw, claim, why))
            await (self._context.clock.wait(self.due, limits.mail_idle_seconds) if parked else self.due.wait())

    def _parked(self, snapshot: Snapshot) -> list[tuple[Mailbox, list[_Parked]]]:
        found = defaultdict(list)
        for dataset in snapshot.datasets(datasets.APPROVALS) if mailboxes.load(snapshot) else ():
            for asked in approvals.pending(snapshot, dataset):
                run = tables.load(snapshot.sql, asked.run_id) if asked.effect == CLAIM else None
                if run and not run.spec.is_synthetic:
                    given: Any = asked.input
                    place = (given["entryId"], given.get("folder", INBOX), given["to"])
                    found[given["mailbox"].strip().lower()].append(_Parked(dataset, asked.id, run.id, *place))
        return [(mailbox, found[mailbox.address]) for mailbox in mailboxes.load(snapshot) if mailbox.address in found]


def _why_gone(claim: _Parked, session: Session) -> str | None:
    with contextlib.suppress(BadInput, NotFound):  # Whoever answers is told of these.
        session.open(claim.folder)
        if not session.locate(claim.entry_id):
            return claim_moves.loss_reason(claim_moves.find_claimer(session, claim.entry_id, claim.to))
    return None


def _withdraw(claim: _Parked, why: str, tx: Transaction) -> None:
    asked, receipt = approvals.get(tx, claim.dataset, claim.request), receipts.find(tx, claim.run)
    if asked and receipt and asked.status == "pending":
        tables.stop(tx.sql, [claim.run], why)
        receipt.request_cancel(tx)  # This wakes the scheduler.
