"""Tell the person something."""

_store = use("any@v1")

def say(text):
    """Post to the space's chat as bao, so that it also goes to the notification targets: {recordIds}."""
    space = _store.own_space()
    return _store.chat_send(space, _store.general_chat(space), {"text": text, "agent": {"name": "bao", "done": True}})
