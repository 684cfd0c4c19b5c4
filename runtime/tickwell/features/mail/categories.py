"""Shows on a mail what became of it. Each device follows the records of its own runs, in the background."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

from tickwell import limits
from tickwell.features.mail import keywords, mailboxes
from tickwell.features.mail.claims import CLAIM
from tickwell.features.mail.connection import Connection
from tickwell.features.mail.mailboxes import Mailbox
from tickwell.features.mail.session import Session
from tickwell.features.sources import SourceContext
from tickwell.records import datasets
from tickwell.runs import tables
from tickwell.runs.receipts import Receipt
from tickwell_spaces import values
from tickwell_spaces.errors import Refusal, Unavailable
from tickwell_spaces.logs import log
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Change

DRAFT = "mail.draft"

_STATUS: dict[str, keywords.Status] = {
    "ok": "done",
    "error": "failed",
    "interrupted": "failed",
    "denied": "needs-a-person",
    "cancelled": "needs-a-person",
    "skipped": "skipped",
}


class _Mark(NamedTuple):
    entry_id: str
    folder: str
    status: keywords.Status | None
    beside: list[str]


class Categories:
    def __init__(self, context: SourceContext) -> None:
        self._context, self._due = context, asyncio.Event()
        self._latest: dict[str, Receipt] = {}

    def notice(self, changes: list[Change]) -> None:
        for change in changes:
            if change.dataset.name != datasets.TRIGGER_RUNS or change.record.deleted:
                continue
            receipt = Receipt(change.dataset, change.record)
            if (
                receipt.event_id
                and receipt.device == self._context.device
                and len(self._latest) < limits.mail_marks_max
            ):
                self._latest.pop(receipt.id, None)
                self._latest[receipt.id] = receipt
                self._due.set()

    async def serve(self) -> None:
        store = self._context.store
        while await self._due.wait():
            self._due.clear()
            changed, self._latest = list(self._latest.values()), {}
            for mailbox, marks in await store.read(partial(_marks, changed)):
                with Connection(store, mailbox) as connection:
                    for mark in marks:
                        try:
                            await connection.call(partial(_write, mark))
                        except Refusal as refusal:
                            log.warning("A mail's category was not written (%s).", refusal.code)
                            if isinstance(refusal, Unavailable):
                                break


def _marks(changed: list[Receipt], snapshot: Snapshot) -> list[tuple[Mailbox, list[_Mark]]]:
    found = defaultdict(list)
    for receipt in changed:
        event = snapshot.live(receipt.dataset._replace(name=datasets.EVENTS), str(receipt.event_id))
        if not event or event.fields["source"] != "mail" or event.fields.get("synthetic"):
            continue
        payload: Any = event.fields.get("payload") or {}
        mailbox = mailboxes.get(snapshot, str(payload.get("mailbox")))
        rule = snapshot.live(receipt.dataset._replace(name=datasets.TRIGGERS), receipt.trigger_id)
        choice = rule and rule.fields.get("categories")
        if mailbox and (mailbox.categories if choice is None else choice):
            found[mailbox.address].append(_mark(snapshot, payload, receipt))
    return [(mailbox, found[mailbox.address]) for mailbox in mailboxes.load(snapshot) if mailbox.address in found]


def _mark(snapshot: Snapshot, payload: Any, receipt: Receipt) -> _Mark:
    """Returns the keywords to put on a run's mail.

    The mail is sought where this run left it, so the run of a lost claim marks nothing.
    """
    folder, beside = str(payload.get("folder")), [keywords.of_rule(receipt.trigger_id)]
    run = tables.load(snapshot.sql, receipt.id)
    for entry in run.journal if run else ():
        if entry.ok and entry.effect == CLAIM and values.load_fields(entry.output)["won"]:
            folder = str(values.load_fields(entry.input)["to"])
        elif entry.ok and entry.effect == DRAFT:
            beside.append(keywords.DRAFTED)
    is_parked = receipt.status == "awaiting_human" and receipt.stages[-1].stage == "awaiting_claim"
    status = "awaiting-claim" if is_parked else _STATUS.get(receipt.status)
    return _Mark(str(payload.get("entry_id")), folder, status, beside)


def _write(mark: _Mark, session: Session) -> None:
    session.open(mark.folder, to_write=True)
    for mail in session.locate(mark.entry_id):
        keywords.set_status(session, mail, mark.status, mark.beside)
