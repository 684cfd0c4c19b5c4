"""Makes one call to the account's model, within a time limit."""

import asyncio
import importlib
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from tickwell import limits
from tickwell.features.http import client as web
from tickwell.features.http.messages import Request
from tickwell.features.http.secrets import Redactor
from tickwell.features.http.urls import Url
from tickwell.features.llm import model, prompts, replies
from tickwell.features.llm.conversation import Chat, User
from tickwell.features.llm.model import Provider, Setting
from tickwell_spaces import values
from tickwell_spaces.clock import Clock
from tickwell_spaces.errors import Refusal, TooLarge, Unavailable

if TYPE_CHECKING:
    from tickwell.features.llm.transport import Post


class Adapter(Protocol):
    """The functions that each provider's module defines."""

    async def ask(self, base_url: str, prompt: prompts.Prompt, post: "Post") -> bytes: ...

    def read(self, body: bytes) -> replies.RawAnswer: ...


class Client:
    def __init__(self, http: web.Client, clock: Clock) -> None:
        self._http, self._clock, self._load_lock = http, clock, asyncio.Lock()
        self._adapters: dict[Provider, Adapter] = {}

    async def chat(self, setting: Setting, chat: Chat) -> str:
        """Asks the model, and returns its answer as JSON. Neither the answer nor a refusal holds the key."""
        prompt, redactor = prompts.build(chat, setting.name), Redactor([setting.key] if setting.key else [])
        async with self._load_lock:
            if setting.provider not in self._adapters:
                self._adapters[setting.provider] = await asyncio.to_thread(_load, setting.provider)
        adapter, ended = self._adapters[setting.provider], asyncio.Event()
        request = asyncio.create_task(adapter.ask(setting.base_url, prompt, partial(self._post, setting, redactor)))
        request.add_done_callback(lambda _: ended.set())
        try:
            await self._clock.wait(ended, limits.llm_seconds)
        finally:
            is_late = request.cancel()
            await asyncio.gather(request, return_exceptions=True)
        if is_late:
            message = f"The model did not answer within {limits.llm_seconds} s. Try later, or choose a faster one."
            raise Unavailable("llm.timeout", message)
        # Redact again, since a tool call's arguments were JSON inside JSON.
        return redactor.text(values.dump(replies.answer(adapter.read(request.result()), chat, prompt)))

    async def _post(
        self, setting: Setting, redactor: Redactor, path: str, headers: Mapping[str, str], body: bytes
    ) -> bytes:
        url = Url.read(setting.base_url)._replace(target=path)
        sent = {"content-type": "application/json", "accept": "application/json", **headers}
        sent |= {"authorization": f"Bearer {setting.key}"} if setting.key else {}
        try:
            addresses = model.allowed_addresses(setting, url, await web.resolve(url.host), self._http.listeners(url))
            reply = await (await self._http.transport()).send(Request("POST", url, sent, body), addresses)
        except TooLarge:
            raise replies.too_large() from None
        except Refusal as refusal:
            if refusal.code == "http.unreachable":
                raise Unavailable("llm.unavailable", refusal.message) from None
            if refusal.code == "http.bad_reply":
                message = f"{url.authority} broke off, or did not answer in HTTP. Try later, or check the URL."
                raise Unavailable("llm.unavailable", message) from None
            raise
        if len(reply.body) > limits.llm_reply_bytes_max:
            raise replies.too_large()
        reply = replace(reply, body=redactor.raw(reply.body))
        if reply.status != 200:
            raise replies.status_error(reply, url.authority, self._clock.now())
        return reply.body


def _load(provider: Provider) -> Adapter:
    """Imports a provider's adapter, which is slow.

    An SDK imports much of itself at its first call, so that call is made here, with no network behind it.
    """
    try:
        adapter: Adapter = importlib.import_module(f"tickwell.features.llm.{provider}")
    except ImportError:
        message = f"This device lacks the {provider} package. Install it with: pip install 'tickwell[{provider}]'"
        raise Unavailable("llm.not_installed", message) from None
    for name in (provider, "httpx2"):  # After the import, which sets them from the environment.
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)

    async def fake_post(*_: object) -> bytes:
        return b"{}"

    asyncio.run(adapter.ask("http://localhost", prompts.build(Chat(messages=[User(text="")]), "none"), fake_post))
    return adapter
