"""Send a text to one of the account's targets: the host side of deliver@v1."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.effects import services
from tickwell.records import targets
from tickwell.records.authority import Caller
from tickwell.records.requests import Id, not_blank
from tickwell.runs.effect import Call, Effect, Input, Outside
from tickwell_spaces.store import Store


class Send(Input):
    target: Id
    title: Annotated[str, Field(max_length=limits.id_chars_max)] = ""
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max), AfterValidator(not_blank)]

    def grants_needed(self, caller: Caller) -> list[str]:
        return ["notify"]


def effects(store: Store) -> dict[str, Effect]:
    async def send(_: Call, request: Send) -> str:
        target = await store.read(lambda snapshot: targets.find(snapshot, request.target))
        await services.send(target, request.title, request.text)
        return "null"

    return {"notify.send": Outside(Send, send, harmless=True)}
