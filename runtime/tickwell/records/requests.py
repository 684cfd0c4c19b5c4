"""What a caller may ask of the records. The HTTP routes and the guest's effects take the same types."""

from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field

from tickwell import limits
from tickwell.records import datasets
from tickwell.records.authority import Caller, denied
from tickwell_spaces import catalog
from tickwell_spaces.errors import excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.query import Query
from tickwell_spaces.record import HIDDEN, Dataset
from tickwell_spaces.store import Store

Id = Annotated[str, Field(min_length=1, max_length=limits.id_chars_max)]


def _field_names(fields: dict[str, Any]) -> dict[str, Any]:
    for name in fields:
        if not name or name[0] == HIDDEN or "." in name or "\0" in name:
            rule = (
                "a field's name is not empty, does not start with $ and holds no dot, since a field is replaced whole"
            )
            raise ValueError(f"{excerpt(name)} cannot be written: {rule}")
    return fields


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank; give some text")
    return text


class InDataset(Model):
    object_id: Id
    dataset: Id


class RecordWrite(Model):
    id: Id
    fields: Annotated[dict[str, Any], AfterValidator(_field_names)]


class Upsert(InDataset):
    records: Annotated[list[RecordWrite], Field(max_length=limits.batch_records_max)]


class Delete(InDataset):
    record_ids: Annotated[list[Id], Field(max_length=limits.batch_records_max)]


class Find(InDataset, Query):
    model_config = ConfigDict(defer_build=False)  # An included router's body: see `api.access._drop_alias`.


class Message(Model):
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max), AfterValidator(not_blank)]
    agent: dict[str, Any] | None = None
    reply_to_message_id: Id | None = None
    tz: Annotated[Id | None, Field(exclude=True)] = None
    """The writer's zone, in which the chat agent reads the message's times."""


class Remark(Model):
    """Something to know about one record of a batch."""

    index: int
    id: str
    code: str
    reason: str


class Upserted(Model):
    created: int
    updated: int
    skipped: int
    """Records that already held these values."""
    rejections: list[Remark]
    warnings: Annotated[list[Remark], Field(exclude_if=lambda warnings: not warnings)] = []
    """Triggers that were stored, and may not do what their writer hopes."""


async def readable(store: Store, caller: Caller, space: str, request: InDataset) -> Dataset:
    caller.require_space(space)
    if caller.kind == "run" and request.dataset == datasets.TRIGGER_STATE:
        raise denied("A run reads only its own trigger's state, through state@v1.")
    await store.read(lambda snapshot: catalog.require_object(snapshot, space, request.object_id))
    return Dataset(space, request.object_id, request.dataset)
