"""After a salvage, stands in for the lost records that a device cannot work without: spaces, objects and membership."""

import base64
import contextlib
import itertools
import re
import socket

from tickwell.records import datasets, fleet
from tickwell_spaces import catalog
from tickwell_spaces.errors import BadInput
from tickwell_spaces.keys import DeviceKey
from tickwell_spaces.pages import Pages
from tickwell_spaces.record import ACCOUNT, Dataset, Record
from tickwell_spaces.salvaging import Losses
from tickwell_spaces.sync import roster
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_STATEMENT = re.compile(rb'"statement":"([A-Za-z0-9+/=]+)"')
_REJOIN = (
    "`tickwell join` one of them from an empty home and revoke this device. To carry over what they lack, "
    "`tickwell export` here and `tickwell import` there."
)


def mend(tx: Transaction, key: DeviceKey, pages: Pages, losses: Losses) -> list[str]:
    """Replaces the lost spaces, objects and membership records. Returns warnings."""
    _mend_catalog(tx)
    _stand_in(tx, catalog.DEVICES, key.peer_id, {"name": socket.gethostname()})
    warnings = _mend_roster(tx, key, pages, {i for dataset, i in losses.records if dataset == roster.STATEMENTS})
    known = fleet.load(tx)
    if not known.active and known.members == [key.peer_id] and not warnings:
        fleet.activate(tx, key.peer_id)
    return warnings


def _stand_in(tx: Transaction, dataset: Dataset, record_id: str, fields: Fields) -> None:
    """Writes a stand-in for a missing record.

    Its stamp is the lowest, so the real one replaces it if a peer has that.
    """
    if not tx.get(dataset, record_id):
        tx.put(dataset, Record(record_id).edited(fields, "0"))


def _mend_catalog(tx: Transaction) -> None:
    statement = "SELECT space, object FROM datasets WHERE space != ? GROUP BY space, object ORDER BY min(dataset)"
    places = tx.sql.execute(statement, (ACCOUNT,)).fetchall()
    for space in dict.fromkeys(space for space, _ in places):
        taken = [record.fields["position"] for record in tx.scan(catalog.SPACES)]
        position = next(number for number in itertools.count() if number not in taken)
        _stand_in(tx, catalog.SPACES, space, {"name": "Salvaged", "position": position})
        for seed in (datasets.ANCHOR_SEED, datasets.CHAT_SEED):
            object_id = catalog.child_id(space, datasets.BUNDLE, seed)
            _stand_in(tx, catalog.objects(space), object_id, {"bundle": datasets.BUNDLE, "seed": seed})
    for space, object_id in places:
        if object_id:
            _stand_in(tx, catalog.objects(space), object_id, {"bundle": "", "seed": ""})


def _mend_roster(tx: Transaction, key: DeviceKey, pages: Pages, lost: set[str]) -> list[str]:
    found = [roster.admission(key, key.public)]  # The same again, if this device founded the account.
    for number in sorted(pages.lost) if lost else ():
        for text in _STATEMENT.findall(pages.unverified(number)):
            with contextlib.suppress(BadInput, ValueError):  # It is signed, so it needs no authentic page.
                found.append(roster.read(base64.b64decode(text)))
    roster.add(tx, regained := [statement for statement in found if statement.record.id in lost])

    members = roster.load(tx)
    founders = {s.signer for s in members.statements if s.signer == s.subject and s.kind == "device"}
    if not members.founder and len(founders) == 1:
        roster.begin(tx, founders.pop(), [])
    members = roster.load(tx)
    if (members.founder or members.statements) and key.peer_id not in members.devices:
        if members.removal(key.peer_id):
            return ["This device had been removed from its account, so it fires nothing."]
        return [f"The proof that this device is paired with others is lost, so it cannot sync. Instead, {_REJOIN}"]
    if lost - {statement.record.id for statement in regained}:
        return [
            "Part of the list of devices is lost. Until another device dials this one, `tickwell devices` may lack one "
            "or show a revoked one. Serve with --sync-listen and the address that they know. If none can dial it, "
            + _REJOIN
        ]
    return []
