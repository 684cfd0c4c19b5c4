"""Reading records, for any caller."""

from tickwell.records import datasets
from tickwell.records.authority import Caller, denied
from tickwell.records.requests import InDataset
from tickwell_spaces import catalog
from tickwell_spaces.record import Dataset
from tickwell_spaces.store import Store


async def readable(store: Store, caller: Caller, space: str, request: InDataset) -> Dataset:
    caller.require_space(space)
    if caller.kind == "run" and request.dataset == datasets.TRIGGER_STATE:
        raise denied("A run reads only its own trigger's state, through state@v1.")
    await store.read(lambda snapshot: catalog.require_object(snapshot, space, request.object_id))
    return Dataset(space, request.object_id, request.dataset)
