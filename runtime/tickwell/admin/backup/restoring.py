"""Brings a backup back as a new device, which the recovery key admits and which then revokes the old one.

It is never the old device again: that one may still be running, or its key may be in a thief's hands.
"""

from typing import NamedTuple

from tickwell.admin.backup import archive
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell.operations import devices
from tickwell.records import fleet
from tickwell.scheduler import takeover
from tickwell.scheduler.timetable import Timetable
from tickwell.storage import open_store
from tickwell_spaces.catalog import DEVICES
from tickwell_spaces.clock import Clock
from tickwell_spaces.errors import BadInput, Refusal
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.sync import roster
from tickwell_spaces.transaction import Transaction


class Restored(NamedTuple):
    peer_id: str
    name: str
    replaces: str
    replaced_name: str
    successor_name: str | None
    """The name of the old device's successor. None if that is the new device."""
    made_at: float
    records: int
    knows_peers: bool


async def restore(
    home: Home, backup: archive.Reader, recovery: DeviceKey, name: str | None = None, successor: str | None = None
) -> Restored:
    """Restores a backup into an empty home.

    All is done in a scratch folder, so a failure leaves the home empty. Nothing here uses the network.
    """
    key = DeviceKey.generate()
    name = None if name is None else devices.Rename.parse({"name": name}).name

    def settle_in(tx: Transaction) -> Restored:
        known, old, records = fleet.load(tx), manifest.device, tx.count()
        heir = None if successor is None else known.find(successor)
        if heir == old:
            raise BadInput("device.is_self", f"{known.name(old)} is the device being replaced. Leave out --successor.")
        groups = {fleet.IN_GROUP + group: True for group, members in known.groups.items() if old in members}
        roster.add(tx, [roster.admission(recovery, key.public)])
        tx.set(DEVICES, key.peer_id, {"name": (called := name or known.name(old)), **groups})
        takeover.replace_later(tx, old, heir or key.peer_id)
        names = (called, old, known.name(old), heir and known.name(heir))
        return Restored(key.peer_id, *names, manifest.made_at, records, len(known.members) > 1)

    with home.locked(), home.scratch() as folder:
        home.require_empty()
        copy, rekeyed = Home(folder), folder / "rekeyed.db"
        with copy.database.open("wb") as database:
            manifest = backup.extract(recovery, database)
        try:
            opening = open_store(copy, DeviceKey(manifest.copy_secret), Clock(), Timetable(key.peer_id))
            async with opening as store:
                restored = await store.write(settle_in)
                await store.copy_to(rekeyed, key.database, lambda _: None)
        except Refusal as refusal:
            raise archive.newer() if refusal.code == "store.newer_version" else refusal from None
        for suffix in ("-wal", "-shm"):  # SQLite would play a deleted database's log into this one.
            (home.path / (home.database.name + suffix)).unlink(missing_ok=True)
        try:
            # The key goes last. After a crash, `serve` refuses a database alone, but would furnish a key alone.
            rekeyed.replace(home.database)
            keyfile.create(home, key)
        except BaseException:
            home.key_file.unlink(missing_ok=True)
            home.database.unlink(missing_ok=True)
            raise
    return restored
