"""Records and chats.

A call that fails ends the run. The `try_` forms return {ok, value, error} instead.
"""

def bundle_child(space, bundle_id, seed):
    """The object that this seed names, the same on every device: {objectId}."""
    return effect("any.bundle_child", {"space": space, "bundleId": bundle_id, "seed": seed})

def own_space():
    """The id of the space that this run belongs to."""
    return effect("any.own_space", {})

def general_chat(space):
    """The id of the space's chat."""
    return effect("any.general_chat", {"space": space})

def upsert_records(space, object_id, dataset, records):
    """Write a list of {id, fields}: {created, updated, skipped, rejections}."""
    return effect("any.upsert", _in(space, object_id, dataset, records = records))

def upsert_record(space, object_id, dataset, id, fields):
    """Write one record: {recordIds}. Only the fields given change, and None clears one."""
    return _or_fail(try_upsert_record(space, object_id, dataset, id, fields))

def try_upsert_record(space, object_id, dataset, id, fields):
    result = try_effect("any.upsert", _in(space, object_id, dataset, records = [{"id": id, "fields": fields}]))
    if not result["ok"]:
        return result
    for rejection in result["value"]["rejections"]:
        return {"ok": False, "value": None, "error": rejection["code"] + ": " + rejection["reason"]}
    return {"ok": True, "value": {"recordIds": [id]}, "error": None}

def query(space, object_id, dataset, **options):
    """A list of records. Options: filter, sort, limit, offset, projection, includeDeleted."""
    return _or_fail(try_query(space, object_id, dataset, **options))

def try_query(space, object_id, dataset, **options):
    return try_effect("any.query", _in(space, object_id, dataset, **options))

def delete_records(space, object_id, dataset, ids):
    """Delete records for good: {recordIds}."""
    return effect("any.delete_records", _in(space, object_id, dataset, recordIds = ids))

def chat_send(space, chat_id, body):
    """Post {text, agent?, replyToMessageId?}: {recordIds}."""
    return _or_fail(try_chat_send(space, chat_id, body))

def try_chat_send(space, chat_id, body):
    return try_effect("any.chat_send", {"space": space, "chatId": chat_id, "body": body})

def _in(space, object_id, dataset, **rest):
    return dict(space = space, objectId = object_id, dataset = dataset, **rest)

def _or_fail(result):
    return result["value"] if result["ok"] else fail(result["error"])
