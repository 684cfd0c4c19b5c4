"""Records and chats: the host side of any@v1."""

from typing import Annotated

from pydantic import Field

from tickwell import limits
from tickwell.records import datasets, requests
from tickwell.records.authority import Caller
from tickwell.records.requests import Delete, Find, Id, Message, RecordWrite, Upsert
from tickwell.records.triggers.reminder import REMIND
from tickwell.records.writer import RecordWriter
from tickwell.runs.effect import Call, Effect, Input, Read, Write
from tickwell_spaces import catalog, values
from tickwell_spaces.store import Store
from tickwell_spaces.transaction import Transaction

_LIGHT_RECORDS_MAX = 4


class InSpace(Input):
    space: Id

    def grants_needed(self, caller: Caller) -> list[str]:
        return [] if self.space == caller.space else [f"space:{self.space}"]


class Child(InSpace):
    bundle_id: Id
    seed: Id


class UpsertIn(InSpace, Upsert):
    records: Annotated[list[RecordWrite], Field(max_length=limits.effect_records_max)]

    @property
    def heavy(self) -> bool:
        return len(self.records) > _LIGHT_RECORDS_MAX

    @property
    def harmless(self) -> bool:
        """Whether the upsert holds only a few plain reminders, which need no approval."""
        plain = {"name", "kind", "spec", "program", "args", "enabled"}
        reminders = all(
            write.fields.keys() <= plain and (write.fields.get("kind"), write.fields.get("program")) == ("once", REMIND)
            for write in self.records
        )
        return self.dataset == datasets.TRIGGERS and reminders and not self.heavy


class DeleteIn(InSpace, Delete):
    record_ids: Annotated[list[Id], Field(max_length=limits.effect_records_max)]

    @property
    def heavy(self) -> bool:
        return len(self.record_ids) > _LIGHT_RECORDS_MAX


class FindIn(InSpace, Find):
    @property
    def heavy(self) -> bool:
        return not self.is_lookup


class Send(InSpace):
    chat_id: Id
    body: Message


def effects(store: Store, writer: RecordWriter) -> dict[str, Effect]:
    def bundle_child(tx: Transaction, call: Call, child: Child) -> object:
        return {"objectId": writer.bundle_child(tx, call.caller, child.space, child.bundle_id, child.seed)}

    def upsert(tx: Transaction, call: Call, request: UpsertIn) -> object:
        return writer.upsert(tx, call.caller, request.space, request).model_dump()

    def delete(tx: Transaction, call: Call, request: DeleteIn) -> object:
        writer.delete(tx, call.caller, request.space, request)
        return {"recordIds": request.record_ids}

    def chat_send(tx: Transaction, call: Call, send: Send) -> object:
        message_id = call.new_id(send.chat_id)
        writer.post(tx, call.caller, send.space, send.chat_id, send.body, message_id)
        return {"recordIds": [message_id]}

    async def query(call: Call, request: FindIn) -> str:
        dataset = await requests.readable(store, call.caller, request.space, request)
        return (await store.query(dataset, request, bytes_max=limits.effect_result_bytes_max)).records_json()

    async def general_chat(_: Call, request: InSpace) -> str:
        await store.read(lambda snapshot: catalog.require_space(snapshot, request.space))
        return values.dump(datasets.general_chat(request.space))

    async def own_space(call: Call, _: Input) -> str:
        return values.dump(call.spec.space)

    return {
        "any.bundle_child": Write(Child, bundle_child, harmless=True),
        "any.chat_send": Write(Send, chat_send, harmless=True),
        "any.delete_records": Write(DeleteIn, delete),
        "any.general_chat": Read(InSpace, general_chat),
        "any.own_space": Read(Input, own_space),
        "any.query": Read(FindIn, query),
        "any.upsert": Write(UpsertIn, upsert),
    }
