"""Managing an account's devices: listing, naming, grouping, the active role, and removal."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell.device import Device
from tickwell.records import datasets, fleet
from tickwell.records.authority import PERSON
from tickwell.records.fleet import Fleet
from tickwell.records.requests import Id
from tickwell.records.triggers import trigger
from tickwell.scheduler import takeover
from tickwell_spaces.catalog import DEVICES
from tickwell_spaces.errors import BadInput, Denied, excerpt
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.sync.handshake import Invite
from tickwell_spaces.transaction import Transaction


def _device_name(text: str) -> str:
    if not (name := " ".join(text.split())) or not name.isprintable():
        raise ValueError("a device's name is printable text")
    return name


Name = Annotated[str, Field(max_length=64), AfterValidator(_device_name)]


class Member(Reply):
    peer_id: str
    name: str
    connected: bool
    """Heard from lately, directly or through another device."""
    last_seen_at: float | None
    lag: int | None
    """Changed records that it has not confirmed. Null if it syncs only through the relay or other devices."""
    groups: list[str]
    problem: str | None
    """What hinders sync with it."""
    cannot_fire: str | None = None
    """Why it fires nothing, though it is connected."""


class RelayStatus(Reply):
    urls: list[str]
    connected: bool
    problem: str | None
    unsent: int
    """Records that the relay lacks."""
    unread: int
    """Messages that wait there for this device, as far as it knows."""


class Listing(Reply):
    self: str
    active: dict[str, str | None]
    devices: list[Member]
    recovery_keys: list[str]
    removed: bool
    """This device has been revoked."""
    relay: RelayStatus | None = None


class Rename(Model):
    name: Name


class Group(Model):
    members: Annotated[list[Id], Field(max_length=1_000)]


class Revoke(Model):
    successor: Id | None = None


class Revoked(Reply):
    removed: str
    successor: str


async def listing(device: Device) -> Listing:
    known, presence = await device.store.read(fleet.load), device.mesh.presence

    async def member(peer: str) -> Member:
        lag, problem, _ = (0, None, None) if peer == device.peer_id else await device.mesh.peer_status(peer)
        return Member(
            peer_id=peer,
            name=known.name(peer),
            connected=presence.reachable(peer),
            last_seen_at=presence.seen_at(peer),
            lag=lag,
            groups=sorted(group for group, members in known.groups.items() if peer in members),
            problem=None if presence.own_fault else problem,  # Then it is this device's own.
            cannot_fire=presence.fault(peer) or None,
        )

    return Listing(
        self=device.peer_id,
        active={fleet.APP: known.active},
        devices=[
            await member(peer) for peer in sorted(known.members, key=lambda p: (p != device.peer_id, known.name(p)))
        ],
        recovery_keys=list(known.roster.recovery_keys),
        removed=device.peer_id not in known.members,
        relay=RelayStatus(**(await relay.status())._asdict()) if (relay := device.mesh.relay) else None,
    )


async def activate(device: Device, which: str | None) -> None:
    """New triggers that name no owner go to the active device."""

    def work(tx: Transaction) -> None:
        fleet.activate(tx, peer := _managed(tx, device).find(which or device.peer_id))
        device.writer.audit(tx, PERSON, None, "device.activate", [peer])

    await device.store.write(work)


async def rename(device: Device, which: str, request: Rename) -> None:
    def work(tx: Transaction) -> None:
        tx.set(DEVICES, peer := _managed(tx, device).find(which), {"name": request.name})
        device.writer.audit(tx, PERSON, None, "device.rename", [peer], {"name": request.name})

    await device.store.write(work)


async def invite(device: Device) -> tuple[Invite, float]:
    """An invite, and when it expires."""
    made = await device.mesh.invite()
    await device.store.write(lambda tx: device.writer.audit(tx, PERSON, None, "device.invite", []))
    return made


async def set_group(device: Device, name: str, request: Group) -> None:
    """No members removes the group."""
    if not re.fullmatch(r"[\w.-]{1,64}", group := name.strip().lower()):
        raise BadInput("group.invalid_name", f"{excerpt(name)} cannot name a group. Use letters, digits, . - and _.")

    def work(tx: Transaction) -> None:
        known = _managed(tx, device)
        wanted = {known.find(which) for which in request.members}
        if not wanted and (user := _trigger_of_group(tx, group)):
            raise BadInput("group.in_use", f"The trigger {excerpt(user)} is on this group. Pin or cancel it first.")
        for record in list(tx.scan(DEVICES)):
            if bool(record.fields.get(fleet.IN_GROUP + group)) != (record.id in wanted):
                tx.set(DEVICES, record.id, {fleet.IN_GROUP + group: record.id in wanted or None})
        device.writer.audit(tx, PERSON, None, "group.set", [group], {"members": " ".join(sorted(wanted))})

    await device.store.write(work)


async def revoke(device: Device, which: str, request: Revoke) -> Revoked:
    """Remove a device or a recovery key. Its triggers and its role pass to the successor."""

    def work(tx: Transaction) -> Revoked:
        known = _managed(tx, device)
        peer = known.find(which, also=list(known.roster.recovery_keys))
        successor = known.find(request.successor or device.peer_id)
        if peer == device.peer_id:
            raise BadInput("device.is_self", "A device cannot revoke itself. Run this on another device.")
        if peer == successor:
            raise BadInput("device.is_self", "A device cannot be its own successor.")
        takeover.revoke(tx, device.key, peer, successor)
        device.writer.audit(tx, PERSON, None, "device.revoke", [peer], {"successor": successor})
        return Revoked(removed=peer, successor=successor)

    return await device.store.write(work)


def _trigger_of_group(tx: Transaction, group: str) -> str | None:
    for dataset in tx.datasets(datasets.TRIGGERS):
        for owner in (fleet.ONE_OF + group, fleet.EACH_OF + group):
            for trigger_id in tx.ids_where(dataset, "owner", owner):
                if (record := tx.live(dataset, trigger_id)) and not trigger.is_spent(record):
                    return trigger_id
    return None


def _managed(tx: Transaction, device: Device) -> Fleet:
    if device.peer_id not in (known := fleet.load(tx)).members:
        raise Denied("device.removed", "This device was removed from its account, so it cannot manage devices.")
    return known
