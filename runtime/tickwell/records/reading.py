"""Reading records, for any caller."""

from tickwell.records.authority import Caller
from tickwell.records.requests import InDataset
from tickwell_spaces import catalog
from tickwell_spaces.record import Dataset
from tickwell_spaces.store import Store


async def readable(store: Store, caller: Caller, space: str, request: InDataset) -> Dataset:
    caller.require_space(space)
    await store.read(lambda snapshot: catalog.require_object(snapshot, space, request.object_id))
    return Dataset(space, request.object_id, request.dataset)
