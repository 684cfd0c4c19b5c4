"""Ask the account's language model."""

from tickwell.features.http import client as web
from tickwell.features.llm import model
from tickwell.features.llm.client import Client
from tickwell.features.llm.conversation import Chat
from tickwell.runs.effect import Call, Effect, Outside
from tickwell_spaces.clock import Clock
from tickwell_spaces.errors import NotFound
from tickwell_spaces.store import Store


def effects(store: Store, clock: Clock, dialler: web.Client) -> dict[str, Effect]:
    client = Client(dialler, clock)

    async def chat(_: Call, request: Chat) -> str:
        if not (setting := await store.read(model.load)):
            raise NotFound("llm.not_configured", "No language model is set. Choose one with `tickwell model set`.")
        return await client.chat(setting, request)

    return {"llm.chat": Outside(Chat, chat, harmless=True)}
