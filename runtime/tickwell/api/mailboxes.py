"""The routes for mailboxes. A credential goes in, and never comes out."""

from typing import Literal

from fastapi import APIRouter

from tickwell import limits
from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.device import Device
from tickwell.features.mail import mailboxes
from tickwell.features.mail.connection import Connection
from tickwell.features.mail.mailboxes import Mailbox, MailboxInput
from tickwell.records import fleet
from tickwell_spaces.errors import TooLarge
from tickwell_spaces.models import Reply
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

router = APIRouter(prefix="/v1/mailboxes", route_class=TokenRoute, tags=["mail"])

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
    """The names of those that watch it."""
    sign_in: Literal["password", "microsoft"]


class Mailboxes(Reply):
    mailboxes: list[MailboxShown]


class MailboxTried(Reply):
    idle: bool
    """The server tells of new mail at once. Otherwise it is polled."""
    claims: bool


@router.get("")
async def list_mailboxes(device: TheDevice) -> Mailboxes:
    return Mailboxes(mailboxes=await device.store.read(lambda s: [_shown(s, each) for each in mailboxes.load(s)]))


@router.put("/{address:path}")
async def add_mailbox(device: TheDevice, caller: TheCaller, address: str, body: NewMailbox) -> MailboxShown:
    """Replaces the whole setting, so a password cannot be pointed at another host by someone who lacks it."""
    mailbox = await device.store.read(lambda snapshot: body.mailbox(address, fleet.load(snapshot), device.peer_id))
    if body.check:
        await _tried(device, mailbox)

    def work(tx: Transaction) -> MailboxShown:
        if len({*mailboxes.addresses(tx), mailbox.address}) > limits.mailboxes_max:
            raise TooLarge("mail.too_many", f"There are {limits.mailboxes_max} mailboxes already. Remove one.")
        mailboxes.store(tx, mailbox)
        device.writer.audit(tx, caller, None, "mailbox.add", [mailbox.address], {"host": mailbox.host})
        return _shown(tx, mailbox)

    return await device.store.write(work)


@router.post("/{address:path}/test")
async def try_mailbox(device: TheDevice, address: str) -> MailboxTried:
    """Signs in from this device, and opens each folder."""
    return await _tried(device, await device.store.read(lambda snapshot: mailboxes.find(snapshot, address)))


@router.delete("/{address:path}", status_code=204)
async def remove_mailbox(device: TheDevice, caller: TheCaller, address: str) -> None:
    def work(tx: Transaction) -> None:
        mailboxes.remove(tx, mailbox := mailboxes.find(tx, address))
        device.writer.audit(tx, caller, None, "mailbox.remove", [mailbox.address])

    await device.store.write(work)


async def _tried(device: Device, mailbox: Mailbox) -> MailboxTried:
    with Connection(device.store, mailbox) as line:
        return MailboxTried(**await line.call(lambda session: session.check(mailbox.folders)))


def _shown(snapshot: Snapshot, mailbox: Mailbox) -> MailboxShown:
    return MailboxShown(
        **{name: getattr(mailbox, name) for name in _SHOWN},
        devices=list(map(fleet.load(snapshot).name, mailbox.devices)),
        sign_in="microsoft" if mailbox.client_id else "password",
    )
