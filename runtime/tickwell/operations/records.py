"""Writes a space's records and chats. The space's id alone opens these."""

from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell.records.requests import Delete, Id, Message, Upsert, Upserted
from tickwell_spaces import catalog, ids
from tickwell_spaces.models import Model, Reply


class Seed(Model):
    seed: Id


class Child(Reply):
    object_id: str


class RecordIds(Reply):
    record_ids: list[str]


async def bundle_child(context: Context, bundle: Id, request: Seed) -> Child:
    """Get the object that a seed names. Seed `bao/triggers/v1` of bundle `bao/v1` gives the trigger anchor."""
    store, writer, caller, space = context.device.store, context.device.writer, context.caller, context.space
    caller.require_space(space)
    object_id = catalog.child_id(space, bundle, request.seed)
    if not await store.read(lambda snapshot: catalog.has_object(snapshot, space, object_id)):
        await store.write(lambda tx: writer.bundle_child(tx, caller, space, bundle, request.seed))
    return Child(object_id=object_id)


def upsert(context: Context, request: Upsert) -> Upserted:
    """Create or update records. Only the fields sent change, and null clears one."""
    return context.device.writer.upsert(context.tx, context.caller, context.space, request)


def delete_records(context: Context, request: Delete) -> RecordIds:
    """Delete records. A deleted id can never be used again."""
    context.device.writer.delete(context.tx, context.caller, context.space, request)
    return RecordIds(record_ids=request.record_ids)


def post_message(context: Context, chat: str, request: Message) -> RecordIds:
    """Post a message to a chat. Read messages from the dataset `chat_messages` on the chat."""
    message_id = ids.dated(context.now, ids.fresh())
    context.device.writer.post(context.tx, context.caller, context.space, chat, request, message_id)
    return RecordIds(record_ids=[message_id])


OPERATIONS = group(
    "records",
    "/v1/spaces/{space}",
    Operation(upsert, "POST /upsert", open_to="space"),
    Operation(delete_records, "POST /delete-records", open_to="space"),
    Operation(post_message, "POST /objects/{chat}/chat/messages", 201, open_to="space"),
    Operation(bundle_child, "POST /bundles/{bundle:path}/children", open_to="space"),
)
