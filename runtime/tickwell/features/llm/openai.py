"""The adapter for Chat Completions, as OpenAI serves them and as Ollama, llama.cpp and many services imitate them."""

from collections.abc import Iterator
from typing import Annotated, Any

from openai import AsyncOpenAI
from pydantic import Field

from tickwell.features.http.urls import Url
from tickwell.features.llm import transport
from tickwell.features.llm.conversation import Stop
from tickwell.features.llm.prompts import Exchange, Prompt
from tickwell.features.llm.replies import ProviderData, RawAnswer, RawCall
from tickwell_spaces import values

_EARLY_STOPS: dict[str | None, Stop] = {"length": "length", "content_filter": "refused"}
# These hosts' reasoning models refuse max_tokens, which is the only name that many other servers know.
_NEWER_HOSTS = (".api.openai.com", ".openai.azure.com")
_REASONING = ("reasoning_content", "reasoning_details")


class _Function(ProviderData):
    name: Any = None
    arguments: Any = ""


class _Call(ProviderData):
    id: Any = None
    function: _Function | None = None
    extra_content: Any = None
    """Gemini signs its calls here, and wants the signature back."""


class _Part(ProviderData):
    type: str
    text: str = ""


class _Message(ProviderData):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class _Choice(ProviderData):
    message: _Message
    finish_reason: str | None = None


class _Usage(ProviderData):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(ProviderData):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: _Usage | None = None
    model: str | None = None


class _Native(ProviderData):
    reasoning_content: Any = None
    reasoning_details: Any = None
    extra_content: list[Any] = []


async def ask(base_url: str, prompt: Prompt, post: transport.Post) -> bytes:
    request: dict[str, Any] = {"model": prompt.model, "messages": list(_messages(prompt))}
    is_newer = f".{Url.read(base_url).host}".endswith(_NEWER_HOSTS)
    request["max_completion_tokens" if is_newer else "max_tokens"] = prompt.max_tokens
    if prompt.tools:
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in prompt.tools)
        request["tools"] = [{"type": "function", "function": function} for function in functions]
    http = transport.client(post, {})
    async with AsyncOpenAI(api_key=transport.NO_KEY, base_url=base_url, max_retries=0, http_client=http) as sdk:
        reply = await sdk.chat.completions.with_raw_response.create(**request)
        return bytes(reply.http_response.content)


def read(body: bytes) -> RawAnswer:
    completion = _Completion.read(body)
    choice, usage = completion.choices[0], completion.usage or _Usage()
    message, calls = choice.message, choice.message.tool_calls or []
    content = message.content or message.refusal or ""
    native = {name: kept for name in _REASONING if (kept := getattr(message, name))}
    if any(call.extra_content for call in calls):
        native["extra_content"] = [call.extra_content for call in calls]
    return RawAnswer(
        content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text"),
        [RawCall(call.id, (function := call.function or _Function()).name, function.arguments) for call in calls],
        "refused" if message.refusal else _EARLY_STOPS.get(choice.finish_reason),
        usage.prompt_tokens,
        usage.completion_tokens,
        completion.model,
        {"openai": native} if native else None,
    )


def _messages(prompt: Prompt) -> Iterator[dict[str, Any]]:
    if prompt.system:
        yield {"role": "system", "content": prompt.system}
    yield {"role": "user", "content": prompt.first_text}
    for exchange in prompt.exchanges:
        yield _assistant(exchange)
        for use in exchange.uses:
            yield {"role": "tool", "tool_call_id": use.id, "content": "Error: " * use.is_error + use.result}
        if exchange.user_text:
            yield {"role": "user", "content": exchange.user_text}


def _assistant(exchange: Exchange) -> dict[str, Any]:
    native = _Native.from_native(exchange.native.get("openai", {}))
    message = {"role": "assistant", "content": exchange.assistant_text} | native.model_dump(
        include={*_REASONING}, exclude_none=True
    )
    calls = [
        {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": values.dump(use.input)}}
        for use in exchange.uses
    ]
    for call, extra in zip(calls, native.extra_content, strict=False):
        call.update({"extra_content": extra} if extra else {})
    return message | ({"tool_calls": calls} if calls else {})
