"""Converts a provider's reply to an answer that a program can rely on, or to a refusal. No I/O."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from tickwell import limits
from tickwell.features.http.messages import Reply
from tickwell.features.llm.conversation import Answer, Chat, Stop, ToolCall, Usage
from tickwell.features.llm.prompts import Prompt, unique_id
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput, Refusal, Unavailable, excerpt, shortened

_BYTES_PER_TOKEN = 3  # English takes about four, so an estimate errs towards stopping early.
_INPUT_DEPTH_MAX = limits.json_depth_max // 2  # A call's input has to fit inside a later request.

_CAUSE_CHARS_MAX = 240
_SEE = "with `tickwell model`"


class ProviderData(BaseModel):
    """A part of a provider's reply. The SDKs check no types, and a compatible server may send anything."""

    @classmethod
    def read(cls, body: bytes) -> Self:
        try:
            return cls.model_validate(values.parse(body, limits.json_depth_max))
        except (Refusal, ValidationError):
            raise _not_an_answer(body) from None

    @classmethod
    def from_native(cls, native: object) -> Self:
        """Parses a message's `native`, which a program hands back from an earlier answer."""
        try:
            return cls.model_validate(native)
        except ValidationError:
            message = "A message's native is not as the model gave it. Send it back unchanged, or leave it out."
            raise BadInput("llm.bad_request", message) from None


class RawCall(NamedTuple):
    id: object
    name: object
    arguments: object
    """JSON text, or a value."""


@dataclass(frozen=True)
class RawAnswer:
    """An answer as an adapter reads it, before its calls are checked and its usage is filled in."""

    text: str
    calls: list[RawCall]
    early_stop: Stop | None
    """Why it ended early, if it did."""
    input_tokens: int | None
    output_tokens: int | None
    model: str | None
    native: dict[str, Any] | None


def answer(reply: RawAnswer, chat: Chat, prompt: Prompt) -> Answer:
    taken = prompt.call_ids
    raw = [] if reply.early_stop == "refused" else reply.calls
    calls = [_call(call, taken, is_cut=reply.early_stop == "length" and call is raw[-1]) for call in raw]
    usage = Usage(
        input=_tokens(reply.input_tokens, chat),
        output=_tokens(reply.output_tokens, [reply.text, reply.calls, reply.native]),
    )
    stop = reply.early_stop or ("tools" if calls else "done")
    model = reply.model or prompt.model
    return Answer(text=reply.text, calls=calls, stop=stop, usage=usage, model=model, native=reply.native)


def _call(raw: RawCall, taken: set[str], is_cut: bool) -> ToolCall:
    given, name = (part.strip() if isinstance(part, str) else "" for part in (raw.id, raw.name))
    arguments, problem = _object(raw.arguments), None
    if is_cut:  # Truncated arguments may still parse.
        problem = "The reply reached its token limit before this call was complete."
    elif not (given and name):
        problem = f"The call has no {'id' if name else 'name'}."
    elif arguments is None:
        problem = f"The arguments are not a JSON object: {excerpt(raw.arguments, 120)}."
    return ToolCall(id=unique_id(given, taken), name=name, input=None if problem else arguments, problem=problem)


def _object(arguments: object) -> dict[str, Any] | None:
    text = arguments if isinstance(arguments, str) else values.dump(arguments)
    try:
        found = values.parse(text.strip() or "{}", _INPUT_DEPTH_MAX)  # Some servers say nothing for no arguments.
    except Refusal:
        return None
    return found if isinstance(found, dict) else None


def _tokens(counted: int | None, content: object) -> int:
    """Returns the server's count of tokens, or an estimate. A server that does not count says nothing, or zero."""
    return counted if counted and counted > 0 else values.size(content) // _BYTES_PER_TOKEN + 1


def status_error(reply: Reply, site: str, now: float) -> Refusal:
    """Returns the refusal for a failed reply, whose body must already be redacted. Providers use statuses alike."""
    status, cause, wait = reply.status, _server_cause(reply.body), _retry_after(reply.headers, now)
    retry = None if wait is None else f"Retry after {wait} s."
    if status == 401:  # The server's message is left out, since it may show both ends of the key.
        return Refusal("llm.unauthorized", f"{site} wants a valid API key. Give one with `tickwell model set --key`.")
    if status in (402, 403) or (status == 429 and b'"insufficient_quota"' in reply.body):
        return Refusal("llm.unauthorized", f"{site} denies access{cause}. Check the account's credit and permissions.")
    if status == 429:
        return Unavailable("llm.rate_limited", f"{site} is limiting the rate of requests. {retry or 'Try later.'}")
    if status == 408:
        return Unavailable("llm.timeout", f"{site} gave up on the request. {retry or 'Try later.'}")
    if status >= 500:
        return Unavailable("llm.unavailable", f"{site} failed with status {status}{cause}. {retry or 'Try later.'}")
    if status < 400:
        message = f"{site} sent a redirect, which is never followed. Give the final URL with `tickwell model set`."
        return BadInput("llm.bad_request", message)
    if status in (404, 405):
        message = f"{site} has no such model or path{cause}. Check the model's name and the URL {_SEE}."
        return BadInput("llm.bad_request", message)
    advice = "Send less, or choose another model."
    return BadInput("llm.bad_request", f"{site} refused the request with status {status}{cause}. {advice}")


def _not_an_answer(body: bytes) -> Refusal:
    message = f"The server's reply is not a model's answer{_server_cause(body)}. Check the provider and the URL {_SEE}."
    return Refusal("llm.bad_reply", message)


def too_large() -> Refusal:
    message = f"The model's reply is over {limits.llm_reply_bytes_max >> 10} KiB. Ask for less, or lower maxTokens."
    return Refusal("llm.bad_reply", message)


def _server_cause(body: bytes) -> str:
    """Returns the server's own explanation in brackets, from wherever servers are known to put one, or ""."""
    try:
        found = values.parse(body, limits.json_depth_max)
    except Refusal:
        return ""
    found = found[0] if isinstance(found, list) and found else found
    while isinstance(found, dict):
        found = found.get("message") or found.get("error") or found.get("detail")
    if not isinstance(found, str) or not (cause := " ".join(found.split()).rstrip(".")):
        return ""
    return f" ({''.join(filter(str.isprintable, shortened(cause, _CAUSE_CHARS_MAX)))})"


def _retry_after(headers: Mapping[str, str], now: float) -> int | None:
    text = headers.get("retry-after", "")
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - now):
        with contextlib.suppress(ValueError, OverflowError):
            return min(max(math.ceil(read(text)), 0), limits.sleep_seconds_max)
    return None
