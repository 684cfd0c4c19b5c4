"""Claiming, searching and answering mail: the host side of mail@v1. The run of a made-up event reaches no server."""

import asyncio
from collections.abc import Callable
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.features.mail import claim_moves, drafts, mailboxes
from tickwell.features.mail.categories import DRAFT
from tickwell.features.mail.claims import CLAIM
from tickwell.features.mail.connection import Connection
from tickwell.features.mail.mailboxes import INBOX, Mailbox
from tickwell.features.mail.session import Session
from tickwell.operations.context import Services
from tickwell.records import fleet
from tickwell.records.authority import Caller
from tickwell.records.requests import Id, not_blank
from tickwell.runs.effect import Call, Effect, Input, Outside, Question
from tickwell_spaces import values
from tickwell_spaces.errors import excerpt, shortened
from tickwell_spaces.values import Fields

T = TypeVar("T")

_Short = Annotated[str, Field(max_length=limits.id_chars_max)]
_FOUND = ("from", "from_name", "to", "subject", "received", "entry_id")
_GLIMPSE_CHARS, _PREVIEW_CHARS = 400, 1_500


class InFolder(Input):
    mailbox: _Short
    folder: Id = INBOX

    def grants_needed(self, caller: Caller) -> list[str]:
        address = self.mailbox.strip().lower()
        return ["mail" if "mail" in caller.grants or not address else f"mail:{address}"]


class Search(InFolder):
    text: _Short = ""
    limit: Annotated[int, Field(ge=1, le=limits.mail_found_max)] = 10

    @property
    def mutates(self) -> bool:
        return False


class OnMail(InFolder):
    entry_id: _Short
    subject: _Short = ""
    sender: _Short = ""

    @property
    def named(self) -> str:
        """The mail's subject and sender, as an approval request shows them."""
        return excerpt(self.subject, 120) + (f" from {excerpt(self.sender, 120)}" if self.sender else "")

    @property
    def where(self) -> str:
        """The mailbox's name, as an approval request shows it. A made-up event may name none."""
        return self.mailbox or "its mailbox"


class Claim(OnMail):
    to: Id
    problem: Annotated[str, Field(max_length=limits.run_error_chars_max)] = ""
    """Why the last try failed."""

    @property
    def asks(self) -> Question:
        preview = f"Claim the mail {self.named} in {self.where}, and move it from {self.folder} to {self.to}."
        failed = f" The last try failed. {self.problem}" if self.problem else ""
        return Question(preview + failed, is_claim=True, expires_after_s=limits.mail_claim_seconds)


class Draft(OnMail):
    body: Annotated[str, Field(max_length=limits.chat_text_chars_max), AfterValidator(not_blank)]

    @property
    def asks(self) -> Question:
        about = f"Save a reply to {self.named} in the drafts of {self.where}. It is not sent."
        return Question(about, shortened(self.body, _PREVIEW_CHARS))


def effects(device: Services) -> dict[str, Effect]:
    store, slots = device.store, asyncio.Semaphore(limits.mail_calls_max)

    async def within(request: InFolder, work: Callable[[Session, Mailbox], T]) -> T:
        mailbox = await store.read(lambda snapshot: mailboxes.find(snapshot, request.mailbox))
        with Connection(store, mailbox) as connection:
            return await connection.call(lambda session: work(session, mailbox))

    async def claim(call: Call, request: Claim) -> str:
        me = await store.read(lambda snapshot: fleet.load(snapshot).name(device.peer_id))

        def work(session: Session, mailbox: Mailbox) -> Fields:
            if claim_moves.claim(session, request.entry_id, request.folder, request.to, name := mailbox.claim_as or me):
                return {"won": True, "by": name}
            holder = claim_moves.find_claimer(session, request.entry_id, request.to)
            return {"won": False, "by": holder, "reason": claim_moves.loss_reason(holder)}

        return values.dump({"won": True, "by": me} if call.spec.is_synthetic else await within(request, work))

    async def search(call: Call, request: Search) -> str:
        def work(session: Session, mailbox: Mailbox) -> list[Fields]:
            found = session.search(request.folder, request.text, request.limit)
            payloads = [mail.payload(mailbox.address, request.folder) for mail in found]
            return [{name: str(each[name])[:_GLIMPSE_CHARS] for name in (*_FOUND, "body")} for each in payloads]

        return values.dump([] if call.spec.is_synthetic else await within(request, work))

    async def draft(call: Call, request: Draft) -> str:
        key = call.new_id(request.entry_id)

        def work(session: Session, mailbox: Mailbox) -> Fields:
            to = drafts.save(session, request.entry_id, request.folder, mailbox.address, request.body, key, call.now)
            return {"saved": True, "to": [*to]}

        return values.dump({"saved": False, "to": []} if call.spec.is_synthetic else await within(request, work))

    return {
        CLAIM: Outside(Claim, claim, room=lambda *_: slots),
        "mail.search": Outside(Search, search, room=lambda *_: slots),
        DRAFT: Outside(Draft, draft, room=lambda *_: slots),
    }
