"""Lists and creates spaces and objects. Both are ordinary records, so they merge and sync like any other."""

from functools import lru_cache
from typing import NamedTuple

from tickwell_spaces import ids
from tickwell_spaces.errors import NotFound, excerpt
from tickwell_spaces.record import ACCOUNT, Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

SPACES = Dataset(ACCOUNT, "", "spaces")
DEVICES = Dataset(ACCOUNT, "", "devices")
"""Each device's name and addresses, by peer id. `sync.roster` says which of them belong."""


class Space(NamedTuple):
    id: str
    name: str


def create_space(tx: Transaction, name: str) -> Space:
    space = Space(ids.fresh(), name)
    tx.set(SPACES, space.id, {"name": name, "position": len(list_spaces(tx))})
    return space


def list_spaces(tx: Snapshot) -> list[Space]:
    """Returns the spaces, oldest first, whatever the clocks said."""
    records = sorted(tx.scan(SPACES), key=lambda record: (record.fields["position"], record.stamps["position"]))
    return [Space(record.id, str(record.fields["name"])) for record in records]


def require_space(tx: Snapshot, space: str) -> None:
    if not tx.live(SPACES, space):
        raise NotFound("space.not_found", f"There is no space {excerpt(space)}. `tickwell env` prints SPACE.")


@lru_cache(maxsize=256)
def child_id(space: str, bundle: str, seed: str) -> str:
    return ids.derive("child", space, bundle, seed)


def ensure_child(tx: Transaction, space: str, bundle: str, seed: str) -> str:
    """Returns the id of the object that this seed names, creating it if need be. It is the same on every device."""
    object_id = child_id(space, bundle, seed)
    if not tx.get(objects(space), object_id):
        tx.set(objects(space), object_id, {"bundle": bundle, "seed": seed})
    return object_id


def has_object(tx: Snapshot, space: str, object_id: str) -> bool:
    return tx.live(objects(space), object_id) is not None


def require_object(tx: Snapshot, space: str, object_id: str) -> None:
    """Raises NotFound unless the object exists, so that a mistyped id cannot swallow records."""
    if not has_object(tx, space, object_id):
        require_space(tx, space)
        message = f"This space has no object {excerpt(object_id)}. `tickwell env` prints ANCHOR and CHAT."
        raise NotFound("object.not_found", message)


def objects(space: str) -> Dataset:
    return Dataset(space, "", "objects")
