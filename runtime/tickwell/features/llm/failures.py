"""A provider's failure as a refusal. Both providers use HTTP's statuses alike. No I/O."""

import contextlib
import math
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from tickwell import limits
from tickwell.features.http.messages import Reply
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput, Refusal, Unavailable, shortened

_CAUSE_CHARS_MAX = 240
_SEE = "with `tickwell model`"


def of_status(reply: Reply, site: str, now: float) -> Refusal:
    """The reply's body has been redacted."""
    status, said, wait = reply.status, _said(reply.body), _retry_after(reply.headers, now)
    retry = None if wait is None else f"Retry after {wait} s."
    if status == 401:  # Its words may show both ends of the key.
        return Refusal("llm.unauthorized", f"{site} wants a valid API key. Give one with `tickwell model set --key`.")
    if status in (402, 403) or (status == 429 and b'"insufficient_quota"' in reply.body):
        return Refusal("llm.unauthorized", f"{site} denies access{said}. Check the account's credit and permissions.")
    if status == 429:
        return Unavailable("llm.rate_limited", f"{site} is limiting the rate of requests. {retry or 'Try later.'}")
    if status == 408:
        return Unavailable("llm.timeout", f"{site} gave up on the request. {retry or 'Try later.'}")
    if status >= 500:
        return Unavailable("llm.unavailable", f"{site} failed with status {status}{said}. {retry or 'Try later.'}")
    if status < 400:
        message = f"{site} sent a redirect, which is never followed. Give the final URL with `tickwell model set`."
        return BadInput("llm.bad_request", message)
    if status in (404, 405):
        message = f"{site} has no such model or path{said}. Check the model's name and the URL {_SEE}."
        return BadInput("llm.bad_request", message)
    advice = "Send less, or choose another model."
    return BadInput("llm.bad_request", f"{site} refused the request with status {status}{said}. {advice}")


def no_answer(body: bytes) -> Refusal:
    message = f"The server's reply is not a model's answer{_said(body)}. Check the provider and the URL {_SEE}."
    return Refusal("llm.bad_reply", message)


def too_large() -> Refusal:
    message = f"The model's reply is over {limits.llm_reply_bytes_max >> 10} KiB. Ask for less, or lower maxTokens."
    return Refusal("llm.bad_reply", message)


def _said(body: bytes) -> str:
    """The server's own cause, in brackets, wherever servers are known to put one."""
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
