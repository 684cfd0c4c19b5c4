"""Lists, adds, tries and removes mailboxes. A credential goes in, and never comes out."""

from typing import Literal

from tickwell import limits
from tickwell.features.mail import mailboxes
from tickwell.features.mail.connection import Connection
from tickwell.features.mail.mailboxes import Mailbox, MailboxInput
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell.records import fleet
from tickwell_spaces.errors import TooLarge
from tickwell_spaces.models import Reply
from tickwell_spaces.snapshot import Snapshot

_SHOWN = ("address", "host", "port", "tls", "user", "folders", "categories", "claim_as")


class NewMailbox(MailboxInput):
    pass


class MailboxShown(Reply):
    address: str
    host: str
    port: int
    tls: mailboxes.Tls
    user: str
    folders: list[str]
    categories: bool
    claim_as: str | None
    devices: list[str]
    """The names of the devices that watch it."""
    sign_in: Literal["password", "microsoft"]


class Mailboxes(Reply):
    mailboxes: list[MailboxShown]


class MailboxTried(Reply):
    idle: bool
    """Whether the server tells of new mail at once. Otherwise it is polled."""
    claims: bool


async def list_mailboxes(context: Context) -> Mailboxes:
    return Mailboxes(mailboxes=await context.read(lambda s: [_shown(s, each) for each in mailboxes.load(s)]))


async def add_mailbox(context: Context, address: str, request: NewMailbox) -> MailboxShown:
    """Add a mailbox, or replace its whole setting.

    So a password cannot be pointed at another host by someone who lacks it.
    """
    mailbox = request.mailbox(address, await context.read(fleet.load), context.device.peer_id)
    if request.check:
        await _sign_in(context, mailbox)
    return await context.write(_store, mailbox)


async def try_mailbox(context: Context, address: str) -> MailboxTried:
    """Signs in from this device, and opens each folder."""
    return await _sign_in(context, await context.read(lambda snapshot: mailboxes.find(snapshot, address)))


def remove_mailbox(context: Context, address: str) -> None:
    mailboxes.remove(context.tx, mailbox := mailboxes.find(context.tx, address))
    context.audit("mailbox.remove", [mailbox.address])


def _store(context: Context, mailbox: Mailbox) -> MailboxShown:
    if len({*mailboxes.addresses(context.tx), mailbox.address}) > limits.mailboxes_max:
        raise TooLarge("mail.too_many", f"There are {limits.mailboxes_max} mailboxes already. Remove one.")
    mailboxes.store(context.tx, mailbox)
    context.audit("mailbox.add", [mailbox.address], {"host": mailbox.host})
    return _shown(context.tx, mailbox)


async def _sign_in(context: Context, mailbox: Mailbox) -> MailboxTried:
    with Connection(context.device.store, mailbox) as connection:
        return MailboxTried(**await connection.call(lambda session: session.check(mailbox.folders)))


def _shown(snapshot: Snapshot, mailbox: Mailbox) -> MailboxShown:
    return MailboxShown(
        **{name: getattr(mailbox, name) for name in _SHOWN},
        devices=list(map(fleet.load(snapshot).name, mailbox.devices)),
        sign_in="microsoft" if mailbox.client_id else "password",
    )


OPERATIONS = group(
    "mail",
    "/v1/mailboxes",
    Operation(list_mailboxes, "GET"),
    Operation(add_mailbox, "PUT /{address:path}"),
    Operation(try_mailbox, "POST /{address:path}/test"),
    Operation(remove_mailbox, "DELETE /{address:path}", 204),
)
