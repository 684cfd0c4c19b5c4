"""Push services, through Apprise. It blocks and is slow to import, so both happen on threads of its own.

Apprise's own words may quote a URL or a reply. So they reach no log, and a refusal takes only a status code from them.
"""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from tickwell import limits
from tickwell.features.notify.targets import Target
from tickwell_spaces.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from apprise import Apprise

NUDGE = "Something is waiting for you in tickwell."

_THREADS = ThreadPoolExecutor(limits.notify_sends_max * (limits.notify_targets_max + 2), "notify")
"""The threads for Apprise, started as they are needed.

There is one for each slot of `notify.send`, and some for trials.
"""
_ITS_LIBRARIES = ("urllib3", "requests_oauthlib", "oauthlib")
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+]{1,31}://")


async def check(url: str) -> None:
    """Refuse a URL that Apprise cannot use. Nothing is sent."""
    await asyncio.get_running_loop().run_in_executor(_THREADS, _open, url)


async def send(target: Target, title: str, text: str) -> None:
    if target.nudge:
        title, text = "", NUDGE
    try:
        async with asyncio.timeout(limits.notify_seconds):
            await asyncio.get_running_loop().run_in_executor(_THREADS, _send, target.url, title, text)
    except TimeoutError:
        message = f"The service did not answer within {limits.notify_seconds} s. Check that it is up."
        raise Unavailable("notify.failed", message) from None


def _open(url: str) -> "Apprise":
    for name in _ITS_LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    logging.getLogger("apprise").setLevel(logging.WARNING)  # A result gathers these, and `_cause` reads them.
    logging.getLogger("apprise").propagate = False
    from apprise import Apprise, AppriseAsset

    # Given a deadline, Apprise sends from one small pool of its own, which a stalled service fills for all the others.
    asset = AppriseAsset(app_id="tickwell", service_timeout=0)
    try:
        service = Apprise.instantiate(url, asset) if _SCHEME.match(url) else None
    except Exception:
        service = None
    sender = Apprise()
    if service is None or not sender.add(service):
        message = "Apprise cannot use that URL. Write one like ntfys://HOST/TOPIC or tgram://BOT_TOKEN/CHAT_ID."
        raise BadInput("notify.invalid_url", message)
    service.socket_read_timeout = min(service.socket_read_timeout, limits.notify_seconds)  # Its thread ends too.
    return sender


def _send(url: str, title: str, text: str) -> None:
    sender = _open(url)
    try:
        result = sender.notify(text, title, body_format="text", interpret_escapes=False)
    except Exception as error:
        raise Unavailable("notify.failed", f"Apprise failed with {type(error).__name__}. Check the URL.") from None
    with result:
        if not result:
            said = " ".join(entry.message for entry in result.logs())
            raise Unavailable("notify.failed", _cause(said))


def _cause(said: str) -> str:
    if status := re.search(r"\berror=([1-5]\d\d)\b", said):
        advice = "Check that it is up." if status[1].startswith("5") else "Check the URL and its credentials."
        return f"The service answered {status[1]}. {advice}"
    if "connection error" in said.lower():
        return "The service could not be reached. Check the network and the URL."
    return "The service did not take the message. Check the URL and its credentials."
