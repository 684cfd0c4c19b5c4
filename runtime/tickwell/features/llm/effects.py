"""Asks the account's language model."""

from tickwell.features.http import client as web
from tickwell.features.llm import model
from tickwell.features.llm.client import Client
from tickwell.features.llm.conversation import Chat
from tickwell.operations.context import Services
from tickwell.runs.effect import Call, Effect, Outside
from tickwell_spaces.errors import NotFound

CHAT = "llm.chat"


def effects(device: Services) -> dict[str, Effect]:
    client = Client(web.Client(device.own_ports), device.clock)

    async def chat(_: Call, request: Chat) -> str:
        if not (setting := await device.store.read(model.load)):
            raise NotFound("llm.not_configured", "No language model is set. Choose one with `tickwell model set`.")
        return await client.chat(setting, request)

    return {CHAT: Outside(Chat, chat, harmless=True)}
