from tests.spaces.opening import NOW, find, found_ids, open_store
from tickwell_spaces import chat
from tickwell_spaces.record import Dataset

MESSAGES = Dataset("space", "chat", chat.MESSAGES)


async def post(store, message_id, **fields):
    await store.write(lambda tx: chat.post(tx, "space", "chat", message_id, fields))


async def test_a_message_is_dated_by_the_store(store):
    await post(store, "m", text="hello", createdAt="yesterday")
    dated = {"id": "m", "text": "hello", "createdAt": {"$date": "2027-01-15T08:00:00.000Z"}}
    assert (await find(store, MESSAGES)).records == [dated]


async def test_messages_read_by_time_then_by_arrival(path):
    clock = [NOW]
    async with open_store(path, now=lambda: clock[0]) as store:
        for message_id, clock[0] in [("c", NOW), ("a", NOW), ("b", NOW - 1)]:
            await post(store, message_id, text="hello")
        assert await found_ids(store, MESSAGES) == ["b", "c", "a"]
        assert await found_ids(store, MESSAGES, sort=["-createdAt"], limit=2) == ["a", "c"]
        assert await found_ids(store, MESSAGES, filter={"createdAt": {"$gte": {"$date": NOW * 1000}}}) == ["c", "a"]


async def test_a_used_id_posts_nothing_even_after_a_delete(store):
    await post(store, "m", text="first")
    await post(store, "m", text="second")
    assert [message["text"] for message in (await find(store, MESSAGES)).records] == ["first"]

    await store.write(lambda tx: tx.delete(MESSAGES, "m"))
    await post(store, "m", text="third")
    assert await found_ids(store, MESSAGES) == []
